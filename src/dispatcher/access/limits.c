/* What one user may hold on this host, over all its links. */
#include "dispatcher/access/state.h"

#include "base/numbers.h"
#include "dispatcher/net/port.h"
#include "wire/fragment.h"

enum {
    /* Asynchronous sends are pending requests too, and credit allows this many of the smallest. */
    MOST_PENDING_REQUESTS = 1 << 18,
    MEMORY_CHECK_MS = 100,
    /* A user may pass its memory limit by this factor, as long as its links make progress. */
    MEMORY_OVERDRAFT = 2,
    STALLED_MS = 2000,
    LEAST_SHARE = 16 * 1024,
};

uint64_t limits_message_size(const login_t *login)
{
    const settings_t *settings = login_settings(login);
    return settings->user_max_message_size > 0 ? MIN(settings->user_max_message_size, settings->max_message_size)
                                               : settings->max_message_size;
}

void limits_measure(login_t *login)
{
    client_usage_t *total = &login->account->usage;
    client_usage_t now = login->stage == LOGIN_ACCEPTED ? engine_client_usage(login->client) : (client_usage_t){0};
    total->consumers += now.consumers - login->usage.consumers;
    total->transactions += now.transactions - login->usage.transactions;
    unsigned followed = login->stage == LOGIN_ACCEPTED ? login->followed_count : 0;
    login->account->followed_count += (uint64_t)followed - login->counted_followed;
    login->counted_followed = followed;
    login->usage = now;
}

zjms_err_t limits_check_count(const login_t *login, uint64_t count, const char *what)
{
    return user_check_count(&login->user, count, what);
}

static void forget_deleted_queues(const login_t *login)
{
    account_t *account = login->account;
    if (login->access->now_ms < account->queues_checked_ms + MEMORY_CHECK_MS)
        return;
    account->queues_checked_ms = login->access->now_ms;
    zlistx_t *names = must_have(zhashx_keys(account->queues_made));
    for (const char *name = zlistx_first(names); name; name = zlistx_next(names))
        if (!engine_has_queue(login_engine(login), slice_of(name)))
            zhashx_delete(account->queues_made, name);
    zlistx_destroy(&names);
}

zjms_err_t limits_count_queue(login_t *login, slice_t queue)
{
    zhashx_t *made = login->account->queues_made;
    if (!name_is_queue(queue) || engine_has_queue(login_engine(login), queue))
        return ZJMS_OK;
    if (zhashx_size(made) >= login_settings(login)->user_max_objects)
        forget_deleted_queues(login);
    zjms_err_t err = limits_check_count(login, zhashx_size(made), "queues that it made");
    char *name = err == ZJMS_OK ? text_copy(queue) : NULL;
    if (name)
        zhashx_update(made, name, login->account);
    free(name);
    return err;
}

/* Refusing one command could break a transaction or the order of sends, so past these limits the link ends. */
bool limits_count_command(login_t *login, const command_t *command)
{
    account_t *account = login->account;
    const settings_t *settings = login_settings(login);
    login->user.max_objects = settings->user_max_objects; /* it may have been reloaded */
    limits_measure(login);
    bool has_opened_transaction = login->usage.transactions > login->checked_transactions;
    login->checked_transactions = login->usage.transactions;
    if (peer_is_deferring(login->peer))
        limits_watch_memory(login->access);
    login->pending_requests += command->request != 0;
    account->pending_requests += command->request != 0;
    /* A link that has less than its share is not the cause. */
    if (account->pending_requests > MOST_PENDING_REQUESTS &&
        login->pending_requests > MOST_PENDING_REQUESTS / account->login_count)
        login_cut_off(login, "its user has too many unanswered requests");
    else if (account->usage.transactions > settings->user_max_objects && has_opened_transaction)
        login_cut_off(login, "its user has more open transactions than user_max_objects");
    return login->stage == LOGIN_ACCEPTED;
}

void limits_take_fragment(login_t *login, command_t *command)
{
    uint64_t size;
    slice_t bytes;
    buffer_t *fragments = &login->fragments;
    if (!fragment_scan(&command->fields, &size, &bytes) || login->is_in_whole_frame ||
        (fragments->size > 0 && size != login->frame_size) || bytes.size > size - fragments->size) {
        login_cut_off(login, "it sent a malformed fragment");
        return;
    }
    if (size > limits_message_size(login) + PORT_FRAME_ALLOWANCE) {
        login_cut_off(login, "it began to send a message that is larger than the limit");
        return;
    }
    login->frame_size = size;
    buffer_append(fragments, bytes.data, bytes.size);
    limits_watch_memory(login->access);
    if (fragments->failed) {
        login_cut_off(login, "there is no memory for its message");
    } else if (fragments->size == size) {
        buffer_t frame = *fragments;
        *fragments = (buffer_t){0};
        login->is_in_whole_frame = true;
        peer_handle_frame(login->peer, buffer_slice(&frame));
        login->is_in_whole_frame = false;
        buffer_free(&frame);
    }
}

void limits_watch_memory(access_t *access)
{
    access->memory_check_ms = MIN(access->memory_check_ms, access->now_ms + MEMORY_CHECK_MS);
}

static uint64_t memory_of(const login_t *login)
{
    return login->fragments.size + login->digests_size + peer_unsent_size(login->peer) +
           peer_deferred_size(login->peer);
}

/* The link that holds the most, among those that have made no progress since `since_ms`. */
static login_t *find_largest(const account_t *account, int64_t since_ms)
{
    login_t *largest = NULL;
    uint64_t most = LEAST_SHARE;
    LIST_EACH (login_t, login, &account->logins, link) {
        uint64_t size = login->progress_ms <= since_ms ? memory_of(login) : 0;
        if (size > most) {
            largest = login;
            most = size;
        }
    }
    return largest;
}

/* Returns whether the account is still over its limit. */
static bool check_account(access_t *access, account_t *account)
{
    const settings_t *settings = *access->config.settings;
    uint64_t limit = MAX(settings->user_max_memory, 1), total = 0;
    LIST_EACH (login_t, login, &account->logins, link) {
        uint64_t size = memory_of(login), progress = login->fragments.size + peer_written_size(login->peer);
        if (progress != login->progress || size == 0)
            login->progress_ms = access->now_ms;
        login->progress = progress;
        total += size;
    }
    while (total > limit) {
        login_t *login = find_largest(account, access->now_ms - STALLED_MS);
        /* One message of the largest size must always get through. */
        if (!login && total > MEMORY_OVERDRAFT * limit && total > settings->max_message_size + PORT_FRAME_ALLOWANCE)
            login = find_largest(account, NEVER);
        if (!login)
            return true;
        total = less_or_zero(total, memory_of(login));
        login_cut_off(login,
                      "its unread data, unfinished messages and waiting commands took its user past user_max_memory");
    }
    return false;
}

void limits_check_memory(access_t *access)
{
    access->memory_check_ms = NEVER;
    for (account_t *account = zhashx_first(access->accounts.by_name); account;
         account = zhashx_next(access->accounts.by_name))
        if (check_account(access, account))
            limits_watch_memory(access);
}

size_t limits_share(const login_t *login)
{
    uint64_t share = login_settings(login)->user_max_memory / 2 / login->account->login_count;
    return (size_t)MIN(MAX(share, (uint64_t)LEAST_SHARE), SIZE_MAX);
}
