/*
 * Joins the real directory to an engine that holds a durable subscription, which another host has deleted. That happens
 * when a host takes a subscription over from a retired owner without having heard of its deletion.
 */
#include "directory/naming.h"
#include "queue/binding/state.h"
#include "queue/binding/subscription.h"
#include "registry/names.h"
#include "sim/script.h"
#include "support/test.h"
#include "support/wait.h"
#include "wire/cluster_command.h"

enum { LINK = 1 };

static const uid128_t other_host = {{1}};
static script_t *script;
static home_t *home;
static naming_t *naming;
static char name[NAME_BUFFER_SIZE];

static engine_t *engine(void)
{
    return script->world->nodes[0].engine;
}

static void destroy_all(void *unused)
{
    (void)unused;
    naming_destroy(&naming);
    home_destroy(&home);
    script_destroy(script);
}

static void hold_subscription_with_backlog(void)
{
    script = script_new(1);
    test_defer(destroy_all, NULL);
    peer_t *peer = script_connect(script, 0, 0, NULL);
    assert_ok(script_consume(script, peer, CONSUME_CLIENT, "'topic:t' nil ['s' 2 false]"));
    assert_ok(script_ask(script, peer, VERB_CANCEL, "1"));
    assert_ok(script_send(script, peer, "topic:t", "abc"));
    const subscription_t *subscription = zhashx_first(engine()->binding->subscriptions_by_name);
    snprintf(name, sizeof name, "%s", subscription->name);
}

static entry_t tombstone(void)
{
    return (entry_t){ENTRY_SUBSCRIPTION, slice_of(name), other_host, 1, {0}};
}

static void ignore_commands(void *user, uint64_t link, slice_t commands)
{
    (void)user;
    (void)link;
    (void)commands;
}

static void ignore_member(void *user, uid128_t host, const entry_t *entry)
{
    (void)user;
    (void)host;
    (void)entry;
}

static void announce_subscription(void)
{
    announcement_t announcement = {.name = name, .exists = true, .owner = engine()->config.host};
    subscription_describe(subscription_named(engine(), name)->queue, &announcement);
    naming_announce(naming, &announcement, 0);
}

static void start_directory(bool has_stored_tombstone)
{
    static char *const no_peers[] = {NULL};
    catalog_t *catalog = catalog_new(engine()->config.host);
    buffer_t member = {0};
    member_pack(&member, &(member_t){slice_of("other"), slice_of("tcp://127.0.0.1:1")});
    catalog_merge(catalog,
                  &(entry_t){ENTRY_MEMBER, slice_of(uid_text(other_host).text), other_host, 1, buffer_slice(&member)});
    buffer_free(&member);
    entry_t deletion = tombstone();
    if (has_stored_tombstone)
        catalog_merge(catalog, &deletion);
    assert_ok(home_open("home", &home));
    naming_handler_t handler = {.tell = ignore_commands, .learn = ignore_member, .peers = no_peers};
    assert_ok(naming_new(home, &catalog, true, &handler, &naming));
    announce_subscription();
    naming_start(naming, engine());
}

static bool has_settled(void)
{
    naming_flush(naming, engine());
    naming_signal(naming);
    naming_read(naming, engine());
    script_run(script, 10);
    return naming_has_settled(naming);
}

static void settle(void)
{
    naming_settle(naming, false);
    WAIT_UNTIL(has_settled());
}

static void assert_deleted(void)
{
    ck_assert_ptr_null(subscription_named(engine(), name));
    ck_assert_uint_eq(disk_message_count(&script->world->nodes[0].disk), 0);
}

TEST(a_deletion_that_only_the_directory_stored_before_a_crash_takes_effect_before_any_client_is_served)
{
    hold_subscription_with_backlog();

    start_directory(true);

    ck_assert_ptr_null(subscription_named(engine(), name));
    settle();
    assert_deleted();
}

TEST(a_deletion_takes_effect_though_the_engine_announces_the_subscription_while_it_is_being_stored)
{
    hold_subscription_with_backlog();
    start_directory(false);
    settle();
    ck_assert_ptr_nonnull(subscription_named(engine(), name));
    buffer_t entries = {0}, fields = {0};
    entry_t deletion = tombstone();
    entry_pack(&entries, &deletion);
    pack_bin(&fields, entries.data, entries.size);

    naming_link(naming, LINK, other_host);
    naming_hear(naming, LINK, &(command_t){.verb = CLUSTER_ENTRIES, .fields = scan_of(buffer_slice(&fields))});
    naming_flush(naming, engine());
    announce_subscription();
    settle();

    buffer_free(&entries);
    buffer_free(&fields);
    script_run(script, 1000);
    assert_deleted();
}
