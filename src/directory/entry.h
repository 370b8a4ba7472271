/*
 * One fact in the directory, in the form in which it is stored and in which hosts tell each other.
 *
 *   entry = [entry_kind_t, key, writer, version, value | nil]
 *
 * Versions come from a logical clock: a host's next is above all that it has written or seen. So its own entries are
 * in order, and a change made in the knowledge of another is the later one. A nil value is a tombstone.
 */
#ifndef DIRECTORY_ENTRY_H
#define DIRECTORY_ENTRY_H

#include "base/uid.h"

typedef enum {
    ENTRY_NAME = 1,         /* a name -> binding (registry/names.h) */
    ENTRY_TOPIC = 2,        /* "topic:NAME" -> [] */
    ENTRY_MEMBER = 3,       /* a host's id in hexadecimal -> member (registry/names.h) */
    ENTRY_SUBSCRIPTION = 4, /* "subscription:ID" -> subscription (registry/subscription.h) */
    ENTRY_CLAIM = 5,        /* "queue:NAME" -> [declared, owner] */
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

void entry_pack(buffer_t *out, const entry_t *entry);
/* The entry borrows from the scanned bytes. */
bool entry_scan(scan_t *scan, entry_t *entry);

/* Whether hosts write this kind side by side, each its own, rather than each in place of the last. */
bool entry_kind_is_per_writer(entry_kind_t kind);
/* Of two entries for the same thing, the higher version stands, then the higher host id. */
bool entry_supersedes(const entry_t *entry, const entry_t *other);

/* A host's word on who owns a queue: itself by first use, or whoever an administrator named. */
typedef struct {
    bool declared;
    uid128_t owner;
} claim_t;

void claim_pack(buffer_t *out, claim_t claim);
claim_t claim_of(const entry_t *entry);
/* Of two claims to one queue, a declared one wins, then the lower owner's id. */
bool claim_beats(const entry_t *entry, const entry_t *other);

#endif
