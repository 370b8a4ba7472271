/*
 * The records and files of live subscribers, through which publishers find them.
 *
 *   subscriber = [topic, selector | nil, no_local, on_slow, stall timeout ms, window, pid, client id | nil,
 *                 tcp endpoint | nil, its CURVE public key in Z85 | nil, key rules as bin | nil]    keyed by its id
 *
 * A subscriber that conflates has key rules, and its on_slow is written as drop, which version 1.0 can read.
 *
 * A subscriber of this host listens at live/ID.sock and live/ID.offers, and counts in live/ID.counters, its id being in
 * hexadecimal. While a subscriber on any host does not answer this host's publishers, live/ID.silent holds when that
 * began.
 */
#ifndef REGISTRY_SUBSCRIBER_H
#define REGISTRY_SUBSCRIBER_H

#include "registry/record.h"

/* A live subscriber. Texts point into the record, and absent where nil. */
typedef struct {
    uid128_t id;
    uid128_t host;
    uid128_t connection; /* none in a record mirrored from another host */
    slice_t topic;       /* canonical; may have wildcards */
    slice_t selector;
    bool no_local;
    zjms_on_slow_t on_slow;
    int64_t stall_timeout_ms;
    uint64_t window; /* the credit that each publisher starts with */
    uint64_t pid;    /* only for messages and reports */
    slice_t client_id;
    slice_t endpoint; /* this and the next are for publishers on other hosts */
    slice_t public_key;
    slice_t key_rules; /* registry/key_rules.h; present only if it conflates */
} subscriber_record_t;

/* Only the subscriber writes these, except `end_records`. */
typedef struct {
    _Atomic uint64_t received;     /* delivered to the application */
    _Atomic uint64_t missed;       /* in gaps of known size, counted as soon as the gap is known */
    _Atomic uint64_t gaps;         /* of any size */
    _Atomic uint64_t unknown_gaps; /* those of unknown size */
    _Atomic uint64_t expired;
    _Atomic uint64_t waiting; /* buffered, delayed ones included */
    _Atomic uint64_t publishers;
    _Atomic uint64_t end_records; /* how many have a tail, or were brought from other hosts */
    _Atomic uint64_t relayed;     /* the network subscribers that a dispatcher serves through it */
    uint64_t reserved[7];
} subscriber_counters_t;

enum { MOST_PENDING_PUBLISHERS = 495 };

/*
 * The counters file. A publisher adds itself as pending before it first sends, and the subscriber removes it on its
 * first frame. So the subscriber can report a gap even for a publisher that died before it connected.
 */
typedef struct {
    subscriber_counters_t counters;
    _Atomic uint64_t pending_count;
    _Atomic uint64_t pending_publishers[MOST_PENDING_PUBLISHERS]; /* see pending_publisher_key; 0 is free */
} subscriber_file_t;

/* The half of a connection's id that names its lock. */
static inline uint64_t pending_publisher_key(uid128_t connection)
{
    uint64_t publisher_key;
    memcpy(&publisher_key, connection.bytes, sizeof publisher_key);
    return publisher_key;
}

/* It does nothing when the file is gone or has no free place. */
void pending_publisher_add(const home_t *home, uid128_t id, uid128_t publisher);
void subscriber_count_end_record(const home_t *home, uid128_t id);
void pending_publisher_remove(subscriber_file_t *file, uint64_t publisher_key);

typedef struct {
    char text[sizeof HOME_LIVE + UID_TEXT_SIZE + sizeof ".counters"];
} live_name_t;

/*
 * A new id. Its first half is the connection's, so the connection's lock shows whether files without a record are dead.
 */
zjms_err_t subscriber_id_new(uid128_t connection, uid128_t *id);
bool subscriber_id_of(const record_t *record, uid128_t *id);
/* Remove the sockets and counters of dead subscribers. */
void subscriber_files_sweep(const home_t *home);
live_name_t subscriber_socket_name(uid128_t id);
live_name_t subscriber_offer_port_name(uid128_t id);
live_name_t subscriber_counters_name(uid128_t id);
bool subscriber_is_socket_path(slice_t path);

/* Returns since when it has not answered, on the boot clock, or NEVER. */
int64_t subscriber_unresponsive_read(const home_t *home, uid128_t id);
void subscriber_unresponsive_write(const home_t *home, uid128_t id, int64_t since_ms);
void subscriber_unresponsive_remove(const home_t *home, uid128_t id);

zjms_err_t subscriber_record_put(const home_t *home, const subscriber_record_t *subscriber);
bool subscriber_record_exists(const home_t *home, uid128_t id);
/* Its socket and counters go too. */
zjms_err_t subscriber_record_remove(const home_t *home, uid128_t id);
/* For a record of REGISTRY_SUBSCRIBERS, as record_each gives it. */
bool subscriber_record_parse(const record_t *record, subscriber_record_t *subscriber);
/* False, with zeros, when the subscriber is gone or on another host. */
bool subscriber_counters_read(const home_t *home, uid128_t id, subscriber_counters_t *counters);

/* The counters as an array, in their order up to `publishers`, and then `relayed`. */
void subscriber_counters_pack(buffer_t *out, const subscriber_counters_t *counters);
/* False, with zeros, for nil. */
bool subscriber_counters_scan(scan_t *scan, subscriber_counters_t *counters);

/* Whether a record's text is a topic that fits a name's buffer. */
bool topic_is_usable(slice_t text);

#endif
