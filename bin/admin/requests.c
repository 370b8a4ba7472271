/* The commands that are one request to the dispatcher, or one listing. */
#include <stdio.h>

#include "admin/commands.h"
#include "admin/live.h"
#include "admin/table.h"
#include "admin/text.h"
#include "base/config/foreign.h"
#include "base/name.h"
#include "client/util/factory.h"
#include "registry/standby.h"

zjms_err_t show_status(admin_t *admin)
{
    json_t *rows;
    json_t *peers = NULL, *differences = NULL;
    zjms_err_t err = admin_ask(admin, "status", NULL, &rows);
    if (err == ZJMS_OK && factory_settings(admin->factory)->listen)
        err = admin_ask(admin, "peer.list", NULL, &peers);
    if (err == ZJMS_OK && row_number(json_array_get(rows, 0), "settings_that_differ") > 0)
        err = admin_ask(admin, "config.diff", NULL, &differences);
    if (err != ZJMS_OK) {
        json_decref(peers);
        json_decref(rows);
        return err;
    }
    json_t *status = json_array_get(rows, 0);
    if (admin->json) {
        json_object_set_new(status, "peers", peers ? peers : json_array());
        json_object_set_new(status, "setting_differences", differences ? differences : json_array());
        return admin_print(admin, rows, NULL);
    }
    buffer_t out = {0};
    table_write_record(&out, status);
    if (json_array_size(peers) > 0) {
        buffer_append(&out, "\n", 1);
        table_write(&out, peers, &(table_style_t){.wide = true});
    }
    if (json_array_size(differences) > 0) {
        buffer_printf(&out, "\nThese destination settings differ between hosts. A queue follows those of its owner.\n");
        table_write(&out, differences, &(table_style_t){.wide = true});
    }
    json_decref(rows);
    json_decref(peers);
    json_decref(differences);
    return text_print(&out);
}

static zjms_err_t list_by(admin_t *admin, const char *column, const char *if_none)
{
    json_t *rows;
    zjms_err_t err = admin_ask(admin, admin->action, NULL, &rows);
    if (err != ZJMS_OK)
        return err;
    rows_sort(rows, column, false);
    return admin_print(admin, rows, if_none);
}

zjms_err_t list_queues(admin_t *admin)
{
    return list_by(admin, "name", "there are no queues");
}

zjms_err_t list_subscriptions(admin_t *admin)
{
    return list_by(admin, "name", "there are no stored subscriptions");
}

zjms_err_t list_peers(admin_t *admin)
{
    admin->wide = true; /* show the reachable column even when every peer is reachable */
    bool is_standby = admin_open_home(admin) == ZJMS_OK && home_has_standby(admin->home);
    return list_by(admin, "host",
                   is_standby ? "a standby has no links; ask the active dispatcher" : "this host has no peers");
}

zjms_err_t list_branches(admin_t *admin)
{
    return list_by(admin, "xid", "there are no XA transactions");
}

zjms_err_t list_consumers(admin_t *admin)
{
    json_t *rows;
    zjms_err_t err = admin_ask(admin, admin->action, json_pack("{ss*}", "name", admin->operands[0]), &rows);
    if (err != ZJMS_OK)
        return err;
    rows_sort(rows, "destination", false);
    return admin_print(admin, rows, "there are no consumers; \"topic subscribers\" lists those of live topics");
}

zjms_err_t list_topics(admin_t *admin)
{
    json_t *rows;
    zjms_err_t err = live_topics(admin, &rows);
    return err == ZJMS_OK ? admin_print(admin, rows, "no topic is declared or subscribed to") : err;
}

zjms_err_t list_subscribers(admin_t *admin)
{
    json_t *rows;
    zjms_err_t err = live_subscribers(admin, &rows);
    return err == ZJMS_OK ? admin_print(admin, rows, "there are no live subscribers") : err;
}

/*
 * A dispatcher of release 1.0 would ignore the options that narrow an action, and take every message. It has no port
 * for network clients, who may lack the right to ask for the status.
 */
static zjms_err_t check_dispatcher_can_choose(admin_t *admin)
{
    zjms_err_t err = admin_open_factory(admin);
    if (err != ZJMS_OK || admin_is_network(admin))
        return err;
    json_t *rows;
    err = admin_ask(admin, "status", NULL, &rows);
    if (err == ZJMS_OK && slice_starts_with(slice_of(row_text(json_array_get(rows, 0), "version")), "1.0."))
        err = error_set(ZJMS_EUNSUPPORTED, "the running dispatcher is too old for these options; restart it");
    json_decref(rows);
    return err;
}

static zjms_err_t add_choice(admin_t *admin, json_t *arguments)
{
    if (admin->selector)
        json_object_set_new(arguments, "selector", json_string(admin->selector));
    if (admin->count > 0)
        json_object_set_new(arguments, "count", json_sprintf("%lld", (long long)admin->count));
    if (admin->dry_run)
        json_object_set_new(arguments, "dry_run", json_string("true"));
    if (admin->include_expired)
        json_object_set_new(arguments, "include_expired", json_string("true"));
    return admin->selector || admin->count > 0 || admin->dry_run ? check_dispatcher_can_choose(admin) : ZJMS_OK;
}

/* Most changes answer nothing; those that touch messages say how many. */
static zjms_err_t change(admin_t *admin, json_t *arguments)
{
    json_t *rows;
    zjms_err_t err = add_choice(admin, arguments);
    if (err == ZJMS_OK)
        err = admin_ask(admin, admin->action, json_incref(arguments), &rows);
    json_decref(arguments);
    if (err != ZJMS_OK)
        return err;
    const json_t *count = json_object_get(json_array_get(rows, 0), "count");
    if (admin->json || !count)
        return admin_print(admin, rows, NULL);
    const char *done = strstr(admin->action, ".purge") ? "purged" : "moved";
    json_int_t messages = json_integer_value(count);
    printf("%" JSON_INTEGER_FORMAT " message%s %s%s\n", messages, messages == 1 ? "" : "s",
           admin->dry_run ? "would be " : "", done);
    json_int_t expired = json_integer_value(json_object_get(json_array_get(rows, 0), "expired"));
    if (expired > 0)
        printf("%" JSON_INTEGER_FORMAT
               " expired message%s %sleft in the dead-letter queue; --include-expired moves such messages too\n",
               expired, expired == 1 ? "" : "s", admin->dry_run ? "would be " : "");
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

static zjms_err_t check_new_name(admin_t *admin, const json_t *arguments)
{
    slice_t name = slice_of(row_text(arguments, "name"));
    zjms_err_t err = admin_open_factory(admin);
    if (err != ZJMS_OK || settings_policy(factory_settings(admin->factory), name).literal_names)
        return err;
    return foreign_check(name);
}

static zjms_err_t change_if_ok(admin_t *admin, json_t *arguments, zjms_err_t err)
{
    if (err == ZJMS_OK && strstr(admin->action, ".create"))
        err = check_new_name(admin, arguments);
    if (err == ZJMS_OK)
        return change(admin, arguments);
    json_decref(arguments);
    return err;
}

zjms_err_t change_queue(admin_t *admin)
{
    json_t *arguments = json_pack("{ss*}", "owner", admin->owner);
    return change_if_ok(admin, arguments, add_destination(arguments, "name", admin->operands[0], true));
}

zjms_err_t set_queue_owner(admin_t *admin)
{
    admin->owner = admin->operands[1];
    return change_queue(admin);
}

zjms_err_t move_messages(admin_t *admin)
{
    json_t *arguments = json_object();
    zjms_err_t err = add_destination(arguments, "from", admin->operands[0], true);
    if (err == ZJMS_OK)
        err = add_destination(arguments, "to", admin->operands[1], true);
    return change_if_ok(admin, arguments, err);
}

static zjms_err_t ask_about_values(admin_t *admin, json_t **rows_p)
{
    return admin_ask(admin, admin->action, json_pack("{ss ss*}", "name", admin->operands[0], "key", admin->operands[1]),
                     rows_p);
}

zjms_err_t list_values(admin_t *admin)
{
    json_t *rows;
    zjms_err_t err = ask_about_values(admin, &rows);
    if (err != ZJMS_OK)
        return err;
    rows_sort(rows, "key", false);
    return admin_print(admin, rows, "there are no such last values");
}

zjms_err_t clear_values(admin_t *admin)
{
    json_t *rows;
    zjms_err_t err = ask_about_values(admin, &rows);
    if (err != ZJMS_OK)
        return err;
    if (admin->json)
        return admin_print(admin, rows, NULL);
    json_int_t count = json_integer_value(json_object_get(json_array_get(rows, 0), "count"));
    printf("%" JSON_INTEGER_FORMAT " value%s cleared\n", count, count == 1 ? "" : "s");
    json_decref(rows);
    return ZJMS_OK;
}

zjms_err_t change_topic(admin_t *admin)
{
    json_t *arguments = json_object();
    return change_if_ok(admin, arguments, add_destination(arguments, "name", admin->operands[0], false));
}

zjms_err_t change_by_name(admin_t *admin)
{
    return change(admin, json_pack("{ss ss*}", "name", admin->operands[0], "client_id", admin->client_id));
}

zjms_err_t retire_peer(admin_t *admin)
{
    return change(admin, json_pack("{ss}", "host", admin->operands[0]));
}

zjms_err_t reidentify_host(admin_t *admin)
{
    return change(admin, NULL);
}

zjms_err_t complete_branch(admin_t *admin)
{
    return change(admin, json_pack("{ss}", "xid", admin->operands[0]));
}
