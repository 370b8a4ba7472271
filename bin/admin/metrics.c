/* A name that ends in _total is a counter, and any other is a gauge. */
#include "admin/metrics.h"

#include "admin/commands.h"
#include "admin/live.h"
#include "admin/snapshot.h"
#include "admin/text.h"

typedef struct {
    const char *column;
    const char *name;
    const char *help;
} metric_t;

typedef struct {
    const char *name;
    const char *column;
} label_t;

static const metric_t DISPATCHER_METRICS[] = {
    {"uptime_ms", "uptime_seconds", "Time since the dispatcher started."},
    {"is_active", "active", "Whether it is the active dispatcher of its host, and not a standby."},
    {"standby_count", "standbys", "Dispatchers that stand by for this host."},
    {"synchronous_standby", "synchronous_standby", "Whether the database's commits wait for a synchronous standby."},
    {"clients", "clients", "Connected clients."},
    {"refused_connections", "refused_connections_total",
     "Clients turned away because the dispatcher ran out of file descriptors."},
    {"prepared", "prepared_transactions", "XA transactions that are prepared and wait for their manager."},
    {"subscriptions_replaced", "subscriptions_replaced_total", "Subscriptions that a different one replaced."},
    {"discarded_by_replacing", "discarded_by_replacing_total",
     "Messages discarded because their subscription was replaced."},
    {"subscription_gaps", "subscription_gaps_total",
     "Times that a stored subscription missed messages because a host did not yet know of it."},
    {"uncommitted_bytes", "uncommitted_bytes", "Size of the messages in open transactions."},
    {"cache_bytes", "cache_bytes", "Memory that holds messages."},
    {"key_bytes", "key_bytes", "Memory that holds last values and the keys of queues."},
    {"resident_bytes", "resident_bytes", "Resident memory of the process."},
    {"max_memory", "max_memory_bytes", "The max_memory setting."},
    {"disk_bytes", "disk_bytes", "Size of the store."},
    {"max_disk", "max_disk_bytes", "The max_disk setting, or 0 for no limit."},
    {"settings_that_differ", "settings_that_differ", "Destination settings that are different on another host."},
    {"store_syncs", "store_syncs_total", "Writes to the store that were synced."},
    {"store_failures", "store_failures_total", "Writes to the store that failed and were tried again."},
    {0},
};

static const metric_t QUEUE_METRICS[] = {
    {"depth", "depth", "Messages that wait, delayed ones included."},
    {"in_flight", "in_flight", "Messages delivered to a consumer and not yet acknowledged."},
    {"delayed", "delayed", "Messages whose delivery time has not come."},
    {"forwarding", "forwarding", "Messages that wait to be forwarded to the host that owns the queue."},
    {"bytes", "bytes", "Size of the messages held."},
    {"oldest_age_ms", "oldest_age_seconds", "Age of the oldest message that waits."},
    {"consumers", "consumers", "Attached consumers."},
    {"reachable", "reachable", "Whether the owner answers."},
    {"paused", "paused", "Whether an administrator has stopped its deliveries."},
    {"enqueued", "enqueued_total", "Messages accepted."},
    {"dequeued", "dequeued_total", "Messages acknowledged."},
    {"expired", "expired_total", "Messages whose time to live or max_age ran out."},
    {"dropped", "dropped_total", "Messages dropped to make room."},
    {"dead_lettered", "dead_lettered_total", "Messages moved to the dead-letter queue."},
    {"damaged", "damaged", "Stored messages that fail their checksum."},
    {0},
};

static const metric_t TOPIC_METRICS[] = {
    {"subscribers", "subscribers", "Live subscribers."},
    {"subscriptions", "subscriptions", "Stored subscriptions."},
    {0},
};

static const metric_t SUBSCRIBER_METRICS[] = {
    {"publishers", "publishers", "Publishers linked to the subscriber."},
    {"waiting", "waiting", "Messages in the subscriber's buffer."},
    {"received", "received_total", "Messages delivered to the application."},
    {"expired", "expired_total", "Messages whose time to live ran out in the buffer."},
    {"missed", "missed_total", "Messages lost in gaps of known size."},
    {"gaps", "gaps_total", "Gaps of any size."},
    {0},
};

static const metric_t PEER_METRICS[] = {
    {"reachable", "reachable", "Whether the peer answers."},
    {"last_contact_ms", "last_contact_seconds", "Time since anything was heard from the peer."},
    {"backlog", "backlog", "Messages that wait here to be forwarded to the peer."},
    {"backlog_bytes", "backlog_bytes", "Size of the messages that wait for the peer."},
    {0},
};

static const label_t NO_LABELS[] = {{0}};
static const label_t HOST_LABELS[] = {{"host", "host"}, {"group", "group"}, {"version", "version"}, {0}};
static const label_t QUEUE_LABELS[] = {{"queue", "name"}, {"owner", "owner"}, {0}};
static const label_t SUBSCRIPTION_LABELS[] = {{"subscription", "name"}, {"client_id", "client_id"}, {"kind", "kind"},
                                              {"topic", "topic"},       {"owner", "owner"},         {0}};
static const label_t TOPIC_LABELS[] = {{"topic", "name"}, {0}};
static const label_t SUBSCRIBER_LABELS[] = {{"topic", "topic"}, {"subscriber", "subscriber_id"}, {0}};
static const label_t PEER_LABELS[] = {{"peer", "host"}, {"peer_id", "host_id"}, {"address", "address"}, {0}};

static void write_labels(buffer_t *out, const label_t *labels, const json_t *row)
{
    for (const label_t *label = labels; label->name; label++) {
        buffer_printf(out, "%c%s=\"", label == labels ? '{' : ',', label->name);
        for (const char *at = row_text(row, label->column); *at; at++) {
            if (strchr("\\\"\n", *at))
                buffer_append(out, "\\", 1);
            buffer_append(out, *at == '\n' ? "n" : at, 1);
        }
        buffer_printf(out, "\"%s", label[1].name ? "" : "}");
    }
}

static void write_metric(buffer_t *out, const char *subject, const metric_t *metric, const label_t *labels,
                         const json_t *rows)
{
    bool is_announced = false;
    const json_t *row;
    ROWS_EACH (row, rows) {
        const json_t *value = json_object_get(row, metric->column);
        if (!json_is_number(value) && !json_is_boolean(value))
            continue;
        if (!is_announced) {
            buffer_printf(out, "# HELP zjms_%s_%s %s\n", subject, metric->name, metric->help);
            buffer_printf(out, "# TYPE zjms_%s_%s %s\n", subject, metric->name,
                          strstr(metric->name, "_total") ? "counter" : "gauge");
            is_announced = true;
        }
        buffer_printf(out, "zjms_%s_%s", subject, metric->name);
        write_labels(out, labels, row);
        if (column_is_duration(metric->column))
            buffer_printf(out, " %.3f\n", json_number_value(value) / 1000);
        else
            buffer_printf(out, " %.0f\n", row_number(row, metric->column));
    }
}

static void write_metrics(buffer_t *out, const char *subject, const metric_t *metrics, const label_t *labels,
                          const json_t *rows)
{
    for (; metrics->name; metrics++)
        write_metric(out, subject, metrics, labels, rows);
}

static void write_health(buffer_t *out, const snapshot_t *snapshot)
{
    static const metric_t up = {"up", "up", "Whether the dispatcher answered."};
    static const metric_t info = {"up", "info", "The dispatcher's host, group and version."};
    static const metric_t healthy = {"healthy", "store_healthy", "Whether the store takes new messages."};
    json_t *status = json_array_get(snapshot->status, 0);
    json_t *rows = json_pack("[{sb}]", "up", snapshot->absence.code == ZJMS_OK);
    write_metric(out, "dispatcher", &up, NO_LABELS, rows);
    json_decref(rows);
    json_object_set_new(status, "up", json_true());
    json_object_set_new(status, "is_active", json_boolean(strcmp(row_text(status, "role"), "standby") != 0));
    json_object_set_new(status, "healthy", json_boolean(!*row_text(status, "store_problem")));
    write_metric(out, "dispatcher", &info, HOST_LABELS, snapshot->status);
    write_metric(out, "dispatcher", &healthy, NO_LABELS, snapshot->status);
}

/* Sets `column` of each topic to the number of its `rows` that have a figure in `local_column`. */
static void count_local(json_t *topics, const char *column, const json_t *rows, const char *local_column)
{
    json_t *counts = json_object();
    json_t *row;
    ROWS_EACH (row, rows) {
        const char *topic = row_text(row, "topic");
        if (json_is_number(json_object_get(row, local_column)))
            json_object_set_new(counts, topic, json_real(row_number(counts, topic) + 1));
    }
    ROWS_EACH (row, topics)
        json_object_set_new(row, column, rows ? json_real(row_number(counts, row_text(row, "name"))) : json_null());
    json_decref(counts);
}

zjms_err_t metrics_write(admin_t *admin, buffer_t *out)
{
    snapshot_t snapshot;
    json_t *subscribers = NULL;
    zjms_err_t err = snapshot_take(&snapshot, admin, admin->whole_group ? SNAPSHOT_OF_GROUP : SNAPSHOT_OF_HOST);
    if (err == ZJMS_OK)
        err = live_subscribers(admin, &subscribers);
    if (err == ZJMS_OK && !admin->whole_group) {
        count_local(snapshot.topics, "subscribers", subscribers, "received");
        count_local(snapshot.topics, "subscriptions", snapshot.subscriptions, "depth");
    }
    if (err == ZJMS_OK) {
        write_health(out, &snapshot);
        write_metrics(out, "dispatcher", DISPATCHER_METRICS, NO_LABELS, snapshot.status);
        write_metrics(out, "queue", QUEUE_METRICS, QUEUE_LABELS, snapshot.queues);
        write_metrics(out, "subscription", QUEUE_METRICS, SUBSCRIPTION_LABELS, snapshot.subscriptions);
        write_metrics(out, "topic", TOPIC_METRICS, TOPIC_LABELS, snapshot.topics);
        write_metrics(out, "subscriber", SUBSCRIBER_METRICS, SUBSCRIBER_LABELS, subscribers);
        write_metrics(out, "peer", PEER_METRICS, PEER_LABELS, snapshot.peers);
    }
    json_decref(subscribers);
    snapshot_free(&snapshot);
    return err;
}

zjms_err_t print_metrics(admin_t *admin)
{
    buffer_t out = {0};
    zjms_err_t err = metrics_write(admin, &out);
    return err != ZJMS_OK ? err : text_print(&out);
}
