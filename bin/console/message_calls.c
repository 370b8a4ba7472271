/* Browsing, sending and watching messages, through the public API. */
#include "console/call.h"

#include "base/numbers.h"
#include "common/draft.h"
#include "console/listing.h"
#include "console/message_row.h"

/* A browser starts at the head of the queue, so a far page costs all the messages before it. */
enum { DEFAULT_LIMIT = 25, MAX_LIMIT = 200, MAX_OFFSET = 100000 };

static zjms_err_t find_destination(const call_t *call, zjms_destination_t **destination_p)
{
    const char *name;
    *destination_p = NULL;
    zjms_err_t err = call_require(call, "destination", &name);
    return err != ZJMS_OK ? err
                          : zjms_directory_lookup_destination(call->account->admin.directory, name, destination_p);
}

static zjms_err_t read_which(const call_t *call, zjms_browse_t *which)
{
    static const struct {
        const char *name;
        zjms_browse_t which;
    } choices[] = {{"", ZJMS_BROWSE_ALL},
                   {"all", ZJMS_BROWSE_ALL},
                   {"waiting", ZJMS_BROWSE_WAITING},
                   {"delayed", ZJMS_BROWSE_DELAYED},
                   {"outgoing", ZJMS_BROWSE_OUTGOING}};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        *which = choices[i].which;
        if (strcmp(row_text(call->arguments, "which"), choices[i].name) == 0)
            return ZJMS_OK;
    }
    return error_set(ZJMS_EINVAL, "which is all, waiting, delayed or outgoing");
}

static zjms_err_t open_browser(const call_t *call, zjms_session_t *session, zjms_browser_t **browser_p)
{
    const char *subscription = call_argument(call, "subscription");
    const char *selector = call_argument(call, "selector");
    zjms_destination_t *queue = NULL;
    zjms_browse_t which;
    zjms_err_t err = read_which(call, &which);
    if (err == ZJMS_OK && subscription)
        return zjms_browser_new_subscription(session, subscription, call_argument(call, "client_id"), selector, which,
                                             browser_p);
    if (err == ZJMS_OK)
        err = find_destination(call, &queue);
    if (err == ZJMS_OK)
        err = zjms_browser_new_with(session, queue, selector, which, browser_p);
    zjms_destination_destroy(&queue);
    return err;
}

static zjms_err_t write_page(call_t *call, zjms_browser_t *browser, int64_t offset, int64_t limit)
{
    bool is_whole = strcmp(row_text(call->arguments, "whole"), "true") == 0;
    bool has_more = false;
    zjms_err_t err = ZJMS_OK;
    buffer_printf(&call->reply, "{\"rows\":[");
    for (int64_t index = 0; err == ZJMS_OK && !has_more; index++) {
        zjms_message_t *message;
        if ((err = zjms_browser_next(browser, &message)) != ZJMS_OK)
            break;
        has_more = index == offset + limit || call->reply.size >= MESSAGE_ROWS_SIZE;
        if (index >= offset && !has_more) {
            buffer_printf(&call->reply, index > offset ? "," : "");
            err = message_row_write(message, is_whole, &call->reply);
        }
        zjms_message_destroy(&message);
    }
    buffer_printf(&call->reply, "],\"more\":%s}", has_more ? "true" : "false");
    return err == ZJMS_EEOF ? ZJMS_OK : err;
}

zjms_err_t browse_messages(call_t *call)
{
    int64_t offset = 0;
    int64_t limit = DEFAULT_LIMIT;
    zjms_session_t *session = NULL;
    zjms_browser_t *browser = NULL;
    zjms_err_t err = argument_number(call->arguments, "offset", 0, MAX_OFFSET, &offset);
    if (err == ZJMS_OK)
        err = argument_number(call->arguments, "limit", 1, MAX_LIMIT, &limit);
    if (err == ZJMS_OK)
        err = zjms_session_new(call->account->admin.connection, ZJMS_AUTO_ACKNOWLEDGE, &session);
    if (err == ZJMS_OK)
        err = open_browser(call, session, &browser);
    if (err == ZJMS_OK)
        err = write_page(call, browser, offset, limit);
    failure_t failure;
    error_save(&failure, err);
    zjms_browser_destroy(&browser);
    zjms_session_destroy(&session);
    return error_restore(&failure);
}

static zjms_err_t send_draft(zjms_session_t *session, const zjms_destination_t *destination, const draft_t *draft)
{
    zjms_producer_t *producer = NULL;
    zjms_err_t err = delivery_check(draft->delivery);
    if (err == ZJMS_OK)
        err = zjms_producer_new(session, destination, &producer);
    if (err == ZJMS_OK)
        err = delivery_apply(draft->delivery, producer);
    if (err == ZJMS_OK)
        err = zjms_producer_send(producer, draft->message);
    if (err == ZJMS_OK)
        err = zjms_session_flush(session, NULL);
    zjms_producer_destroy(&producer);
    return err;
}

zjms_err_t send_message(call_t *call)
{
    const admin_t *admin = &call->account->admin;
    zjms_destination_t *destination;
    zjms_session_t *session = NULL;
    draft_t draft = {0};
    const char *id = NULL;
    zjms_err_t err = find_destination(call, &destination);
    if (err == ZJMS_OK)
        err = draft_from_json(buffer_slice(&call->body), admin->directory, &draft);
    if (err == ZJMS_OK)
        err = zjms_session_new(admin->connection, ZJMS_AUTO_ACKNOWLEDGE, &session);
    if (err == ZJMS_OK)
        err = send_draft(session, destination, &draft);
    if (err == ZJMS_OK)
        err = zjms_message_get_id(draft.message, &id);
    failure_t failure;
    error_save(&failure, call_reply(call, err, json_pack("{ss?}", "id", id)));
    zjms_session_destroy(&session);
    zjms_message_destroy(&draft.message);
    zjms_destination_destroy(&destination);
    account_note_change(call->account);
    return error_restore(&failure);
}

zjms_err_t start_watch(call_t *call)
{
    zjms_destination_t *topic;
    uid_text_t id = {""};
    zjms_err_t err = find_destination(call, &topic);
    if (err == ZJMS_OK)
        err = watches_start(&call->console->watches, call->account, topic, call_argument(call, "selector"), &id);
    zjms_destination_destroy(&topic);
    return call_reply(call, err, json_pack("{ss}", "id", id.text));
}

zjms_err_t read_watch(call_t *call)
{
    return watches_read(&call->console->watches, call->account, call->tail, &call->reply);
}

zjms_err_t stop_watch(call_t *call)
{
    return call_reply(call, watches_stop(&call->console->watches, call->account, call->tail), json_object());
}
