/* Every operation, with and without each right. */
#include <regex.h>

#include "dispatcher/access/admin_rules.h"
#include "dispatcher/access/rules.h"
#include "support/users.h"

enum { NOTHING = 0, SEND = 1, RECEIVE = 2, MANAGE = 4, SYSTEM = 8, RIGHT_SETS = 16 };
/* Besides a set of rights that are all needed. */
enum { ANY_GRANT = 16, NEVER_ALLOWED };

/* In `fields`, QUEUE and TOPIC stand for a batch to queue:a.q or topic:a.t, and TEMPORARY for a name of the link's. */
static const struct {
    unsigned verb;
    unsigned needs;
    const char *fields;
} operations[] = {
    {VERB_HELLO, NOTHING, "1"},
    {VERB_LOGIN, NOTHING, "'u', 'p'"},
    {VERB_SYNC, NOTHING, " "},
    {VERB_CREDIT, SEND, "'queue:a.q', 10, 0"},
    {VERB_CREDIT, SEND, "'topic:a.t', 10, 0"},
    {VERB_CREDIT, NEVER_ALLOWED, "'queue:b', 10, 0"},
    {VERB_SEND, SEND, "0, 0, QUEUE"},
    {VERB_SEND, SEND, "0, 0, TOPIC"},
    {VERB_SEND, SEND, "0, 1, QUEUE"},
    {VERB_CONSUME, RECEIVE, "1, 3, 'queue:a.q', null, null"},
    {VERB_CONSUME, RECEIVE, "2, 3, 'topic:a.t', null, ['s', 1, false]"},
    {VERB_CONSUME, RECEIVE, "3, 3, 'topic:a.*', null, ['d', 2, false]"},
    {VERB_CONSUME, NEVER_ALLOWED, "4, 3, 'queue:b', null, null"},
    {VERB_CONSUME, NEVER_ALLOWED, "5, 3, 'topic:*.t', null, ['w', 1, false]"},
    {VERB_FLOW, NOTHING, NULL},
    {VERB_PULL, NOTHING, "9, 0"},
    {VERB_DRAINED, NOTHING, "9"},
    {VERB_ACKNOWLEDGE, NOTHING, "[]"},
    {VERB_RECOVER, NOTHING, "[], null"},
    {VERB_SETTLE, NOTHING, "[9, 0], 2, null"},
    {VERB_CANCEL, NOTHING, "3"},
    {VERB_COMMIT, NOTHING, "0, 2, []"},
    {VERB_ROLLBACK, NOTHING, "1, [], null"},
    {VERB_NAME, ANY_GRANT, "3"},
    {VERB_OUTCOME, ANY_GRANT, "'TX:00000000-00000000000000000000000000000000-u-1'"},
    {VERB_XA, ANY_GRANT, "9, null, 0, [], 0, 0"},
    {VERB_BROWSE, RECEIVE, "'queue:a.q', null, null"},
    {VERB_BROWSE, NEVER_ALLOWED, "'queue:b', null, null"},
    {VERB_BROWSE, SYSTEM, "null, null, null, 0, ['d', null]"},
    {VERB_UNSUBSCRIBE, ANY_GRANT, "'d'"},
    {VERB_CREATE, ANY_GRANT, "TEMPORARY"},
    {VERB_CHECK, ANY_GRANT, "TEMPORARY"},
    {VERB_DELETE, NOTHING, "TEMPORARY"},
    {VERB_RINGS, NOTHING, " "},
    {VERB_FRAGMENT, NOTHING, NULL},
    {VERB_LAST_VALUES, RECEIVE, "null, 'topic:a.t', null, null"},
    {VERB_LAST_VALUES, NEVER_ALLOWED, "null, 'topic:>', null, null"},
    {VERB_FLUSHED, NOTHING, NULL},
    {VERB_CONSUMED, SEND, "'queue:a.q'"},
    {VERB_SUBSCRIBE, RECEIVE, "11, 'topic:a.t', null, false, null"},
    {VERB_SUBSCRIBE, RECEIVE, "12, 'topic:a.>', 'n = 1', true, 1"},
    {VERB_SUBSCRIBE, NEVER_ALLOWED, "13, 'topic:b', null, false, null"},
    {VERB_SUBSCRIBE, NEVER_ALLOWED, "14, 'topic:*.t', null, false, null"},
    {VERB_SUBSCRIBE, NEVER_ALLOWED, "15, 'topic:>', null, false, null"},
    {VERB_PUBLISH, SEND, "0, TOPIC"},
    {VERB_RELEASED, NOTHING, "11, 0"},
    {VERB_LATE_HOSTS, NOTHING, "11, null"},
    {VERB_LEAVE, NOTHING, "11"},
    {VERB_PING, NOTHING, NULL},
    {VERB_REPORT, NOTHING, NULL},
    {VERB_CLAIM, NOTHING, "true"},
    {VERB_RECORDS, ANY_GRANT, "4, null"},

    {VERB_ADMIN, NOTHING, "'group.share', {}"},
    {VERB_ADMIN, NOTHING, "'user.rights', {'destination': 'queue:b'}"},
    {VERB_ADMIN, ANY_GRANT, "'queue.list', {}"},
    {VERB_ADMIN, ANY_GRANT, "'subscription.list', {}"},
    {VERB_ADMIN, MANAGE, "'queue.create', {'name': 'a.new'}"},
    {VERB_ADMIN, MANAGE, "'queue.purge', {'name': 'queue:a.new'}"},
    {VERB_ADMIN, MANAGE, "'queue.pause', {'name': 'queue:a.new'}"},
    {VERB_ADMIN, MANAGE, "'queue.resume', {'name': 'queue:a.new'}"},
    {VERB_ADMIN, MANAGE, "'queue.set-owner', {'name': 'a.new', 'owner': 'nobody'}"},
    {VERB_ADMIN, MANAGE, "'queue.requeue', {'name': 'a.new'}"},
    {VERB_ADMIN, MANAGE | SEND | RECEIVE, "'queue.move', {'from': 'a.new', 'to': 'a.q'}"},
    {VERB_ADMIN, SYSTEM, "'queue.move', {'from': 'a.new', 'to': 'b'}"},
    {VERB_ADMIN, SYSTEM, "'queue.move', {'from': 'b', 'to': 'a.q'}"},
    {VERB_ADMIN, MANAGE, "'queue.delete', {'name': 'a.new'}"},
    {VERB_ADMIN, SYSTEM, "'queue.delete', {'name': 'b'}"},
    {VERB_ADMIN, MANAGE, "'topic.create', {'name': 'a.t'}"},
    {VERB_ADMIN, MANAGE, "'topic.delete', {'name': 'a.t'}"},
    {VERB_ADMIN, MANAGE, "'topic.values', {'name': 'topic:a.t'}"},
    {VERB_ADMIN, MANAGE, "'topic.clear', {'name': 'topic:a.t'}"},
    {VERB_ADMIN, SYSTEM, "'topic.create', {'name': 'b'}"},
    {VERB_ADMIN, MANAGE, "'why', {'destination': 'topic:a.t'}"},
    {VERB_ADMIN, MANAGE, "'subscription.purge', {'name': 'held'}"},
    {VERB_ADMIN, MANAGE, "'subscription.pause', {'name': 'held'}"},
    {VERB_ADMIN, MANAGE, "'subscription.resume', {'name': 'held'}"},
    {VERB_ADMIN, MANAGE, "'subscription.delete', {'name': 'held'}"},
    {VERB_ADMIN, SYSTEM, "'consumer.list', {}"},
    {VERB_ADMIN, SYSTEM, "'status', {}"},
    {VERB_ADMIN, SYSTEM, "'config.show', {}"},
    {VERB_ADMIN, SYSTEM, "'config.diff', {}"},
    {VERB_ADMIN, SYSTEM, "'config.reload', {}"},
    {VERB_ADMIN, SYSTEM, "'bind', {'name': 'n', 'destination': 'queue:a.q'}"},
    {VERB_ADMIN, SYSTEM, "'unbind', {'name': 'n'}"},
    {VERB_ADMIN, SYSTEM, "'factory.create', {'name': 'f'}"},
    {VERB_ADMIN, SYSTEM, "'factory.delete', {'name': 'f'}"},
    {VERB_ADMIN, SYSTEM, "'xa.list', {}"},
    {VERB_ADMIN, SYSTEM, "'xa.commit', {'xid': 'x'}"},
    {VERB_ADMIN, SYSTEM, "'xa.rollback', {'xid': 'x'}"},
    {VERB_ADMIN, SYSTEM, "'xa.forget', {'xid': 'x'}"},
    {VERB_ADMIN, SYSTEM, "'peer.list', {}"},
    {VERB_ADMIN, SYSTEM, "'peer.retire', {'host': 'nobody'}"},
    {VERB_ADMIN, SYSTEM, "'user.list', {}"},
    {VERB_ADMIN, SYSTEM, "'user.settings', {}"},
    {VERB_ADMIN, SYSTEM, "'user.add', {'name': 'v'}"},
    {VERB_ADMIN, SYSTEM, "'user.passwd', {'name': 'v'}"},
    {VERB_ADMIN, SYSTEM, "'user.grant', {'name': 'v', 'right': 'manage', 'destination': 'system'}"},
    {VERB_ADMIN, SYSTEM, "'user.revoke', {'name': 'v', 'right': 'manage', 'destination': 'system'}"},
    {VERB_ADMIN, SYSTEM, "'user.remove', {'name': 'v'}"},
    {VERB_BYE, NOTHING, " "},
    /* After BYE the rule still applies, and the dispatcher does not restart. */
    {VERB_ADMIN, SYSTEM, "'peer.reidentify', {}"},
};

static bool is_allowed(size_t index, unsigned rights)
{
    unsigned needs = operations[index].needs;
    if (needs >= ANY_GRANT)
        return needs == ANY_GRANT && rights != NOTHING;
    return (needs & ~rights) == 0 || (operations[index].verb == VERB_ADMIN && (rights & SYSTEM));
}

static const char *fill_in(const server_t *server, wire_link_t *link, const char *fields)
{
    const char *word = strstr(fields, "QUEUE") ? strstr(fields, "QUEUE") : strstr(fields, "TOPIC");
    if (word)
        return test_format("%.*s%s", (int)(word - fields), fields,
                           wire_batch(link, *word == 'Q' ? "queue:a.q" : "topic:a.t", "[1, 'x']"));
    return strcmp(fields, "TEMPORARY") == 0 ? test_format("'%s'", wire_temporary(server, link, 1)) : fields;
}

static void set_rights(server_t *server, unsigned from, unsigned to)
{
    static const char *const grants[] = {"send queue:a.>, send topic:a.>", "receive queue:a.>, receive topic:a.>",
                                         "manage queue:a.>, manage topic:a.>, manage queue:DLQ.a.>", "manage system"};
    for (unsigned i = 0; i < COUNT_OF(grants); i++)
        if ((from ^ to) >> i & 1)
            server_change_grants(server, to >> i & 1 ? "user.grant" : "user.revoke", "u", grants[i]);
}

TEST(each_operation_is_refused_exactly_when_a_right_that_it_needs_is_missing)
{
    server_t *server = server_start(NULL);
    server_add_user(server, "u", "");
    assert_ok(wire_ask(server->admin, VERB_CONSUME, "1, 3, 'topic:a.t', null, ['held', 2, false]"));
    for (unsigned rights = 0; rights < RIGHT_SETS; rights++) {
        set_rights(server, rights > 0 ? rights - 1 : 0, rights);
        wire_link_t *link = server_connect(server, "u");
        for (size_t i = 0; i < COUNT_OF(operations); i++) {
            if (!operations[i].fields)
                continue;
            zjms_err_t err = wire_ask(link, operations[i].verb, "%s", fill_in(server, link, operations[i].fields));
            ck_assert_msg((err != ZJMS_ESECURITY) == is_allowed(i, rights), "with rights %u, verb %u %s gave %d: %s",
                          rights, operations[i].verb, operations[i].fields, err, wire_text(link->results));
        }
        wire_close(link);
    }
}

/* Call `check` with the first group of each match in a command's output. Returns how many there were. */
static int each_match(const char *text, const char *pattern, void (*check)(const char *match))
{
    regex_t expression;
    regmatch_t groups[2];
    int count = 0;
    ck_assert_int_eq(regcomp(&expression, pattern, REG_EXTENDED | REG_NEWLINE), 0);
    for (; regexec(&expression, text, 2, groups, 0) == 0; text += groups[0].rm_eo, count++)
        check(test_format("%.*s", (int)(groups[1].rm_eo - groups[1].rm_so), text + groups[1].rm_so));
    regfree(&expression);
    return count;
}

static void check_verb(const char *number)
{
    static bool is_seen[256];
    uint8_t verb = (uint8_t)strtoul(number, NULL, 10);
    ck_assert_msg(!is_seen[verb], "two verbs have the number %s", number);
    is_seen[verb] = true;
    ck_assert_msg(rules_know_verb(verb), "verb %s has no rule in src/dispatcher/access/rules.c", number);
    size_t i = 0;
    while (i < COUNT_OF(operations) && operations[i].verb != verb)
        i++;
    ck_assert_msg(i < COUNT_OF(operations), "verb %s has no row in this file's table", number);
}

TEST(every_verb_has_a_rule_and_a_row_here)
{
    char *text = test_read_file(test_source_path("src/wire/command.h"), NULL);
    *strstr(text, "/* To the client.") = '\0';
    ck_assert_int_ge(each_match(text, "^    VERB_[A-Z_]+ = ([0-9]+)", check_verb), 30);
}

static void check_action(const char *action)
{
    ck_assert_msg(admin_rules_know(slice_of(action)), "%s has no rule in src/dispatcher/access/admin_rules.c", action);
    size_t i = 0;
    const char *start = test_format("'%s',", action);
    while (i < COUNT_OF(operations) && !slice_starts_with(slice_of(operations[i].fields), start))
        i++;
    ck_assert_msg(i < COUNT_OF(operations), "%s has no row in this file's table", action);
}

/* The handlers are in several tables, so this looks for the names that the dispatcher's sources compare actions with.
 */
TEST(every_admin_action_has_a_rule_and_a_row_here)
{
    const char *names =
        output_of("cd %s && grep -rhoE "
                  "'\"(queue|topic|subscription|consumer|xa|peer|user|config|factory|group|store)\\.[a-z-]+\"|"
                  "slice_is\\(action, \"[a-z.-]+\"|\\{\"[a-z]+\", (ask_|bind_|unbind)' queue directory dispatcher | "
                  "grep -v '\\.[ch]\"' | sort -u",
                  quoted(test_source_path("src")));
    ck_assert_int_ge(each_match(names, "\"([a-z.-]+)\"", check_action), 30);
}

TEST(what_has_no_rule_is_refused_even_to_an_administrator)
{
    wire_link_t *link = server_new_user(server_start(NULL), "root", "manage system, send queue:>, receive queue:>");
    for (unsigned verb = 0; verb < 128; verb++)
        if (!rules_know_verb(verb)) {
            assert_err(wire_ask(link, verb, " "), ZJMS_EUNSUPPORTED);
            assert_contains(zjms_error_detail(), "from a user");
        }
    assert_err(wire_ask(link, VERB_ADMIN, "'store.backup', {'file': 'x'}"), ZJMS_EUNSUPPORTED);
}
