/*
 * The registry's records: one file each, replaced in one step, and named by the SHA-1 of its key in hexadecimal.
 *
 *   file = [version, body as bin, SHA-1 of body as bin]
 *   body = [key as bin, host, connection, value]
 *
 * After each change, the generation of that kind of record is raised. Read the generation and then the records: they
 * are current for as long as it stays the same.
 */
#ifndef REGISTRY_RECORD_H
#define REGISTRY_RECORD_H

#include "registry/home.h"

enum { REGISTRY_VERSION = 1, REGISTRY_MAX_RECORD_SIZE = 1 << 20 };
/* An end record may be larger by the messages in its tail. */
enum { REGISTRY_MAX_TAIL_SIZE = 32 << 20 };

/* The number is the kind's index in the home's generations. */
typedef enum {
    REGISTRY_SUBSCRIBERS = 0,   /* registry/subscriber.h */
    REGISTRY_SUBSCRIPTIONS = 1, /* registry/subscription.h; durable */
    REGISTRY_TEMPORARIES = 2,   /* registry/temporary.h */
    REGISTRY_END_RECORDS = 3,   /* wire/topic.h */
    REGISTRY_NAMES = 4,         /* the directory's; durable */
    REGISTRY_TOPICS = 5,        /* the directory's; durable */
    REGISTRY_MEMBERS = 6,       /* the directory's */
    REGISTRY_CLIENT_IDS = 7,    /* registry/client_id.h */
    REGISTRY_CAUGHT_UP = 8,     /* registry/joined.h */
    REGISTRY_KIND_COUNT
} registry_kind_t;

typedef struct {
    slice_t key;
    uid128_t host;       /* where it was written; none for a home that has had no dispatcher */
    uid128_t connection; /* the record dies with this local connection's lock; none if it lives until removed */
    slice_t value;       /* one MessagePack value */
} record_t;

static inline uint64_t registry_generation(const home_t *home, registry_kind_t kind)
{
    return atomic_load(&home->generations[kind]);
}

/* Add or replace. Durable kinds are synced. */
zjms_err_t record_put(const home_t *home, registry_kind_t kind, const record_t *record);
/* Succeeds when there is none. */
zjms_err_t record_remove(const home_t *home, registry_kind_t kind, slice_t key);
/* The same two with no sync, for a record of a durable kind that a power cut ends anyway. */
zjms_err_t record_put_unsynced(const home_t *home, registry_kind_t kind, const record_t *record);
zjms_err_t record_remove_unsynced(const home_t *home, registry_kind_t kind, slice_t key);
/* Remove the empty files that a power cut can leave of such records. Returns whether there were any. */
bool record_remove_empty_files(const home_t *home, registry_kind_t kind);
/* The record borrows from `storage`. ZJMS_ENOTFOUND when it is absent or dead; ZJMS_ECORRUPT when it is damaged. */
zjms_err_t record_get(const home_t *home, registry_kind_t kind, slice_t key, buffer_t *storage, record_t *record);

/* The record is valid only during the call. An error ends the walk. */
typedef zjms_err_t record_visit_fn(void *user, const record_t *record);

/*
 * Visit the living records in no order, and remove the dead ones. A damaged record of a durable kind gives
 * ZJMS_ECORRUPT once the others are visited; in other kinds it is what a power cut left, and is removed.
 */
zjms_err_t record_each(const home_t *home, registry_kind_t kind, record_visit_fn *visit, void *user);
/* Like record_each, but it skips the files that `is_known` recognises by name, without reading them. */
zjms_err_t record_each_new(const home_t *home, registry_kind_t kind, bool (*is_known)(void *user, const char *file),
                           record_visit_fn *visit, void *user);
/* Whether a record's file is there, living or not. One system call. */
bool record_exists(const home_t *home, registry_kind_t kind, slice_t key);
/* How many record files of this kind there are, without reading them. */
size_t record_count_files(const home_t *home, registry_kind_t kind);
/* Remove what dead processes left behind: records, sockets and counters. record_put does so now and then. */
void registry_sweep(const home_t *home);

void record_pack(buffer_t *out, const record_t *record);
/* ZJMS_ECORRUPT, or ZJMS_EPROTOCOL for a later version. */
zjms_err_t record_parse(slice_t file, record_t *record);

#endif
