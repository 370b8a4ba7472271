#include "dispatcher/access/rights.h"

#include "base/numbers.h"
#include "dispatcher/os/descriptors.h"
#include "message/codec.h"

/*
 * A temporary destination's name ends in a random number, so only those who were told it can send there. They need no
 * grant on it, but a user who can receive nothing has no request to answer.
 */
static bool allows_temporary(const login_t *login, right_t right, slice_t destination)
{
    uid128_t host, connection;
    const account_t *account = login->account;
    if (!name_parse_temporary(destination, &host, &connection) || name_has_wildcards(destination))
        return false;
    if (right == RIGHT_MANAGE && account_manages_system(account))
        return true;
    if (uid_equals(connection, login->connection) && !uid_is_none(connection))
        return right != RIGHT_MANAGE && account_has_grants(account);
    return right == RIGHT_SEND && zhashx_size(account->grants[RIGHT_RECEIVE]) > 0;
}

bool rights_allow(const login_t *login, right_t right, slice_t destination)
{
    if (login->stage != LOGIN_ACCEPTED)
        return false;
    return name_is_temporary(destination) ? allows_temporary(login, right, destination)
                                          : account_may(login->account, right, destination);
}

zjms_err_t rights_check(const login_t *login, right_t right, slice_t destination)
{
    static const char *const verbs[RIGHT_COUNT] = {"send to", "receive from", "manage"};
    const char *user = login->user.name;
    uid128_t host, connection;
    zjms_err_t err = name_check(destination, right != RIGHT_SEND);
    if (err != ZJMS_OK || rights_allow(login, right, destination))
        return err;
    if (!name_is_temporary(destination))
        return error_set(ZJMS_ESECURITY, "user %s may not %s %.*s; that takes a grant of %s%s", user, verbs[right],
                         SLICE_ARGS(destination), right_name(right),
                         name_has_wildcards(destination)     ? " that covers the whole wildcard"
                         : name_is_dead_letters(destination) ? " that starts with queue:DLQ."
                                                             : "");
    /* JMS gives this error to anyone. */
    if (right == RIGHT_RECEIVE && account_has_grants(login->account) &&
        name_parse_temporary(destination, &host, &connection))
        return error_set(ZJMS_EDESTINATION, "only the connection that made a temporary destination may read from it");
    return error_set(ZJMS_ESECURITY, "user %s may not %s this temporary destination", user, verbs[right]);
}

zjms_err_t rights_check_system(const login_t *login, const char *action)
{
    if (account_manages_system(login->account))
        return ZJMS_OK;
    return error_set(ZJMS_ESECURITY, "user %s may not use %s; that takes a grant of manage on " GRANT_SYSTEM,
                     login->account->name, action);
}

zjms_err_t rights_check_any(const login_t *login)
{
    if (account_has_grants(login->account))
        return ZJMS_OK;
    return error_set(ZJMS_ESECURITY, "user %s has no rights; \"zjms-admin user grant\" gives them",
                     login->account->name);
}

/* A responder sends to the reply-to with its own rights, so it must be a destination that the requester may use. */
static zjms_err_t check_reply_to(const login_t *login, slice_t reply_to)
{
    zjms_err_t err = name_check(reply_to, true);
    if (err != ZJMS_OK || rights_allow(login, RIGHT_SEND, reply_to) || rights_allow(login, RIGHT_RECEIVE, reply_to))
        return err;
    return error_set(ZJMS_ESECURITY,
                     "user %s may not name %.*s as JMSReplyTo; that takes a grant of send or receive on it",
                     login->account->name, SLICE_ARGS(reply_to));
}

static zjms_err_t check_messages(const login_t *login, const batch_t *batch)
{
    uint64_t most_size = limits_message_size(login);
    bool is_dead_letter = name_is_dead_letters(batch->envelope.destination);
    slice_t allowed_reply_to = {0};
    scan_t scan = scan_of(batch->messages);
    encoded_message_t message;
    uint32_t count = 0;
    for (; scan_more(&scan) && encoded_message_scan(&scan, &message); count++) {
        size_t other_size = message.whole.size - message.body.size;
        if (message.body.size > most_size + CODEC_MAX_HEAD_SIZE ||
            other_size > ENCODED_MESSAGE_MAX_PROPERTIES_SIZE + 4 * KIB)
            return error_set(ZJMS_ETOOLARGE, "the message has %zu bytes; the limit for user %s is %" PRIu64,
                             message.whole.size, login->account->name, most_size);
        if (encoded_message_follows_gap(&message))
            return error_set(ZJMS_EPROTOCOL, "only a dispatcher may mark a message as following a gap");
        /* A requeue would take such a message to that subscription. */
        if (is_dead_letter && encoded_message_property(&message, slice_of("JMS_zjms_subscription_id")).data)
            return error_set(ZJMS_ESECURITY, "a message for a dead-letter queue may not have JMS_zjms_subscription_id");
        slice_t reply_to =
            message.headers.data ? encoded_message_header(&message, HEADER_REPLY_TO).bytes : (slice_t){0};
        if (!reply_to.data || slice_equals(reply_to, allowed_reply_to))
            continue;
        zjms_err_t err = check_reply_to(login, reply_to);
        if (err != ZJMS_OK)
            return err;
        allowed_reply_to = reply_to;
    }
    if (scan.failed || count != batch->count)
        return error_set(ZJMS_EPROTOCOL, "the batch's messages are malformed, or do not match its count");
    return ZJMS_OK;
}

zjms_err_t rights_check_batch(login_t *login, const batch_t *batch)
{
    zjms_err_t err = rights_check(login, RIGHT_SEND, batch->envelope.destination);
    if (err == ZJMS_OK && !uid_equals(batch->envelope.origin, login->connection))
        return error_set(ZJMS_ESECURITY, "the messages' ids are those of another connection");
    if (err == ZJMS_OK)
        err = check_messages(login, batch);
    return err != ZJMS_OK ? err : limits_count_queue(login, batch->envelope.destination);
}

zjms_err_t rights_check_client_id(const login_t *login, slice_t client_id)
{
    zjms_err_t err = rights_check_any(login);
    if (err == ZJMS_OK)
        err = descriptors_check_for_user();
    return err != ZJMS_OK ? err : engine_check_client_id(login_engine(login), login->client, client_id);
}
