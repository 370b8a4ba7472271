/*
 * One entry of the directory. The store and the links between hosts use the same format.
 *
 *   entry = [entry_kind_t, key, writer, version, value | nil]
 *
 * Versions come from a logical clock: a host's next is above all that it has written or seen, so a change always
 * supersedes those that its writer knew of. A claim's version counts only the claims to its own queue, so claims made
 * on both sides of a partition tie, and entry_supersedes decides between them. A nil value is a tombstone.
 */
#ifndef DIRECTORY_ENTRY_H
#define DIRECTORY_ENTRY_H

#include "registry/subscription.h"

typedef enum {
    ENTRY_NAME = 1,         /* a name -> binding (registry/names.h) */
    ENTRY_TOPIC = 2,        /* "topic:NAME" -> [] */
    ENTRY_MEMBER = 3,       /* a host's id in hexadecimal -> member (registry/names.h) */
    ENTRY_SUBSCRIPTION = 4, /* "subscription:ID" -> subscription (registry/subscription.h) */
    ENTRY_CLAIM = 5,        /* "queue:NAME" -> [declared, owner] */
    ENTRY_RETIREMENT = 6,   /* a host's id in hexadecimal -> [is_gone, successor, who] */
    ENTRY_CLIENT_URL = 7,   /* a host's id in hexadecimal -> where it listens for clients */
    /* See users.h. These never reach the registry. */
    ENTRY_USER = 8,     /* a user's name -> its id, or false once it is removed */
    ENTRY_PASSWORD = 9, /* a user's id in hexadecimal -> the hash of its password */
    ENTRY_GRANT = 10,   /* a user's id in hexadecimal, a right_t as a digit and a pattern -> whether it is given */
    ENTRY_KIND_END
} entry_kind_t;

enum { ENTRY_MAX_KEY_SIZE = 300 };

typedef struct {
    entry_kind_t kind;
    slice_t key;
    uid128_t writer;
    uint64_t version;
    slice_t value; /* one MessagePack value; absent in a tombstone */
} entry_t;

typedef struct {
    char text[ENTRY_MAX_KEY_SIZE + 1];
} entry_name_t;

/* Returns its key as a C string. */
entry_name_t entry_name(const entry_t *entry);
void entry_pack(buffer_t *out, const entry_t *entry);
/* The entry borrows from the scanned bytes. */
bool entry_scan(scan_t *scan, entry_t *entry);

/*
 * Of two entries with the same key, the higher version wins, then the higher writer. Between claims of the same
 * version, a claim beats a tombstone, a declared one beats first use, and a lower owner beats a higher. A durable
 * subscription's tombstone always wins, since its key is never reused.
 */
bool entry_supersedes(const entry_t *entry, const entry_t *other);

/* Who owns a queue: the host that used it first, or the one that an administrator named. */
typedef struct {
    bool declared;
    uid128_t owner;
} claim_t;

/* A host that is moving its queues to `successor`, or has left the cluster for good. */
typedef struct {
    bool is_gone;
    uid128_t successor;
    slice_t who; /* who asked for it; this borrows from the entry, and may be absent */
} retirement_t;

/* claim_of and retirement_of return all zeros for a tombstone. */
void claim_pack(buffer_t *out, claim_t claim);
claim_t claim_of(const entry_t *entry);
void retirement_pack(buffer_t *out, retirement_t retirement);
retirement_t retirement_of(const entry_t *entry);
/* False for a tombstone. The result borrows from the entry. */
bool subscription_of(const entry_t *entry, subscription_record_t *subscription);
bool entry_is_durable_subscription(const entry_t *entry);

#endif
