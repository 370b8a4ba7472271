#include "dispatcher/access/admin_rules.h"

#include "base/numbers.h"
#include "dispatcher/access/rights.h"
#include "wire/arguments.h"

enum { MOST_ARGUMENTS = 16, LOGGED_TEXT_SIZE = 270 };

typedef struct {
    login_t *login;
    const char *action;
    slice_t arguments;
} request_t;

typedef zjms_err_t rule_fn(const request_t *request);

static zjms_err_t anyone(const request_t *request __attribute__((unused)))
{
    return ZJMS_OK;
}

static zjms_err_t any_grant(const request_t *request)
{
    return rights_check_any(request->login);
}

static zjms_err_t names_a_destination_or_none(const request_t *request)
{
    slice_t destination = arguments_text(request->arguments, "destination");
    return destination.data ? name_check(destination, true) : ZJMS_OK;
}

static zjms_err_t manages_system(const request_t *request)
{
    return rights_check_system(request->login, request->action);
}

typedef struct {
    char text[NAME_BUFFER_SIZE + 1]; /* one more than fits, so that a name which was cut fails its check */
    size_t size;
} destination_t;

/* A name with no prefix gets that of the action's kind, as it does in the action's handler. */
static destination_t destination_of(slice_t name, const char *prefix)
{
    destination_t destination;
    size_t start = (size_t)snprintf(destination.text, sizeof destination.text, "%s",
                                    name_bare(name).size == name.size ? prefix : "");
    destination.size = MIN(start + name.size, sizeof destination.text);
    if (name.data)
        memcpy(destination.text + start, name.data, destination.size - start);
    return destination;
}

static zjms_err_t check_argument(const request_t *request, right_t right, const char *key, const char *prefix)
{
    slice_t name = arguments_text(request->arguments, key);
    if (!name.data)
        return error_set(ZJMS_EINVAL, "the argument \"%s\" is missing", key);
    destination_t destination = destination_of(name, prefix);
    return rights_check(request->login, right, (slice_t){destination.text, destination.size});
}

static zjms_err_t manages_queue(const request_t *request)
{
    return check_argument(request, RIGHT_MANAGE, "name", NAME_QUEUE);
}

static zjms_err_t manages_topic(const request_t *request)
{
    return check_argument(request, RIGHT_MANAGE, "name", NAME_TOPIC);
}

static zjms_err_t manages_destination(const request_t *request)
{
    return check_argument(request, RIGHT_MANAGE, "destination", NAME_QUEUE);
}

static zjms_err_t may_create_queue(const request_t *request)
{
    destination_t queue = destination_of(arguments_text(request->arguments, "name"), NAME_QUEUE);
    zjms_err_t err = manages_queue(request);
    return err != ZJMS_OK || account_manages_system(request->login->account)
               ? err
               : limits_count_queue(request->login, (slice_t){queue.text, queue.size});
}

/* A move lets the receivers of one queue read what was sent to another, so managing the two is not enough. */
static zjms_err_t may_move(const request_t *request)
{
    if (account_manages_system(request->login->account))
        return ZJMS_OK;
    destination_t target = destination_of(arguments_text(request->arguments, "to"), NAME_QUEUE);
    /* A requeue trusts the properties that say where a dead letter came from. */
    zjms_err_t err = name_is_dead_letters((slice_t){target.text, target.size})
                         ? rights_check_system(request->login, "a move into a dead-letter queue")
                         : check_argument(request, RIGHT_MANAGE, "from", NAME_QUEUE);
    if (err == ZJMS_OK)
        err = check_argument(request, RIGHT_RECEIVE, "from", NAME_QUEUE);
    return err != ZJMS_OK ? err : check_argument(request, RIGHT_SEND, "to", NAME_QUEUE);
}

/* Either name may be given. It takes the right to manage both the dead-letter queue and the queue that they go to. */
static zjms_err_t may_requeue(const request_t *request)
{
    zjms_err_t err = manages_queue(request);
    if (err != ZJMS_OK)
        return err;
    destination_t given = destination_of(arguments_text(request->arguments, "name"), NAME_QUEUE);
    slice_t name = {given.text, given.size};
    bool is_dead_letters = name_is_dead_letters(name);
    slice_t origin = slice_after(name_bare(name), is_dead_letters ? strlen(NAME_DEAD_LETTERS) : 0);
    char text[NAME_BUFFER_SIZE + sizeof NAME_DEAD_LETTERS];
    snprintf(text, sizeof text, NAME_QUEUE "%s%.*s", is_dead_letters ? "" : NAME_DEAD_LETTERS, SLICE_ARGS(origin));
    return rights_check(request->login, RIGHT_MANAGE, slice_of(text));
}

static zjms_err_t manages_subscription(const request_t *request)
{
    if (account_manages_system(request->login->account))
        return ZJMS_OK;
    const char *topic =
        engine_subscription_topic(login_engine(request->login), arguments_text(request->arguments, "name"),
                                  arguments_text(request->arguments, "client_id"));
    if (topic && rights_allow(request->login, RIGHT_MANAGE, slice_of(topic)))
        return ZJMS_OK;
    return error_set(
        ZJMS_ESECURITY,
        "user %s may not use %s, unless the name and client id are those of one subscription, and it has a "
        "grant of manage on its topic",
        request->login->account->name, request->action);
}

static bool shows_queue(const login_t *login, slice_t row)
{
    destination_t queue = destination_of(arguments_text(row, "name"), NAME_QUEUE);
    slice_t name = {queue.text, queue.size};
    return account_manages_system(login->account) || account_has_any_right(login->account, name);
}

static bool shows_subscription(const login_t *login, slice_t row)
{
    destination_t topic = destination_of(arguments_text(row, "topic"), NAME_TOPIC);
    return account_manages_system(login->account) ||
           account_may(login->account, RIGHT_MANAGE, (slice_t){topic.text, topic.size}) ||
           (slice_is(arguments_text(row, "user"), login->user.name) &&
            engine_client_made_subscription(login->client, arguments_text(row, "name"),
                                            arguments_text(row, "client_id"),
                                            !slice_is(arguments_text(row, "kind"), "shared")));
}

typedef enum { READS, CHANGES } effect_t;

static const struct {
    const char *action;
    effect_t effect;
    rule_fn *rule;
    row_filter_fn *filter;
} rules[] = {
    {"queue.list", READS, any_grant, shows_queue},
    {"queue.create", CHANGES, may_create_queue, NULL},
    {"queue.delete", CHANGES, manages_queue, NULL},
    {"queue.purge", CHANGES, manages_queue, NULL},
    {"queue.move", CHANGES, may_move, NULL},
    {"queue.requeue", CHANGES, may_requeue, NULL},
    {"queue.pause", CHANGES, manages_queue, NULL},
    {"queue.resume", CHANGES, manages_queue, NULL},
    {"queue.set-owner", CHANGES, manages_queue, NULL},
    {"topic.create", CHANGES, manages_topic, NULL},
    {"topic.delete", CHANGES, manages_topic, NULL},
    {"topic.values", READS, manages_topic, NULL},
    {"topic.clear", CHANGES, manages_topic, NULL},
    {"subscription.list", READS, any_grant, shows_subscription},
    {"subscription.delete", CHANGES, manages_subscription, NULL},
    {"subscription.purge", CHANGES, manages_subscription, NULL},
    {"subscription.pause", CHANGES, manages_subscription, NULL},
    {"subscription.resume", CHANGES, manages_subscription, NULL},
    {"why", READS, manages_destination, NULL},
    /* The library asks this when it subscribes. It shows only the ids of hosts. */
    {"group.share", READS, anyone, NULL},
    {"user.rights", READS, names_a_destination_or_none, NULL},

    {"status", READS, manages_system, NULL},
    {"config.show", READS, manages_system, NULL},
    {"config.diff", READS, manages_system, NULL},
    {"config.reload", CHANGES, manages_system, NULL},
    /* A name redirects other users' messages, and a factory makes local programs read a file. */
    {"bind", CHANGES, manages_system, NULL},
    {"unbind", CHANGES, manages_system, NULL},
    {"factory.create", CHANGES, manages_system, NULL},
    {"factory.delete", CHANGES, manages_system, NULL},
    {"consumer.list", READS, manages_system, NULL},
    {"xa.list", READS, manages_system, NULL},
    {"xa.commit", CHANGES, manages_system, NULL},
    {"xa.rollback", CHANGES, manages_system, NULL},
    {"xa.forget", CHANGES, manages_system, NULL},
    {"peer.list", READS, manages_system, NULL},
    {"peer.retire", CHANGES, manages_system, NULL},
    {"peer.reidentify", CHANGES, manages_system, NULL},
    {"user.list", READS, manages_system, NULL},
    {"user.settings", READS, manages_system, NULL},
    {"user.add", CHANGES, manages_system, NULL},
    {"user.passwd", CHANGES, manages_system, NULL},
    {"user.remove", CHANGES, manages_system, NULL},
    {"user.grant", CHANGES, manages_system, NULL},
    {"user.revoke", CHANGES, manages_system, NULL},
};

static size_t find_rule(slice_t action)
{
    size_t index = 0;
    while (index < COUNT_OF(rules) && !slice_is(action, rules[index].action))
        index++;
    return index;
}

bool admin_rules_know(slice_t action)
{
    return find_rule(action) < COUNT_OF(rules);
}

/* If a key came twice, a rule and a handler might read different values. */
static bool are_well_formed(slice_t arguments)
{
    slice_t keys[MOST_ARGUMENTS];
    scan_t scan = scan_of(arguments);
    uint32_t count = scan_map(&scan);
    for (uint32_t i = 0; i < count && count <= MOST_ARGUMENTS; i++) {
        keys[i] = scan_str(&scan);
        scan_skip(&scan, 1);
        for (uint32_t earlier = 0; earlier < i; earlier++)
            if (slice_equals(keys[earlier], keys[i]))
                return false;
    }
    return !scan.failed && count <= MOST_ARGUMENTS;
}

static void print_quoted(slice_t text, buffer_t *out)
{
    buffer_printf(out, "\"");
    for (size_t i = 0; i < MIN(text.size, (size_t)LOGGED_TEXT_SIZE); i++)
        buffer_printf(out, slice_has_at(text, i, "\"\\") ? "\\%c" : "%c", text.data[i] ? text.data[i] : '?');
    buffer_printf(out, "\"");
}

void admin_act_log(access_t *access, const char *who, slice_t action, slice_t arguments)
{
    buffer_t text = {0};
    scan_t scan = scan_of(arguments);
    uint32_t count = scan_map(&scan);
    for (count = MIN(count, (uint32_t)MOST_ARGUMENTS); count > 0; count--) {
        slice_t key = scan_str(&scan);
        scan_t packed = scan_of(scan_skip(&scan, 1));
        scan_token_t value = scan_token(&packed);
        size_t plain = 0;
        while (slice_has_at(key, plain, "abcdefghijklmnopqrstuvwxyz_"))
            plain++;
        if (plain < key.size || slice_is(key, "password") || value.type == SCAN_NIL)
            continue;
        buffer_printf(&text, " %.*s=", (int)MIN(key.size, (size_t)MOST_ARGUMENTS), key.data ? key.data : "");
        if (value.type == SCAN_STR)
            print_quoted(value.bytes, &text);
        else
            buffer_printf(&text, "%" PRIu64, value.number);
    }
    audit_log(&access->audit, AUDIT_ACT, "%s asks for %.*s%.*s", who, SLICE_ARGS(action),
              SLICE_ARGS(buffer_slice(&text)));
    buffer_free(&text);
}

zjms_err_t admin_rules_check(login_t *login, command_t *command)
{
    scan_t fields = command->fields;
    slice_t action = scan_str(&fields);
    slice_t arguments = scan_skip(&fields, 1);
    size_t index = find_rule(action);
    if (fields.failed || !are_well_formed(arguments))
        return error_set(ZJMS_EPROTOCOL, "an admin request needs an action, and a map with no key twice");
    if (index == COUNT_OF(rules))
        return error_set(ZJMS_EUNSUPPORTED, "this dispatcher does not take that action from a user");
    const char *act = rules[index].effect == CHANGES ? rules[index].action : NULL;
    zjms_err_t err = rules[index].rule(&(request_t){login, rules[index].action, arguments});
    if (err == ZJMS_OK)
        err = replies_expect(login, command, rules[index].filter, act);
    if (err == ZJMS_OK && act) {
        char who[sizeof "user  at " + LOGIN_NAME_MOST + sizeof(peer_address_t)];
        snprintf(who, sizeof who, "user %s at %s", login->account->name, login->address);
        admin_act_log(login->access, who, action, arguments);
    }
    return err;
}
