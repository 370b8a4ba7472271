#include "console/problems.h"

#include "base/numbers.h"
#include "console/listing.h"

enum { SUBJECTS_SHOWN = 5, UNCONSUMED_MS = 60 * 1000, BEHIND_MS = 5 * 60 * 1000, PREPARED_MS = 60 * 1000 };

#define NEARLY_FULL 0.9

typedef enum { IN_STATUS, IN_PEERS, IN_BACKLOGS, IN_TOPICS, IN_BRANCHES } source_t;

typedef struct {
    const char *kind;
    const char *severity;
    source_t source;
    bool (*applies)(const json_t *row); /* NULL where `column` is enough */
    const char *column;                 /* the problem is there if this is not 0, false or empty; text is quoted */
    const char *title;
    const char *advice;
} rule_t;

static bool is_unreachable(const json_t *peer)
{
    return json_is_false(json_object_get(peer, "reachable"));
}

static bool is_nearly_full(const json_t *status)
{
    return row_number(status, "max_disk") > 0 &&
           row_number(status, "disk_bytes") > NEARLY_FULL * row_number(status, "max_disk");
}

static bool has_unsafe_standby(const json_t *host)
{
    return *row_text(host, "standbys") && json_is_false(json_object_get(host, "synchronous_standby"));
}

static bool lacks_consumer(const json_t *row)
{
    return row_is_unconsumed(row) && row_number(row, "oldest_age_ms") > UNCONSUMED_MS && row_number(row, "paused") == 0;
}

static bool is_behind(const json_t *row)
{
    return row_number(row, "consumers") > 0 && row_number(row, "depth") > row_number(row, "delayed") &&
           row_number(row, "oldest_age_ms") > BEHIND_MS && row_number(row, "paused") == 0;
}

static bool holds_dead_letters(const json_t *row)
{
    return row_is_dead_letters(row) && row_number(row, "depth") > 0;
}

static bool is_abandoned(const json_t *branch)
{
    return strcmp(row_text(branch, "state"), "prepared") == 0 && row_number(branch, "age_ms") > PREPARED_MS;
}

static const rule_t RULES[] = {
    {"store", "critical", IN_STATUS, NULL, "store_problem", "Sends are refused",
     "Consumers can go on. Sends resume by themselves once the cause is mended."},
    {"host", "critical", IN_PEERS, is_unreachable, NULL, "A host cannot be reached",
     "Its queues deliver nothing, and sends to them wait on the senders' hosts. Start its dispatcher or mend the link. "
     "Retire it only if it is gone for good."},
    {"damaged", "critical", IN_BACKLOGS, NULL, "damaged", "Stored messages are damaged",
     "They are neither delivered nor deleted. Run zjms-admin store check on the owner, then restore or salvage its "
     "store."},
    {"disk", "warning", IN_STATUS, is_nearly_full, NULL, "The store has nearly reached max_disk",
     "Sends will be refused. Consume or purge the deepest queues, or raise max_disk."},
    {"descriptors", "warning", IN_STATUS, NULL, "refused_connections", "Clients have been turned away",
     "The dispatcher ran out of file descriptors. Raise its limit and restart it."},
    {"settings", "warning", IN_STATUS, NULL, "settings_problem", "The settings on disk are not those in force",
     "See the page of settings, and mend the file or restart the dispatcher."},
    {"differences", "warning", IN_STATUS, NULL, "settings_that_differ", "Destination settings differ between hosts",
     "The owner's apply to a queue, whatever the sender's host has. The page of settings lists them."},
    {"database", "warning", IN_STATUS, has_unsafe_standby, NULL, "The database has no synchronous standby",
     "Confirmed messages are on one disk, and are lost with it. Check the standby and synchronous_standby_names."},
    {"dropping", "warning", IN_BACKLOGS, NULL, "loss_rate", "Messages are being dropped to make room",
     "Add consumers, or raise the destination's limits."},
    {"slow", "warning", IN_TOPICS, NULL, "loss_rate", "A live subscriber is missing messages",
     "It is slower than its publishers. Speed it up, narrow its selector, or give it a durable subscription."},
    {"unconsumed", "warning", IN_BACKLOGS, lacks_consumer, NULL, "Messages wait with no consumer",
     "Start a consumer, or move or purge the messages if none will come."},
    {"behind", "warning", IN_BACKLOGS, is_behind, NULL, "Messages have waited over five minutes",
     "The consumers are slow or stuck, or their selectors pass these messages by. Open one to see why."},
    {"dead_letters", "warning", IN_BACKLOGS, holds_dead_letters, NULL, "There are dead letters",
     "Read why they failed, mend the cause, and requeue or delete them."},
    {"prepared", "warning", IN_BRANCHES, is_abandoned, NULL, "A prepared transaction waits for its manager",
     "Its messages are held. Restart the manager, or settle the branch by hand if the manager is gone."},
    {"paused", "notice", IN_BACKLOGS, NULL, "paused", "Delivery is paused", "Messages pile up until you resume it."},
};

static bool applies(const rule_t *rule, const json_t *row)
{
    return rule->applies ? rule->applies(row) : row_number(row, rule->column) > 0 || *row_text(row, rule->column);
}

static json_t *problem_new(const rule_t *rule, const char *detail, json_int_t count, json_t *subjects)
{
    return json_pack("{ss ss ss so ss sI so}", "kind", rule->kind, "severity", rule->severity, "title", rule->title,
                     "detail", json_of_text(slice_of(*detail ? detail : NULL)), "advice", rule->advice, "count", count,
                     "subjects", subjects);
}

/* `tables` is an object of arrays of rows. A subject says which table its row is from. */
static void apply_rule(const rule_t *rule, json_t *tables, json_t *problems)
{
    json_t *subjects = json_array();
    json_int_t count = 0;
    const char *detail = "";
    const char *table;
    json_t *rows;
    json_t *row;
    json_object_foreach (tables, table, rows) {
        ROWS_EACH (row, rows) {
            if (!applies(rule, row) || ++count > SUBJECTS_SHOWN)
                continue;
            detail = row_text(row, rule->column);
            if (rule->source != IN_STATUS)
                json_array_append_new(subjects, json_pack("{ss sO}", "table", table, "row", row));
        }
    }
    if (count > 0)
        json_array_append_new(problems, problem_new(rule, detail, count, json_incref(subjects)));
    json_decref(subjects);
}

static const rule_t *rule_of_absence(const snapshot_t *snapshot)
{
    static const rule_t absent = {
        .kind = "dispatcher",
        .severity = "critical",
        .title = "The dispatcher is away",
        .advice = "Queues and stored subscriptions are not served here, but live topics go on. Start it with "
                  "zjms-dispatcher --detach, or read its log.",
    };
    static const rule_t refused = {
        .kind = "rights",
        .severity = "notice",
        .title = "There is nothing that you may see",
        .advice = "Ask an administrator for a right, with zjms-admin user grant or on the page of users.",
    };
    static const rule_t standing_by = {
        .kind = "standby",
        .severity = "notice",
        .title = "This dispatcher is a standby",
        .advice = "Open the console beside the active one, or run it as a network client whose url lists both.",
    };
    if (snapshot->absence.code == ZJMS_ESECURITY)
        return &refused;
    return snapshot->status ? &standing_by : &absent;
}

json_t *problems_find(const snapshot_t *snapshot, const json_t *branches)
{
    json_t *problems = json_array();
    if (snapshot->absence.code != ZJMS_OK)
        json_array_append_new(problems,
                              problem_new(rule_of_absence(snapshot), snapshot->absence.detail, 1, json_array()));
    json_t *sources[] = {
        [IN_STATUS] = json_pack("{sO*}", "status", snapshot->status),
        [IN_PEERS] = json_pack("{sO*}", "hosts", snapshot->peers),
        [IN_BACKLOGS] = json_pack("{sO* sO*}", "queues", snapshot->queues, "subscriptions", snapshot->subscriptions),
        [IN_TOPICS] = json_pack("{sO*}", "topics", snapshot->topics),
        [IN_BRANCHES] = json_pack("{sO*}", "transactions", branches),
    };
    for (size_t i = 0; i < COUNT_OF(RULES); i++)
        apply_rule(&RULES[i], sources[RULES[i].source], problems);
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        json_decref(sources[i]);
    return problems;
}
