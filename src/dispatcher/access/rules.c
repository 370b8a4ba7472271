#include "dispatcher/access/rules.h"

#include "base/numbers.h"
#include "dispatcher/access/admin_rules.h"
#include "dispatcher/access/rejects.h"
#include "dispatcher/access/rights.h"

#define error_malformed() error_set(ZJMS_EPROTOCOL, "the command's fields are malformed")

/* A rule reads a copy of the command's fields. It must refuse what it cannot read. */
typedef zjms_err_t rule_fn(login_t *login, scan_t *fields);

/* The command acts only on the connection's own consumers, deliveries and transactions. */
static zjms_err_t own_state(login_t *login __attribute__((unused)), scan_t *fields __attribute__((unused)))
{
    return ZJMS_OK;
}

static zjms_err_t any_grant(login_t *login, scan_t *fields __attribute__((unused)))
{
    return rights_check_any(login);
}

static zjms_err_t local_only(login_t *login, scan_t *fields __attribute__((unused)))
{
    return peer_is_network(login->peer) ? error_set(ZJMS_EUNSUPPORTED, "that command needs a shared home") : ZJMS_OK;
}

static zjms_err_t logged_in_already(login_t *login, scan_t *fields __attribute__((unused)))
{
    return error_set(ZJMS_EPROTOCOL, "this link has logged in already, as %s", login->account->name);
}

static zjms_err_t may_say_hello(login_t *login, scan_t *fields)
{
    scan_uint(fields);
    uid128_t connection = scan_uid(fields);
    slice_t client_id = scan_str_or_nil(fields);
    uid128_t secret = scan_uid(fields);
    if (fields->failed)
        return error_malformed();
    if (!uid_equals(connection, login_connection_id(secret)))
        return error_set(ZJMS_ESECURITY, "the connection's id does not come from its secret");
    if (!engine_client_is_greeted(login->client))
        login->connection = connection;
    return client_id.data ? rights_check_client_id(login, client_id) : ZJMS_OK;
}

static zjms_err_t may_ask_credit(login_t *login, scan_t *fields)
{
    slice_t destination = scan_str(fields);
    uint64_t needed = scan_uint(fields);
    zjms_err_t err = fields->failed ? error_malformed() : rights_check(login, RIGHT_SEND, destination);
    if (err == ZJMS_OK && needed > limits_message_size(login) + ENCODED_MESSAGE_MAX_PROPERTIES_SIZE + 4 * KIB)
        return error_set(ZJMS_ETOOLARGE, "the message has %" PRIu64 " bytes; the limit for user %s is %" PRIu64, needed,
                         login->account->name, limits_message_size(login));
    return err != ZJMS_OK ? err : limits_count_queue(login, destination);
}

static zjms_err_t may_send(login_t *login, scan_t *fields)
{
    batch_t batch;
    scan_skip(fields, 2);
    return batch_scan(fields, &batch) ? rights_check_batch(login, &batch) : error_malformed();
}

static zjms_err_t may_consume(login_t *login, scan_t *fields)
{
    uint64_t consumer = scan_uint(fields), mode = scan_uint(fields);
    const scan_t terms = *fields;
    slice_t destination = scan_str(fields);
    zjms_err_t err = fields->failed ? error_malformed() : rights_check(login, RIGHT_RECEIVE, destination);
    if (err == ZJMS_OK)
        err = limits_check_count(login, login->account->usage.consumers, "consumers");
    if (err == ZJMS_OK && mode == CONSUME_INDIVIDUAL)
        rejects_note_consumer(login, consumer, terms);
    return err != ZJMS_OK ? err : limits_count_queue(login, destination);
}

static zjms_err_t may_settle(login_t *login, scan_t *fields)
{
    uint32_t later_fields = scan_fields(fields, 2);
    uint64_t consumer = scan_uint(fields), number = scan_uint(fields);
    scan_skip(fields, later_fields);
    uint64_t how = scan_uint(fields);
    if (fields->failed)
        return error_malformed();
    return how == SETTLE_REJECT ? rejects_check(login, consumer, number, fields) : ZJMS_OK;
}

static zjms_err_t may_subscribe(login_t *login, scan_t *fields)
{
    scan_skip(fields, 1);
    slice_t topic = scan_str(fields);
    zjms_err_t err = fields->failed ? error_malformed() : rights_check(login, RIGHT_RECEIVE, topic);
    return err != ZJMS_OK ? err : limits_check_count(login, login->account->usage.consumers, "consumers");
}

static zjms_err_t may_publish(login_t *login, scan_t *fields)
{
    batch_t batch;
    scan_skip(fields, 1);
    return batch_scan(fields, &batch) ? rights_check_batch(login, &batch) : error_malformed();
}

static zjms_err_t may_browse(login_t *login, scan_t *fields)
{
    /* A browse of a subscription names no queue. */
    if (scan_nil(fields))
        return rights_check_system(login, "a browser of a subscription");
    slice_t queue = scan_str(fields);
    return fields->failed ? error_malformed() : rights_check(login, RIGHT_RECEIVE, queue);
}

static zjms_err_t may_read_last_values(login_t *login, scan_t *fields)
{
    scan_skip(fields, 1);
    slice_t topic = scan_str(fields);
    return fields->failed ? error_malformed() : rights_check(login, RIGHT_RECEIVE, topic);
}

static zjms_err_t may_ask_if_consumed(login_t *login, scan_t *fields)
{
    slice_t destination = scan_str(fields);
    return fields->failed ? error_malformed() : rights_check(login, RIGHT_SEND, destination);
}

static rule_fn *const verb_rules[] = {
    [VERB_HELLO] = may_say_hello,
    [VERB_BYE] = own_state,
    [VERB_SYNC] = own_state,
    [VERB_CREDIT] = may_ask_credit,
    [VERB_SEND] = may_send,
    [VERB_CONSUME] = may_consume, /* and the engine keeps a subscription to the user who made it */
    [VERB_CANCEL] = own_state,
    [VERB_FLOW] = own_state,
    [VERB_PULL] = own_state,
    [VERB_ACKNOWLEDGE] = own_state,
    [VERB_RECOVER] = own_state,
    [VERB_COMMIT] = own_state,
    [VERB_ROLLBACK] = own_state,
    [VERB_NAME] = any_grant,
    [VERB_OUTCOME] = any_grant, /* and the engine tells only of the user's own transactions */
    [VERB_XA] = any_grant,      /* and the engine keeps a branch to the user who started it */
    [VERB_BROWSE] = may_browse,
    [VERB_DRAINED] = own_state,
    [VERB_UNSUBSCRIBE] = any_grant,
    [VERB_CREATE] = any_grant,
    [VERB_DELETE] = own_state,
    [VERB_RINGS] = local_only,
    [VERB_SETTLE] = may_settle,
    [VERB_LOGIN] = logged_in_already,
    [VERB_LAST_VALUES] = may_read_last_values,
    [VERB_FLUSHED] = own_state,
    [VERB_CONSUMED] = may_ask_if_consumed,
    [VERB_SUBSCRIBE] = may_subscribe,
    [VERB_RELEASED] = own_state,
    [VERB_LATE_HOSTS] = own_state,
    [VERB_LEAVE] = own_state,
    [VERB_PUBLISH] = may_publish,
    [VERB_PING] = own_state,
    [VERB_REPORT] = own_state,
    [VERB_CLAIM] = own_state,
    [VERB_RECORDS] = any_grant, /* its handler leaves out what the user may not see */
    [VERB_CHECK] = any_grant,
};

static rule_fn *rule_of(uint64_t verb)
{
    return verb < COUNT_OF(verb_rules) ? verb_rules[verb] : NULL;
}

bool rules_know_verb(uint64_t verb)
{
    return verb == VERB_ADMIN || verb == VERB_FRAGMENT || rule_of(verb);
}

zjms_err_t rules_check(login_t *login, command_t *command)
{
    scan_t fields = command->fields;
    if (command->verb == VERB_ADMIN)
        return admin_rules_check(login, command);
    if (!rule_of(command->verb))
        return error_set(ZJMS_EUNSUPPORTED, "this dispatcher does not take verb %" PRIu64 " from a user",
                         command->verb);
    zjms_err_t err = rule_of(command->verb)(login, &fields);
    /* The engine has room for only so many passes over queues, from all its clients. */
    bool starts_job = command->verb == VERB_BROWSE || command->verb == VERB_DRAINED;
    return err == ZJMS_OK && starts_job ? replies_expect(login, command, NULL, NULL) : err;
}
