#include "admin/command_table.h"

#include "base/config/path.h"
#include "base/config/quantity.h"
#include "base/numbers.h"
#include "base/utf8.h"

enum {
    JSON = OPTION_FIRST,
    WIDE,
    OWNER,
    CLIENT_ID,
    REPLACE,
    INTERVAL,
    COUNT,
    SELECTOR,
    DRY_RUN,
    INCLUDE_EXPIRED,
    GROUP,
    OUT,
    PASSWORD_STDIN
};

#define REPORTS (TAKES(JSON) | TAKES(WIDE))
#define CHOOSES (REPORTS | TAKES(SELECTOR) | TAKES(COUNT) | TAKES(DRY_RUN))
#define SETS_PASSWORD (TAKES(JSON) | TAKES(OUT) | TAKES(REPLACE) | TAKES(PASSWORD_STDIN))

const struct option COMMAND_OPTIONS[] = {
    {"json", no_argument, NULL, JSON},
    {"wide", no_argument, NULL, WIDE},
    {"owner", required_argument, NULL, OWNER},
    {"client-id", required_argument, NULL, CLIENT_ID},
    {"replace", no_argument, NULL, REPLACE},
    {"interval", required_argument, NULL, INTERVAL},
    {"count", required_argument, NULL, COUNT},
    {"selector", required_argument, NULL, SELECTOR},
    {"dry-run", no_argument, NULL, DRY_RUN},
    {"include-expired", no_argument, NULL, INCLUDE_EXPIRED},
    {"group", no_argument, NULL, GROUP},
    {"out", required_argument, NULL, OUT},
    {"password-stdin", no_argument, NULL, PASSWORD_STDIN},
    OPTIONS_END,
};

const command_t COMMANDS[] = {
    {"status", "", "this host and its peers", show_status, REPORTS},
    {"top", "[--interval DUR] [--count N]", "a live view, with rates", run_top, TAKES(INTERVAL) | TAKES(COUNT)},
    {"console", "[--listen HOST:PORT]", "the same in a browser; see console --help", start_console, 0},
    {"metrics", "[--group]", "Prometheus text, for this host or all", print_metrics, TAKES(GROUP)},
    {"why", "DEST [ID]", "why a message has not been delivered", explain_why, REPORTS},

    {"config.show", "[DEST]", "the settings, and where each came from", show_config, REPORTS},
    {"config.reload", "", "apply changes to the settings", reload_config, REPORTS},
    {"config.diff", "", "destination settings that differ by host", compare_config, REPORTS},

    {"queue.list", "", "the queues", list_queues, REPORTS},
    {"queue.create", "NAME [--owner HOST]", "declare a queue", change_queue, REPORTS | TAKES(OWNER)},
    {"queue.delete", "NAME", "delete it and its messages", change_queue, REPORTS},
    {"queue.purge", "NAME", "delete its waiting messages", change_queue, CHOOSES},
    {"queue.move", "FROM TO", "move the waiting messages", move_messages, CHOOSES | TAKES(INCLUDE_EXPIRED)},
    {"queue.requeue", "NAME", "move its dead letters back into it", change_queue, CHOOSES | TAKES(INCLUDE_EXPIRED)},
    {"queue.pause", "NAME", "stop its deliveries; sends go on", change_queue, REPORTS},
    {"queue.resume", "NAME", "let its deliveries go on", change_queue, REPORTS},
    {"queue.set-owner", "NAME HOST", "move the queue to another host", set_queue_owner, REPORTS},

    {"topic.list", "", "the topics, with subscribers and gaps", list_topics, REPORTS},
    {"topic.subscribers", "", "each live subscriber", list_subscribers, REPORTS},
    {"topic.create", "NAME", "declare a topic", change_topic, REPORTS},
    {"topic.delete", "NAME", "remove a topic's declaration", change_topic, REPORTS},
    {"topic.values", "NAME [KEY]", "the keys that have a last value", list_values, REPORTS},
    {"topic.clear", "NAME [KEY]", "remove last values", clear_values, REPORTS},
    {"subscription.list", "", "the durable and shared subscriptions", list_subscriptions, REPORTS},
    {"subscription.delete", "NAME [--client-id ID]", "delete it and its messages", change_by_name,
     REPORTS | TAKES(CLIENT_ID)},
    {"subscription.purge", "NAME [--client-id ID]", "delete its waiting messages", change_by_name,
     CHOOSES | TAKES(CLIENT_ID)},
    {"subscription.pause", "NAME [--client-id ID]", "stop its deliveries", change_by_name, REPORTS | TAKES(CLIENT_ID)},
    {"subscription.resume", "NAME [--client-id ID]", "let them go on", change_by_name, REPORTS | TAKES(CLIENT_ID)},
    {"consumer.list", "[NAME]", "who consumes from queues and subscriptions", list_consumers, REPORTS},

    {"names", "[PREFIX]", "the directory's names", list_names, REPORTS},
    {"lookup", "NAME", "what a name stands for", look_up_name, REPORTS},
    {"bind", "NAME DEST [--replace]", "name a queue or topic", bind_name, REPORTS | TAKES(REPLACE)},
    {"unbind", "NAME", "remove a name", unbind_name, REPORTS},
    {"factory.list", "", "the connection factories", list_factories, REPORTS},
    {"factory.create", "NAME [FILE] [--replace]", "create a factory from a settings file", create_factory,
     REPORTS | TAKES(REPLACE)},
    {"factory.delete", "NAME", "delete a factory", change_by_name, REPORTS},

    {"user.list", "", "the users and their rights", list_users, REPORTS},
    {"user.add", "NAME [--out FILE] [--password-stdin]", "add a user, who has no rights", set_user_password,
     SETS_PASSWORD},
    {"user.passwd", "NAME [--out FILE] [--password-stdin]", "give it a new password", set_user_password, SETS_PASSWORD},
    {"user.grant", "NAME RIGHT DEST", "let it send, receive or manage", change_user, REPORTS},
    {"user.revoke", "NAME RIGHT DEST", "take a grant back", change_user, REPORTS},
    {"user.remove", "NAME", "remove it, and end its connections", change_user, REPORTS},

    {"keygen", "PATH", "make a key for a group of hosts", generate_key, 0},
    {"peer.list", "", "the group's hosts", list_peers, REPORTS},
    {"peer.retire", "HOST", "take a host out of the group for good", retire_peer, REPORTS},
    {"peer.reidentify", "", "give a cloned or restored host a new id", reidentify_host, REPORTS},

    {"xa.list", "", "the XA transactions", list_branches, REPORTS},
    {"xa.commit", "XID", "commit a prepared transaction by hand", complete_branch, REPORTS},
    {"xa.rollback", "XID", "roll one back by hand", complete_branch, REPORTS},
    {"xa.forget", "XID", "forget one that was completed by hand", complete_branch, REPORTS},

    {"store.check", "[FILE]", "verify the store, or a backup", check_store, REPORTS},
    {"store.backup", "FILE", "copy the store, even while it is in use", back_up_store, REPORTS},
    {"store.restore", "FILE", "restore a backup (dispatcher stopped)", restore_store, REPORTS},
    {"store.salvage", "", "repair damage (dispatcher stopped)", salvage_store, REPORTS},
};

const command_t *const COMMANDS_END = COMMANDS + COUNT_OF(COMMANDS);

static zjms_err_t set_interval(admin_t *admin, const char *value)
{
    if (quantity_parse_duration(value, &admin->interval_ms) != ZJMS_OK)
        return error_set(ZJMS_EINVAL, "--interval: %s", zjms_error_detail());
    return admin->interval_ms > 0 ? ZJMS_OK : error_set(ZJMS_EINVAL, "--interval needs a duration above 0, such as 2s");
}

zjms_err_t command_set_option(admin_t *admin, int option, const char *value)
{
    if (value && option != OUT && !utf8_is_valid(slice_of(value)))
        return error_set(ZJMS_EINVAL, "--%s is not UTF-8", COMMAND_OPTIONS[option - OPTION_FIRST].name);
    switch (option) {
    case JSON:
        admin->json = true;
        break;
    case WIDE:
        admin->wide = true;
        break;
    case REPLACE:
        admin->replace = true;
        break;
    case GROUP:
        admin->whole_group = true;
        break;
    case PASSWORD_STDIN:
        admin->reads_password = true;
        break;
    case OUT:
        admin->out = value;
        if (!value || !*value)
            return error_set(ZJMS_EINVAL, "--out needs a file's name, or -");
        return strcmp(value, "-") == 0 ? ZJMS_OK : path_check(value);
    case OWNER:
        admin->owner = value;
        break;
    case CLIENT_ID:
        admin->client_id = value;
        break;
    case SELECTOR:
        admin->selector = value;
        break;
    case DRY_RUN:
        admin->dry_run = true;
        break;
    case INCLUDE_EXPIRED:
        admin->include_expired = true;
        break;
    case INTERVAL:
        return set_interval(admin, value);
    case COUNT:
        return tool_parse_number("--count", value, 1, INT64_MAX, &admin->count);
    default:
        break;
    }
    return ZJMS_OK;
}
