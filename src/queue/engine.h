/*
 * The queue engine: queues, stored subscriptions, acknowledgements and transactions. It touches no socket, file,
 * clock, thread or random source. Its driver runs this loop on one thread:
 *
 *   engine_set_time, then any events, then engine_work; send the outboxes; when the store is idle, give it
 *   engine_take_write_batch; sleep until an event or engine_deadline.
 *
 * To start: engine_new; engine_restore_record for each record; engine_restore_delivery_log for each delivery log;
 * apply engine_take_write_batch to the store; engine_restore_totals for each queue; engine_start; engine_store_done.
 */
#ifndef QUEUE_ENGINE_H
#define QUEUE_ENGINE_H

#include "base/policy.h"
#include "wire/change.h"
#include "wire/command.h"
#include "wire/delivery_log.h"

typedef struct engine engine_t;
typedef struct client client_t;

/* An announcement is what the engine and the directory tell each other about a queue or stored subscription. */
typedef struct {
    const char *name; /* This is "queue:NAME" or "subscription:ID". */
    bool exists;      /* This is false once it is deleted. */
    bool declared;    /* An administrator created it, rather than first use. */
    uid128_t owner;   /* This is the announcing host, unless an administrator named another. */
    /* The rest applies only to a subscription. */
    bool is_reassigned;  /* It was taken from a retired host, and its new owner has yet to announce it. */
    bool is_pending;     /* Its owner is waiting for the other hosts to confirm it. */
    bool has_late_hosts; /* Some host has yet to confirm that it feeds it. */
    const char *topic;
    const char *selector; /* This may be NULL. */
    const char *subscription_name;
    const char *client_id; /* This may be NULL. */
    subscription_kind_t kind;
    bool no_local;
    const char *user;   /* This is who made it, and may be NULL. */
    bool needs_no_sync; /* Its ticket may be confirmed once the registry has it; see engine_restore_subscription. */
} announcement_t;

/* The engine's callbacks to its driver. None of these may call back into the engine. */
typedef struct {
    void *user;
    /* Return the buffer for the next commands to `peer`. The driver may send its contents at each call. */
    buffer_t *(*outbox)(void *user, void *peer);
    policy_t (*policy)(void *user, const char *destination);
    /* Make a zeroed delivery log that clients find by `name`, or set the error detail. */
    zjms_err_t (*delivery_log_new)(void *user, const char *name, delivery_log_t **delivery_log_p);
    void (*delivery_log_destroy)(void *user, const char *name, delivery_log_t *delivery_log);
    /* Call engine_announced(ticket) once publishers can see the announcement. A ticket of 0 needs no answer. */
    void (*announce)(void *user, const announcement_t *announcement, uint64_t ticket);
    /* Report something that an operator should know, such as damage or a dead letter. */
    void (*warn)(void *user, const char *sentence);
    /* Map `size` bytes of a delivery log's extension in place of `extension`, which a failure keeps. 0 only unmaps. */
    zjms_err_t (*delivery_log_extend)(void *user, const char *name, size_t size, bool may_grow,
                                      delivery_log_extension_t *extension);
    /* Answer reads at once. Only engine_start calls this, and the driver must abandon the start if it fails. */
    void (*read_at_start)(void *user, slice_t reads, buffer_t *results);
    /* Log a drop or an administrator's change. Unlike warnings, none of these may be left out. This may be NULL. */
    void (*log)(void *user, bool is_warning, const char *sentence);
    /* Return whether the topic has a live subscriber on any host. This may be NULL. */
    bool (*has_live_subscriber)(void *user, slice_t topic);
    /* Optional: engine_destroy hands back each open delivery log, whose file must stay for the next start. */
    void (*delivery_log_unmap)(void *user, delivery_log_t *delivery_log);
} engine_driver_t;

typedef struct {
    uid128_t host;
    uid128_t incarnation; /* This is random at each start, and the engine derives its other ids from it. */
    const char *host_label;
    uint64_t max_memory;
    uint64_t max_message_size;
    int64_t outcome_retention_ms;
    /* After a restart, a network client has this long to log in, and any connection to reopen its consumers. */
    int64_t resume_timeout_ms;
    int64_t heartbeat_timeout_ms;
    int64_t silence_limit_ms;      /* what network clients are told in its place, or 0 */
    int64_t store_clock_offset_ms; /* added to the boot clock, it gives a clock that runs on across reboots */
    bool delivery_logs_lost;       /* The machine restarted, so the last deliveries before that are unknown. */
    bool has_other_homes;          /* A stored local connection may be alive on a standby's machine. */
} engine_config_t;

/* The part of engine_config_t that may change while the engine runs. */
typedef struct {
    uint64_t max_memory;
    uint64_t max_message_size;
    int64_t outcome_retention_ms;
} engine_limits_t;

typedef struct {
    buffer_t changes;
    buffer_t reads;
} write_batch_t;

/* Like CZMQ's containers, the engine aborts when memory runs out. Its own limits are meant to prevent that. */
engine_t *engine_new(const engine_config_t *config, const engine_driver_t *driver, int64_t now_ms);
/* Leaves the delivery logs to the driver, for the next start. */
void engine_destroy(engine_t **self_p);

zjms_err_t engine_restore_record(engine_t *self, record_kind_t kind, slice_t key, slice_t value);
/* The engine owns the delivery log from here on, even if it is invalid. */
void engine_restore_delivery_log(engine_t *self, const char *name, delivery_log_t *delivery_log);
void engine_restore_totals(engine_t *self, const totals_t *totals);
/*
 * After the totals, pass on the registry's temporary destinations and subscriptions. A temporary queue or non-durable
 * subscription may have been confirmed before the store had it, and is then made again.
 */
void engine_restore_temporary_queue(engine_t *self, slice_t name);
void engine_restore_subscription(engine_t *self, const announcement_t *announcement);
/* This announces every queue and subscription that this host owns. */
void engine_start(engine_t *self);
/* After that, drop the temporary queues whose deletion the registry has and the store had not. */
void engine_review_temporary_queues(engine_t *self, bool (*is_deleted)(const void *user, slice_t name),
                                    const void *user);
/* Before a clean stop: take back every prefetch. Then apply write batches until there is none. */
void engine_stop(engine_t *self);
/* Take new limits, and ask the driver again for each queue's policy. Sends that are under way are still accepted. */
void engine_reconfigure(engine_t *self, const engine_limits_t *limits);

/* Timers use `now_ms`. `wall_ms` is for transaction ids, for display, and for times that must survive a reboot. */
void engine_set_time(engine_t *self, int64_t now_ms, int64_t wall_ms);
void engine_work(engine_t *self);
/* Return when engine_work or engine_take_write_batch next has something to do. That may be now, or NEVER. */
int64_t engine_deadline(const engine_t *self);

/* Create a client when a socket's first frame arrives. `pid` is used only to show to operators. */
client_t *engine_connect(engine_t *self, void *peer, int pid);
/*
 * Before its first command: the client is on another machine, so it has no lock, its own clock and no way to map a
 * delivery log.
 */
void engine_set_network(client_t *client);
/* Say who the client is, such as "user ann (zjms-admin, process 41 on host a)". The log names it for what it asks. */
void engine_client_set_who(client_t *client, const char *who);
const char *engine_client_who(const client_t *client);
/* The client's socket has gone. Its messages are given back, but its connection may still return on another socket. */
void engine_disconnect(engine_t *self, client_t *client);
/*
 * Returns false if the client has not sent VERB_HELLO or was replaced. The driver must then ignore its VERB_ADMIN too.
 */
bool engine_client_is_greeted(const client_t *client);
/* A client is congested when it is not reading its outbox. It then gets no deliveries, and its browses wait. */
void engine_set_congested(engine_t *self, client_t *client, bool congested);
/* While this holds, the store is far behind: read no more frames until its write batch is done. */
bool engine_is_overloaded(const engine_t *self);
/*
 * Handle any command, except the VERB_ADMIN actions that the driver handles itself. A bad command gets an error reply.
 */
void engine_command(engine_t *self, client_t *client, command_t *command);

/*
 * End the dead connections that have no socket but still have state here, such as temporary queues, held messages or
 * request numbers. Returns how many remain. The driver checks their locks after each disconnect, and then a few times a
 * second while any remain. `is_alive` must not call the engine. A network client has no lock, so its state is kept for
 * a set time instead.
 */
size_t engine_reap_connections(engine_t *self, bool (*is_alive)(void *user, uid128_t connection), void *user);

/* The caller owns its buffers. Returns false while the last write batch is unanswered, or nothing is urgent. */
bool engine_take_write_batch(engine_t *self, write_batch_t *write_batch);
/* The write batch is synced. It never fails: the driver tries again until it succeeds. */
void engine_store_done(engine_t *self, slice_t results);
/* Say how many more bytes of messages the store can take. When that is 0, senders are told `err` and `cause`. */
void engine_set_free_space(engine_t *self, uint64_t bytes, zjms_err_t err, const char *cause);
/* How many more bytes it may be able to take in a moment, once it has finished its own writes. */
void engine_store_returning_space(engine_t *self, uint64_t bytes);
/* Whether a message was lately refused or held back for lack of disk space, and would be again. */
bool engine_is_short_of_disk(const engine_t *self);

/* Set a RECORD_DIRECTORY record, or remove it if `value` is absent. Pass the result to engine_is_synced. */
uint64_t engine_put_directory_record(engine_t *self, slice_t key, slice_t value);
bool engine_is_synced(const engine_t *self, uint64_t write_batch_number);
void engine_announced(engine_t *self, uint64_t ticket);

typedef enum {
    JOIN_STATE_ALONE,   /* This host does not listen, so no other host can feed its subscriptions. */
    JOIN_STATE_JOINING, /* It has never reached its peers, so it knows neither the members nor their subscriptions. */
    JOIN_STATE_MEMBER,
} join_state_t;

/* An engine starts alone. `peers` lists the peers' addresses, for error messages. */
void engine_set_join_state(engine_t *self, join_state_t join_state, const char *peers);

/*
 * The cluster. The directory's knowledge must be given before the first client's command, and at each change.
 * An owner of all zeros means that the queue has none, as after it was deleted.
 */
void engine_set_member(engine_t *self, uid128_t host, const char *label);
/*
 * The host is gone for good. The messages that it held are given back, and those that were waiting for it go to each
 * queue's next owner.
 */
void engine_retire_member(engine_t *self, uid128_t host);
void engine_set_owner(engine_t *self, const char *queue, uid128_t owner);
/* Pass on what the directory says about a subscription. */
void engine_set_subscription(engine_t *self, const announcement_t *announcement);
/*
 * Add a link to another host's engine. It is used like any client, through engine_command, the outbox of `peer` and
 * engine_disconnect. Each end must get the other's commands in order and with no gaps, and nothing from an old link
 * once a new one is made. Any earlier link to that host must be disconnected first.
 */
client_t *engine_connect_host(engine_t *self, void *peer, uid128_t host);
/* Call this from time to time while the host is being retired, to move its last values to another host. */
void engine_hand_over_values(engine_t *self);
/* Return whether this host holds nothing that others need, so that it can be retired with no loss. */
bool engine_is_vacated(const engine_t *self);

typedef struct {
    uint64_t messages;
    uint64_t bytes;
} host_backlog_t;

/* Return what this host holds that waits to be forwarded to `host`. */
host_backlog_t engine_backlog_for(engine_t *self, uid128_t host);

/*
 * Check the invariants listed in check.c. This is slow, as it looks at everything. `stored` returns a queue's totals in
 * the store, including non-persistent rows, and may be NULL.
 */
zjms_err_t engine_check(const engine_t *self, totals_t (*stored)(void *user, uint64_t queue), void *user);

/* Append this host's stats as name and value pairs of a map, and return how many. */
uint32_t engine_pack_status(engine_t *self, buffer_t *out);

#endif
