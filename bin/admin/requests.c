/* The commands that are one request to the dispatcher, or one listing. */
#include <stdio.h>

#include "admin/commands.h"
#include "admin/live.h"
#include "admin/table.h"
#include "admin/text.h"
#include "base/config/foreign.h"
#include "base/name.h"
#include "client/util/factory.h"

zjms_err_t show_status(console_t *console)
{
    json_t *rows;
    json_t *peers = NULL;
    zjms_err_t err = console_request(console, "status", NULL, &rows);
    if (err == ZJMS_OK && factory_settings(console->factory)->listen)
        err = console_request(console, "peer.list", NULL, &peers);
    if (err != ZJMS_OK) {
        json_decref(rows);
        return err;
    }
    json_t *status = json_array_get(rows, 0);
    if (console->json) {
        json_object_set_new(status, "peers", peers ? peers : json_array());
        return console_print(console, rows, NULL);
    }
    buffer_t out = {0};
    table_write_record(&out, status);
    if (json_array_size(peers) > 0) {
        buffer_append(&out, "\n", 1);
        table_write(&out, peers, &(table_style_t){.wide = true});
    }
    json_decref(rows);
    json_decref(peers);
    return text_print(&out);
}

static zjms_err_t list_by(console_t *console, const char *column, const char *if_none)
{
    json_t *rows;
    zjms_err_t err = console_request(console, console->action, NULL, &rows);
    if (err != ZJMS_OK)
        return err;
    rows_sort(rows, column, false);
    return console_print(console, rows, if_none);
}

zjms_err_t list_queues(console_t *console)
{
    return list_by(console, "name", "there are no queues");
}

zjms_err_t list_subscriptions(console_t *console)
{
    return list_by(console, "name", "there are no stored subscriptions");
}

zjms_err_t list_peers(console_t *console)
{
    console->wide = true; /* show the reachable column even when every peer is reachable */
    return list_by(console, "host", "this host has no peers");
}

zjms_err_t list_branches(console_t *console)
{
    return list_by(console, "xid", "there are no XA transactions");
}

zjms_err_t list_topics(console_t *console)
{
    json_t *rows;
    zjms_err_t err = live_topics(console, &rows);
    return err == ZJMS_OK ? console_print(console, rows, "no topic is declared or subscribed to") : err;
}

zjms_err_t list_subscribers(console_t *console)
{
    json_t *rows;
    zjms_err_t err = live_subscribers(console, &rows);
    return err == ZJMS_OK ? console_print(console, rows, "there are no live subscribers") : err;
}

/* Most changes answer nothing; those that touch messages say how many. */
static zjms_err_t change(console_t *console, json_t *arguments)
{
    json_t *rows;
    zjms_err_t err = console_request(console, console->action, arguments, &rows);
    if (err != ZJMS_OK)
        return err;
    const json_t *count = json_object_get(json_array_get(rows, 0), "count");
    if (console->json || !count)
        return console_print(console, rows, NULL);
    const char *done = strcmp(console->action, "queue.purge") == 0 ? "purged" : "moved";
    json_int_t messages = json_integer_value(count);
    printf("%" JSON_INTEGER_FORMAT " message%s %s\n", messages, messages == 1 ? "" : "s", done);
    json_int_t expired = json_integer_value(json_object_get(json_array_get(rows, 0), "expired"));
    if (expired > 0)
        printf("%" JSON_INTEGER_FORMAT " expired message%s left in the dead-letter queue\n", expired,
               expired == 1 ? "" : "s");
    json_decref(rows);
    return ZJMS_OK;
}

/* These commands take physical names, never bound ones, with or without the prefix of their kind. */
static zjms_err_t add_destination(json_t *arguments, const char *argument, const char *text, bool is_queue)
{
    zjms_destination_t *destination;
    zjms_err_t err;
    if (name_is_queue(slice_of(text)) || name_is_topic(slice_of(text)))
        err = zjms_destination_new(text, &destination);
    else
        err = (is_queue ? zjms_destination_new_queue : zjms_destination_new_topic)(text, &destination);
    if (err != ZJMS_OK)
        return err;
    if (zjms_destination_is_queue(destination) == is_queue)
        json_object_set_new(arguments, argument, json_string(zjms_destination_text(destination)));
    else
        err = error_set(ZJMS_EDESTINATION, "%s is not a %s", text, is_queue ? "queue" : "topic");
    zjms_destination_destroy(&destination);
    return err;
}

static zjms_err_t check_new_name(console_t *console, const json_t *arguments)
{
    slice_t name = slice_of(row_text(arguments, "name"));
    zjms_err_t err = console_open_factory(console);
    if (err != ZJMS_OK || settings_policy(factory_settings(console->factory), name).literal_names)
        return err;
    return foreign_check(name);
}

static zjms_err_t change_if_ok(console_t *console, json_t *arguments, zjms_err_t err)
{
    if (err == ZJMS_OK && strstr(console->action, ".create"))
        err = check_new_name(console, arguments);
    if (err == ZJMS_OK)
        return change(console, arguments);
    json_decref(arguments);
    return err;
}

zjms_err_t change_queue(console_t *console)
{
    json_t *arguments = json_pack("{ss*}", "owner", console->owner);
    return change_if_ok(console, arguments, add_destination(arguments, "name", console->operands[0], true));
}

zjms_err_t set_queue_owner(console_t *console)
{
    console->owner = console->operands[1];
    return change_queue(console);
}

zjms_err_t move_messages(console_t *console)
{
    json_t *arguments = json_object();
    zjms_err_t err = add_destination(arguments, "from", console->operands[0], true);
    if (err == ZJMS_OK)
        err = add_destination(arguments, "to", console->operands[1], true);
    return change_if_ok(console, arguments, err);
}

zjms_err_t change_topic(console_t *console)
{
    json_t *arguments = json_object();
    return change_if_ok(console, arguments, add_destination(arguments, "name", console->operands[0], false));
}

zjms_err_t delete_by_name(console_t *console)
{
    return change(console, json_pack("{ss ss*}", "name", console->operands[0], "client_id", console->client_id));
}

zjms_err_t retire_peer(console_t *console)
{
    return change(console, json_pack("{ss}", "host", console->operands[0]));
}

zjms_err_t reidentify_host(console_t *console)
{
    return change(console, NULL);
}

zjms_err_t complete_branch(console_t *console)
{
    return change(console, json_pack("{ss}", "xid", console->operands[0]));
}
