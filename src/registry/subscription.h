/*
 * Stored subscriptions, which the dispatcher records so that publishers send it a copy.
 *
 *   subscription = [topic, selector | nil, no_local, kind, name, client id | nil, owner, reassigned, pending,
 *                   has late hosts, user | nil]
 */
#ifndef REGISTRY_SUBSCRIPTION_H
#define REGISTRY_SUBSCRIPTION_H

#include "registry/record.h"
#include "wire/command.h"

typedef struct {
    slice_t key; /* "subscription:ID" */
    slice_t topic;
    slice_t selector;
    bool no_local;
    subscription_kind_t kind;
    slice_t name;
    slice_t client_id;
    uid128_t owner;
    bool is_reassigned;  /* from a retired host; the new owner has yet to create it */
    bool is_pending;     /* its owner still waits for the other hosts */
    bool has_late_hosts; /* some host has yet to confirm that it sends copies */
    slice_t user;
} subscription_record_t;

/* The value alone. */
void subscription_record_pack(buffer_t *out, const subscription_record_t *subscription);
bool subscription_record_parse(const record_t *record, subscription_record_t *subscription);

/*
 * How many subscriptions the dispatcher last recorded. It is kept outside the registry, so a publisher that finds fewer
 * knows that files were removed, and sends everything to the dispatcher.
 */
uint64_t subscriptions_expected(const home_t *home);
zjms_err_t subscriptions_expect(const home_t *home, uint64_t count);

#endif
