/*
 * The simulated world runs real engines on a virtual clock. Around them are stores in memory, pipes that deliver at
 * random times, and clients that act at random. One seed determines a whole simulation.
 */
#ifndef SIM_WORLD_H
#define SIM_WORLD_H

#include "base/list.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "message/encoded_message.h"
#include "queue/engine.h"
#include "queue/util/memory.h"
#include "queue/util/ranges.h"

enum { MAX_AGE_MS = 5000, SHORT_AGE_MS = 150, BACKOFF_MOST_MS = 35000 };
enum { SLOW_RETRY_MS = 10000, SMALL_SIZE = 200, GROUPS = 5 };
enum { HOSTS_MOST = 3, ACTORS = 9, PEERS = 4, QUEUES = 4, MESSAGES_MOST = 20000, MAX_DELIVERIES = 4 };

/*
 * Queue 0 has one consumer, so that order can be checked. Queue 1 has competing consumers with selectors, and queue 2
 * has message groups.
 */
enum { QUEUE_ORDERED, QUEUE_SELECTED, QUEUE_GROUPED, QUEUE_DEAD };

#define ORDERED_TOPIC "topic:ordered"
#define RELEASE_REASON "it failed"

typedef struct world world_t;

/* A pipe is one direction of a socket. */
typedef struct {
    buffer_t bytes;
    size_t read;
} pipe_t;

typedef struct {
    deque_t rows;
    deque_t records;
    deque_t counters;
} disk_t;

typedef struct {
    world_t *world;
    uid128_t id;
    int64_t clock_offset_ms;
    engine_t *engine; /* This is NULL while the host is down. */
    disk_t disk;
    write_batch_t write_batch;
    bool has_write_batch;
    bool is_disk_stalled;
    bool is_leaving;
    bool is_retired;
    bool is_home_full;     /* No delivery log can grow. */
    bool has_tight_limits; /* A reload has made every queue small, and lowered the other limits. */
    uint64_t write_batch_count;
    uint64_t written_bytes;
    buffer_t log; /* This has a line for each drop and change that its engines have logged. */
    list_t delivery_logs;
    deque_t tickets;
    uid128_t owners[QUEUES]; /* These are the owners as its directory knows them. */
    client_t *links[HOSTS_MOST];
    pipe_t to_host[HOSTS_MOST];
} node_t;

/* Switch between the usual settings and tight ones. */
void node_reload(node_t *self);

typedef struct {
    uint32_t id;
    uint16_t epoch;
    uint64_t number;
    uint32_t delivery_count;
    int64_t expires_ms;
    char reason[120]; /* A dead letter has this. */
} delivery_t;

/* Copy the reason from the message. */
void delivery_read_reason(delivery_t *self, const encoded_message_t *encoded);

enum { ACTOR_CONSUMER = 1 };

typedef struct {
    bool is_waiting;
    bool is_report_due;
    deque_t acks; /* These are the numbers of its single acknowledgements since the last reply. */
    uint32_t reported_acks;
    deque_t unconfirmed; /* It has received these messages, and the dispatcher may not know how they ended. */
} network_actor_t;

/* An actor is an application with one connection. It sends, and it consumes from one queue. */
typedef struct {
    world_t *world;
    node_t *node;
    unsigned queue;
    consume_mode_t mode;
    int wanted_color;     /* Its selector matches this color. -1 means no selector. */
    bool is_patient;      /* Its receives wait for ever. */
    uint32_t write_batch; /* It settles nothing until it has this many messages, or all that it can get. */

    bool is_network;
    network_actor_t network;

    uid128_t id;
    unsigned life;
    client_t *client;
    pipe_t up;
    pipe_t down;
    uint64_t request;
    unsigned awaited; /* It is waiting for the reply to this verb, or this is 0. */
    unsigned interrupted;
    uint64_t interrupted_request;
    buffer_t unconfirmed_send;
    delivery_log_t *delivery_log;
    deque_t buffered;
    uint64_t delivered;
    deque_t held;
    deque_t held_numbers; /* For CONSUME_INDIVIDUAL, this has the delivery number of each of `held`. */
    buffer_t unconfirmed_settle;
    uint32_t settling; /* This is the message that is being settled. */
    settle_t settling_how;
    char delivery_log_name[40];
    deque_t sent;
    uint64_t transaction;
} actor_t;

typedef enum { SENT_MAYBE, SENT_YES, SENT_NOT_YET, SENT_NO } sent_t;

/* A fact is all that the model knows about one message. */
typedef struct {
    unsigned queue;
    unsigned sender; /* This identifies one life of an actor, or one of its transactions. */
    uint8_t priority;
    uint8_t color;
    uint8_t group;
    bool persistent;
    int64_t sent_ms;
    int64_t due_ms;
    int64_t expires_ms;
    sent_t sent;
    unsigned seen;
    uint32_t delivery_count; /* This came with its last delivery. */
    const actor_t *holder;
    bool is_settled;
    bool may_be_settled;
    bool may_be_lost;
    bool may_repeat;       /* A host that may have had it was retired. */
    bool may_be_overtaken; /* It may be prefetched on a host that its consumer has left. */
    bool may_be_marked;    /* It may have been on its way to a network client whose link broke. */
    bool may_be_rejected;
    bool is_rejected;
    bool has_reason; /* A dispatcher was told why its last delivery failed. */
} fact_t;

struct world {
    uint64_t seed;
    uint64_t dice;
    int64_t now_ms;
    int64_t restart_ms; /* A host restarts at this time in the middle of a move, or this is 0. */
    bool is_draining;
    bool counts_are_exact;
    bool checks_groups;
    bool has_subscription; /* A durable subscription to ORDERED_TOPIC replaces QUEUE_ORDERED. */
    bool has_network_clients;
    bool marked_may_be_overtaken; /* Then order is checked only when an unmarked message comes. */
    bool tolerates_warnings;
    bool is_administered; /* Queues may be paused, and QUEUE_SELECTED makes dead letters after SHORT_AGE_MS. */
    unsigned node_count;
    node_t nodes[HOSTS_MOST];
    actor_t actors[ACTORS];
    uid128_t owners[QUEUES];
    bool is_declared[QUEUES];
    deque_t subscriptions;    /* These are as they were last announced. */
    uid128_t scripted[PEERS]; /* These are a script's live connections. */
    unsigned lives;
    uint32_t fact_count;
    fact_t facts[MESSAGES_MOST];
    /* The ids of the messages whose order is checked: QUEUE_ORDERED's first, then each message group's. */
    uint32_t sequence_counts[GROUPS + 1];
    uint32_t sequences[GROUPS + 1][MESSAGES_MOST];
};

extern const char *const queue_names[QUEUES];

uint64_t roll(world_t *world, uint64_t sides);
uid128_t roll_uid(world_t *world);
/* TEST_SEED=N runs that seed alone; TEST_SEEDS=N runs that many, from TEST_SEED on, in each run of a TEST_EACH. */
typedef struct {
    uint64_t seed;
    uint64_t left;
} seeds_t;

seeds_t seeds_of(int test, uint64_t usual_count);
/* Prints the seed, so that it is known even if the engine crashes. */
bool seeds_next(seeds_t *self);

void world_add_nodes(world_t *world, unsigned count);
void world_destroy(world_t *world);
void world_fail(const world_t *world, const char *format, ...) __attribute__((format(printf, 2, 3), noreturn));
#define world_require(world, condition, ...) ((condition) ? (void)0 : world_fail(world, __VA_ARGS__))
bool pipe_next(pipe_t *self, command_t *command, buffer_t *copy);
void pipe_clear(pipe_t *self);

void disk_apply(disk_t *self, slice_t changes);
void disk_read(disk_t *self, slice_t reads, buffer_t *results);
/* Drop the non-persistent rows, as a restart does. */
void disk_reopen(disk_t *self);
void disk_restore_records(disk_t *self, engine_t *engine);
void disk_restore_totals(disk_t *self, engine_t *engine);
totals_t disk_totals(const disk_t *self, uint64_t queue);
uint64_t disk_message_count(const disk_t *self);
/* A shared body counts once. */
uint64_t disk_message_bytes(const disk_t *self);
void disk_free(disk_t *self);

void node_start(node_t *self);
void node_crash(node_t *self);
void node_free(node_t *self);
/* Let the node do one random thing: work, advance a write batch, or hear from a host or its directory. */
void node_step(node_t *self);
/* Let the node do each of those things once, with no randomness. Returns whether there was anything to do. */
bool node_turn(node_t *self);
void node_hear_host(node_t *self, node_t *other, uint64_t most);
void node_give(node_t *self, client_t *client, command_t *command);
delivery_log_t *node_delivery_log(node_t *self, slice_t name);
delivery_log_acks_t *node_delivery_log_acks(delivery_log_t *delivery_log);
/* Fail unless the engine's invariants hold. */
void node_check(node_t *self);
/* Return the next delivery log that is in use. Pass NULL to get the first. */
delivery_log_t *node_next_delivery_log(node_t *self, delivery_log_t *previous);
void link_make(node_t *a, node_t *b);
void link_cut(node_t *a, node_t *b);

void actor_step(actor_t *self);
/* Kill the actor, and start a new process in its place. */
void actor_die(actor_t *self);
void actor_lose_socket(actor_t *self);
void actor_free(actor_t *self);
int64_t actor_clock_ms(const actor_t *self);

void network_actor_report(actor_t *self, bool has_dropped);
/* Report if anything has changed. */
void network_actor_flush(actor_t *self);
void network_actor_set_waiting(actor_t *self, bool is_waiting);
void network_actor_claim(actor_t *self, uint32_t id);
void network_actor_acknowledge(actor_t *self, uint64_t number);
void network_actor_note_reply(actor_t *self);
void network_actor_lose_socket(actor_t *self);
/* End its link with commands still on the way. It does nothing to a local actor. */
void network_actor_break_link(actor_t *self);

/* Do one random thing that an administrator might, without waiting for the outcome. */
void administrator_step(world_t *world);
void administrator_resume_all(world_t *world);

/* Note that the application has received a message, and check that it was allowed to. */
void model_receive(actor_t *actor, const delivery_t *delivery);
/* Note a new message, whose id is the count of those before it. */
void model_add(world_t *world, fact_t fact);
/* Return whether this actor must still get a message that no other consumer can take instead. */
bool model_owes_more_to(const actor_t *actor);
/* Return how many messages must still be consumed. */
uint32_t model_outstanding(const world_t *world, uint32_t *example);

#endif
