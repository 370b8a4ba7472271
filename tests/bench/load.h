/* What a trial asks of a peer, and the figures that come out. */
#ifndef BENCH_LOAD_H
#define BENCH_LOAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    SEND_NON_PERSISTENT,
    SEND_SYNCHRONOUS, /* persistent, each confirmed before the next */
    SEND_PIPELINED,   /* persistent, confirmed later */
    SEND_TRANSACTED,  /* persistent, TRANSACTION_SIZE to a commit */
} sending_t;

/* What differs from one message to the next. */
typedef enum {
    VARY_NOTHING,
    VARY_LIFETIME,
    VARY_SIZE,
    VARY_TWO_GROUPS,
    VARY_MANY_GROUPS,
    VARY_PERSISTENCE,
    /* With these, messages are not received in the order of sending. */
    VARY_DELAY,
    VARY_PRIORITY,
    VARY_DESTINATION,
    VARY_SELECTED,
} variation_t;

enum { TRANSACTION_SIZE = 1000, DEFAULT_BODY_SIZE = 128, MAX_PRODUCERS = 16, MAX_CONSUMERS = 100 };
enum { MESSAGES_PER_CLIENT = 10, MAX_LEAD_BYTES = 16 << 20 };

typedef struct {
    bool queue;         /* else a topic */
    bool round_trip;    /* the consumer sends each message back, and the producer waits for it */
    bool startup;       /* no traffic: time the server's start and watch it idle */
    bool consume_later; /* the consumer starts once the producers have ended */
    bool selector;      /* messages have three properties, and the consumer a selector that passes them all */
    bool disturbed;     /* another process syncs flat out meanwhile */
    bool across_hosts;
    bool lanes_by_selector; /* the lanes share one queue and each has a selector; else each is a queue */
    bool by_range;          /* and each of those selectors is a range of values, not one */
    bool one_by_one;        /* and each lane's consumer drains its part of a backlog before the next one opens */
    bool keeps_last_values; /* and at the end a new subscriber is timed */
    int keys;               /* that messages have in a property, in a scattered order; or 0 */
    sending_t sending;
    size_t body_size;
    int producers;
    int consumers;      /* processes, each of which gets every message */
    int lanes;          /* that a producer sends to in turn, each with a consumer object of its own */
    int clients;        /* connections that the consumers' processes share, each of which sends and receives; or 0 */
    int subscriptions;  /* durable ones whose subscribers are away while `backlog` is published; or 0 */
    int64_t rate;       /* messages a second, or 0 for flat out */
    size_t held;        /* the consumer holds this many, and acknowledges one at random for each new one; or 0 */
    uint64_t backlog;   /* queue this many, then kill and restart the server, then drain; or 0 */
    bool keeps_server;  /* no kill after the backlog; instead another queue's sends are timed throughout */
    variation_t varies; /* in such a backlog */
} load_t;

typedef enum {
    FIGURE_RATE,       /* messages a second that reach every consumer, or are confirmed if none is consuming */
    FIGURE_DELIVERIES, /* a second, to all consumers together */
    FIGURE_SEND_RATE,  /* messages a second while a backlog is queued */
    FIGURE_MEDIAN_US,
    FIGURE_P99_US,
    FIGURE_P999_US,
    FIGURE_WORST_MS,
    FIGURE_MEMORY_MIB,
    FIGURE_FIRST_MESSAGE_MS,
    FIGURE_ALL_KEYS_MS, /* until a new subscriber has received every last value */
    FIGURE_IDLE_CPU_PERCENT,
    FIGURE_PUBLISH_MS,   /* the mean, over all of a backlog */
    FIGURE_STORED_BYTES, /* for each message of a backlog */
    FIGURE_COUNT
} figure_t;

typedef struct {
    double of[FIGURE_COUNT];
} stats_t;

#endif
