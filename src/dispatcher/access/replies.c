/*
 * Reads the replies to a user on their way out. A request that is followed to its reply is handled under a number of
 * ours, so that the reply to another request with the same number cannot be taken for its own, and let a listing out
 * unfiltered.
 */
#include "dispatcher/access/state.h"

#include "base/pack.h"
#include "dispatcher/access/rejects.h"

enum { MOST_FOLLOWED = 64, WORTH_WATCHING = 1024 };

typedef struct {
    list_t link; /* first, for login_destroy */
    uint64_t number;
    uint64_t clients_number;
    row_filter_fn *filter;
    const char *act;
} followed_t;

zjms_err_t replies_expect(login_t *login, command_t *command, row_filter_fn *filter, const char *act)
{
    if (command->request == 0)
        return error_set(ZJMS_EPROTOCOL, "that command needs a request number");
    if (login->followed_count >= MOST_FOLLOWED)
        return error_set(ZJMS_ERESOURCE, "the connection has %d unanswered browses and admin requests", MOST_FOLLOWED);
    limits_measure(login);
    zjms_err_t err = limits_check_count(login, login->account->followed_count, "unanswered browses and admin requests");
    if (err != ZJMS_OK)
        return err;
    followed_t *request = NEW(followed_t);
    *request =
        (followed_t){{0}, REPLIES_FIRST_OWN_NUMBER + login->access->last_followed++, command->request, filter, act};
    list_append(&login->followed, &request->link);
    login->followed_count++;
    command->request = request->number;
    return ZJMS_OK;
}

bool replies_await(const login_t *login, const char *act)
{
    LIST_EACH (followed_t, request, &login->followed, link)
        if (text_equals(request->act, act))
            return true;
    return false;
}

static void pack_allowed_rows(const login_t *login, row_filter_fn *filter, scan_t *rows, buffer_t *out)
{
    buffer_t kept = {0};
    uint32_t kept_count = 0;
    for (uint32_t count = scan_array(rows); count > 0; count--) {
        slice_t row = scan_skip(rows, 1);
        if (rows->failed || !filter(login, row))
            continue;
        buffer_append(&kept, row.data, row.size);
        kept_count++;
    }
    pack_array(out, kept_count);
    buffer_append(out, kept.data, kept.size);
    out->failed |= kept.failed;
    buffer_free(&kept);
}

static void pack_followed_reply(login_t *login, command_t *reply, buffer_t *out)
{
    LIST_EACH (followed_t, request, &login->followed, link) {
        if (request->number != reply->request)
            continue;
        zjms_err_t err = (zjms_err_t)scan_uint_up_to(&reply->fields, INT32_MAX);
        if (err == ZJMS_OK && !request->filter) {
            uint32_t count = 0;
            for (scan_t results = reply->fields; scan_more(&results); count++)
                scan_skip(&results, 1);
            reply_pack(out, request->clients_number, count);
            buffer_append(out, reply->fields.at, scan_rest(&reply->fields).size);
        } else if (err == ZJMS_OK) {
            reply_pack(out, request->clients_number, 1);
            pack_allowed_rows(login, request->filter, &reply->fields, out);
        } else {
            char *detail = text_copy(scan_str(&reply->fields));
            reply_pack_error(out, request->clients_number, err, detail ? detail : "");
            if (request->act && detail)
                audit_log(&login->access->audit, AUDIT_ACT, "%s of user %s at %s failed: %s", request->act,
                          login->user.name, login->address, detail);
            free(detail);
        }
        list_remove(&request->link);
        login->followed_count--;
        free(request);
    }
}

/* The engine refuses some things itself, such as another user's subscription. */
static void log_if_refusal(const login_t *login, scan_t fields)
{
    if (scan_uint(&fields) != ZJMS_ESECURITY)
        return;
    slice_t detail = scan_str(&fields);
    audit_log(&login->access->audit, AUDIT_REFUSAL, "refused user %s at %s: %.*s", login->user.name, login->address,
              SLICE_ARGS(detail));
}

void replies_review(void *user, buffer_t *commands)
{
    login_t *login = user;
    if (!login->account)
        return;
    buffer_t changed = {0};
    const char *copied_to = commands->data;
    command_t command;
    for (scan_t frame = scan_of(buffer_slice(commands)); scan_more(&frame);) {
        const char *start = (const char *)frame.at;
        if (!command_scan(&frame, &command))
            break;
        if (command.verb == VERB_DELIVER && login->deliveries)
            rejects_note_delivery(login, command.fields);
        if (command.verb != VERB_REPLY && command.verb != VERB_REFUSED)
            continue;
        if (command.request != 0 && login->pending_requests > 0 && login->stage == LOGIN_ACCEPTED) {
            login->pending_requests--;
            login->account->pending_requests--;
        }
        if (command.request < REPLIES_FIRST_OWN_NUMBER) {
            log_if_refusal(login, command.fields);
            continue;
        }
        buffer_append(&changed, copied_to, (size_t)(start - copied_to));
        pack_followed_reply(login, &command, &changed);
        copied_to = (const char *)frame.at;
    }
    if (copied_to != commands->data) {
        buffer_append(&changed, copied_to, commands->size - (size_t)(copied_to - commands->data));
        buffer_free(commands);
        *commands = changed;
    }
    if (login->stage != LOGIN_ACCEPTED)
        return;
    limits_measure(login);
    peer_limit_queue(login->peer, limits_share(login));
    if (commands->size >= WORTH_WATCHING)
        limits_watch_memory(login->access);
}
