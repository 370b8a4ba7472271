/* The dispatcher explains queues and stored subscriptions; live subscribers are explained here, from the registry. */
#include "admin/commands.h"
#include "admin/live.h"
#include "admin/text.h"
#include "base/name.h"
#include "client/util/factory.h"
#include "registry/subscription.h"

typedef struct {
    const char *topic;
    bool is_stored;
} search_t;

static zjms_err_t note_subscription(void *user, const record_t *record)
{
    search_t *search = user;
    subscription_record_t subscription;
    if (subscription_record_parse(record, &subscription) && name_matches(subscription.topic, slice_of(search->topic)))
        search->is_stored = true;
    return ZJMS_OK;
}

static void add_answer(json_t *rows, const char *topic, const char *state, slice_t reason)
{
    json_array_append_new(
        rows, json_pack("{ss sn ss so}", "destination", topic, "id", "state", state, "reason", json_of_text(reason)));
}

static void describe_subscriber(buffer_t *out, const json_t *subscriber)
{
    buffer_printf(out, "process %.0f", row_number(subscriber, "pid"));
    if (*row_text(subscriber, "host"))
        buffer_printf(out, " on %s", row_text(subscriber, "host"));
    double relayed = row_number(subscriber, "relayed");
    if (relayed > 0)
        buffer_printf(out, " relays messages to %.0f network subscriber%s", relayed, relayed > 1 ? "s" : "");
    else
        buffer_printf(out, " gets messages straight from their publishers");
    if (*row_text(subscriber, "selector"))
        buffer_printf(out, " if they match \"%s\"", row_text(subscriber, "selector"));
    if (!json_is_number(json_object_get(subscriber, "received")))
        return;
    buffer_printf(out, "; it has received %.0f, and %.0f more wait in its buffer", row_number(subscriber, "received"),
                  row_number(subscriber, "waiting"));
    if (row_number(subscriber, "missed") > 0)
        buffer_printf(out, "; it missed %.0f by being too slow", row_number(subscriber, "missed"));
    if (row_number(subscriber, "unknown_gaps") > 0)
        buffer_printf(out, "; publishers that died left %.0f gaps of unknown size",
                      row_number(subscriber, "unknown_gaps"));
}

static zjms_err_t add_live_answers(admin_t *admin, const char *topic, json_t *rows)
{
    json_t *subscribers;
    const json_t *subscriber;
    zjms_err_t err = live_subscribers(admin, &subscribers);
    ROWS_EACH (subscriber, subscribers) {
        buffer_t pattern = {0};
        buffer_t reason = {0};
        buffer_printf(&pattern, NAME_TOPIC "%s", row_text(subscriber, "topic"));
        describe_subscriber(&reason, subscriber);
        if (pattern.failed || reason.failed)
            err = error_no_memory();
        else if (name_matches(buffer_slice(&pattern), slice_of(topic)))
            add_answer(rows, pattern.data, "live", buffer_slice(&reason));
        buffer_free(&pattern);
        buffer_free(&reason);
    }
    json_decref(subscribers);
    return err;
}

static zjms_err_t ask_dispatcher(admin_t *admin, const char *destination, json_t *rows)
{
    json_t *answers;
    json_t *arguments = json_pack("{ss ss*}", "destination", destination, "id", admin->operands[1]);
    zjms_err_t err = admin_ask(admin, "why", arguments, &answers);
    if (err == ZJMS_ENOTFOUND && !admin->operands[1] && name_is_queue(slice_of(destination)))
        err = error_set(err, "there is no %s; \"queue list\" shows the queues, and \"names\" the bound names",
                        destination);
    json_array_extend(rows, answers);
    json_decref(answers);
    return err;
}

/* Over the network, the settings here are not the dispatcher's, and the user's rights may hide some subscribers. */
static const char *describe_no_subscriber(const admin_t *admin, const char *topic)
{
    if (admin_is_network(admin))
        return "this user can see no subscriber; with none, what is published is not kept, except as a last value";
    if (settings_policy(factory_settings(admin->factory), slice_of(topic)).last_value_key[0] != '\0')
        return "nobody subscribes, so only the last value of each key is kept";
    return "nobody subscribes, so what is published is not kept; a durable subscription would keep it";
}

static zjms_err_t explain_topic(admin_t *admin, const char *topic, json_t *rows)
{
    search_t search = {.topic = topic};
    zjms_err_t err = add_live_answers(admin, topic, rows);
    if (err == ZJMS_OK)
        err = admin_each(admin, REGISTRY_SUBSCRIPTIONS, note_subscription, &search);
    /* Only the dispatcher can tell a user who lacks the right from one whose topic has no subscription. */
    if (err == ZJMS_OK && (search.is_stored || admin_is_network(admin))) {
        err = ask_dispatcher(admin, topic, rows);
        if (err == ZJMS_ENOTFOUND && !search.is_stored)
            err = ZJMS_OK;
    }
    if (err == ZJMS_OK && json_array_size(rows) == 0)
        add_answer(rows, topic, "no_subscriber", slice_of(describe_no_subscriber(admin, topic)));
    return err;
}

static zjms_err_t print_answers(const json_t *rows)
{
    buffer_t out = {0};
    const json_t *row;
    ROWS_EACH (row, rows) {
        text_append(&out, slice_of(row_text(row, "destination")), 0);
        if (*row_text(row, "id")) {
            buffer_printf(&out, ", message ");
            text_append(&out, slice_of(row_text(row, "id")), 0);
        }
        buffer_printf(&out, ": ");
        text_append(&out, slice_of(row_text(row, "reason")), 0);
        buffer_printf(&out, "\n");
    }
    return text_print(&out);
}

zjms_err_t explain_why(admin_t *admin)
{
    zjms_destination_t *destination = NULL;
    zjms_err_t err = admin_resolve(admin, admin->operands[0], &destination);
    if (err != ZJMS_OK)
        return err;
    json_t *rows = json_array();
    const char *text = zjms_destination_text(destination);
    err = (zjms_destination_is_topic(destination) ? explain_topic : ask_dispatcher)(admin, text, rows);
    if (err == ZJMS_OK)
        err = admin->json ? admin_print(admin, json_incref(rows), NULL) : print_answers(rows);
    json_decref(rows);
    zjms_destination_destroy(&destination);
    return err;
}
