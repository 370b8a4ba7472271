#include "directory/catalog.h"

#include <czmq.h>

#include "base/pack.h"
#include "directory/actions.h"
#include "directory/incarnation.h"
#include "directory/membership.h"
#include "registry/names.h"
#include "support/test.h"

#define HOST(number) ((uid128_t){{number}})
#define GONE ((slice_t){0})

static void drop_catalog(void *object)
{
    catalog_t *catalog = object;
    catalog_destroy(&catalog);
}

static catalog_t *open_catalog(uint8_t host)
{
    catalog_t *catalog = catalog_new(HOST(host));
    test_defer(drop_catalog, catalog);
    return catalog;
}

/* Each ASCII character is a whole MessagePack value. */
static void put(catalog_t *catalog, const char *name, const char *character)
{
    catalog_write(catalog, ENTRY_NAME, slice_of(name), slice_of(character));
}

static char value_of(const catalog_t *catalog, const char *name)
{
    const entry_t *entry = catalog_find(catalog, ENTRY_NAME, slice_of(name));
    return (char)(entry ? *entry->value.data : '-');
}

static void claim(catalog_t *catalog, bool declared)
{
    queue_claim(catalog, slice_of("queue:q"), (claim_t){declared, catalog_host(catalog)}, declared);
}

static int owner(const catalog_t *catalog)
{
    const entry_t *entry = catalog_find(catalog, ENTRY_CLAIM, slice_of("queue:q"));
    return entry ? claim_of(entry).owner.bytes[0] : 0;
}

static void merge_into(void *catalog, const entry_t *entry)
{
    catalog_merge(catalog, entry);
}

static void tell(const catalog_t *from, catalog_t *to)
{
    for (entry_kind_t kind = ENTRY_NAME; kind < ENTRY_KIND_END; kind++)
        catalog_each(from, kind, merge_into, to);
}

/* Apply the changes to a table that stands for the store, and return how many records they touch. */
static int save(catalog_t *catalog, zhashx_t *store)
{
    buffer_t records = {0}, entries = {0};
    catalog_take_changes(catalog, &records, &entries);
    int count = 0;
    for (scan_t scan = scan_of(buffer_slice(&records)); scan_more(&scan); count++) {
        slice_t key = scan_bin(&scan), value = scan_nil(&scan) ? GONE : scan_bin(&scan);
        const char *text = test_format("%.*s", SLICE_ARGS(key));
        if (value.data)
            zhashx_update(store, text, zchunk_new(value.data, value.size));
        else
            zhashx_delete(store, text);
    }
    buffer_free(&records);
    buffer_free(&entries);
    return count;
}

static void drop_chunk(void **chunk_p)
{
    zchunk_destroy((zchunk_t **)chunk_p);
}

static void drop_store(void *object)
{
    zhashx_t *store = object;
    zhashx_destroy(&store);
}

static zhashx_t *open_store(void)
{
    zhashx_t *store = zhashx_new();
    zhashx_set_destructor(store, drop_chunk);
    test_defer(drop_store, store);
    return store;
}

static catalog_t *restart(zhashx_t *store)
{
    catalog_t *catalog = open_catalog(1);
    for (zchunk_t *value = zhashx_first(store); value; value = zhashx_next(store))
        assert_ok(catalog_restore(catalog, slice_of(zhashx_cursor(store)),
                                  (slice_t){(const char *)zchunk_data(value), zchunk_size(value)}));
    return catalog;
}

TEST(entries_and_the_clock_survive_a_restart)
{
    zhashx_t *store = open_store();
    catalog_t *catalog = open_catalog(1);
    put(catalog, "kept", "a");
    put(catalog, "deleted", "b");
    save(catalog, store);
    put(catalog, "deleted", NULL);
    save(catalog, store);
    ck_assert_msg(zhashx_size(store) == 2, "a host that is alone keeps no tombstone");

    catalog = restart(store);
    ck_assert_int_eq(value_of(catalog, "kept"), 'a');
    ck_assert_int_eq(value_of(catalog, "deleted"), '-');
    put(catalog, "new", "c");
    ck_assert_uint_eq(catalog_find(catalog, ENTRY_NAME, slice_of("new"))->version, 4);
}

TEST(writing_what_is_so_already_stores_nothing)
{
    zhashx_t *store = open_store();
    catalog_t *catalog = open_catalog(1);
    put(catalog, "name", "a");
    save(catalog, store);
    put(catalog, "name", "a");
    put(catalog, "never bound", NULL);
    ck_assert_int_eq(save(catalog, store), 0);
}

TEST(what_the_engine_no_longer_announces_is_deleted_but_other_hosts_entries_stay)
{
    zhashx_t *store = open_store();
    catalog_t *catalog = open_catalog(1), *other = open_catalog(2);
    put(catalog, "announced", "a");
    put(catalog, "stale", "b");
    put(other, "theirs", "c");
    tell(other, catalog);
    save(catalog, store);

    catalog = restart(store);
    put(catalog, "announced", "a");
    catalog_delete_unconfirmed(catalog, ENTRY_NAME);
    ck_assert_int_eq(value_of(catalog, "announced"), 'a');
    ck_assert_int_eq(value_of(catalog, "stale"), '-');
    ck_assert_int_eq(value_of(catalog, "theirs"), 'c');
}

TEST(a_change_made_in_knowledge_of_another_wins_and_a_tie_goes_to_the_higher_host)
{
    catalog_t *low = open_catalog(1), *high = open_catalog(2);
    put(low, "name", "a");
    put(high, "name", "b");
    tell(low, high);
    tell(high, low);
    ck_assert(value_of(low, "name") == 'b' && value_of(high, "name") == 'b');
    put(low, "name", "c");
    tell(low, high);
    ck_assert_int_eq(value_of(high, "name"), 'c');
}

TEST(in_a_group_a_tombstone_is_stored_and_keeps_old_news_out)
{
    zhashx_t *store = open_store();
    catalog_t *catalog = open_catalog(1), *other = open_catalog(2);
    catalog_write(other, ENTRY_MEMBER, slice_of(test_format("%s", uid_text(HOST(2)).text)), slice_of("m"));
    put(other, "name", "a");
    tell(other, catalog);
    put(catalog, "name", NULL);
    save(catalog, store);

    catalog = restart(store);
    tell(other, catalog);
    ck_assert_int_eq(value_of(catalog, "name"), '-');
}

TEST(of_claims_made_apart_a_declared_one_wins_and_then_the_lower_host)
{
    catalog_t *hosts[] = {open_catalog(1), open_catalog(2), open_catalog(3)};
    put(hosts[1], "a busier clock", "a");
    claim(hosts[0], false);
    claim(hosts[1], false);
    claim(hosts[2], true);
    tell(hosts[0], hosts[1]);
    ck_assert_int_eq(owner(hosts[1]), 1);
    tell(hosts[2], hosts[1]);
    tell(hosts[0], hosts[1]);
    ck_assert_int_eq(owner(hosts[1]), 3);
}

TEST(only_an_administrator_overrules_a_known_claim_and_a_deletion_ends_it_everywhere)
{
    catalog_t *low = open_catalog(1), *high = open_catalog(2);
    claim(low, true);
    tell(low, high);
    claim(high, false);
    ck_assert_int_eq(owner(high), 1);
    claim(high, true);
    tell(high, low);
    ck_assert_int_eq(owner(low), 2);
    queue_claim(low, slice_of("queue:q"), (claim_t){true, HOST(1)}, false);
    ck_assert_int_eq(owner(low), 2);

    catalog_write(high, ENTRY_CLAIM, slice_of("queue:q"), GONE);
    tell(high, low);
    ck_assert_int_eq(owner(low), 0);
    claim(low, false);
    tell(low, high);
    ck_assert_int_eq(owner(high), 1);
}

static void add_member(catalog_t *catalog, uint8_t host, const char *label)
{
    buffer_t value = {0};
    member_pack(&value, &(member_t){.label = slice_of(label)});
    catalog_write(catalog, ENTRY_MEMBER, slice_of(uid_text(HOST(host)).text), buffer_slice(&value));
    buffer_free(&value);
}

static void hold_subscription(catalog_t *catalog)
{
    buffer_t value = {0};
    subscription_record_pack(&value,
                             &(subscription_record_t){.topic = slice_of("topic:t"), .owner = catalog_host(catalog)});
    subscription_claim(
        catalog, &(entry_t){ENTRY_SUBSCRIPTION, slice_of("subscription:s"), .value = buffer_slice(&value)}, false);
    buffer_free(&value);
}

static subscription_record_t the_subscription(const catalog_t *catalog)
{
    const entry_t *entry = catalog_find(catalog, ENTRY_SUBSCRIPTION, slice_of("subscription:s"));
    subscription_record_t subscription;
    ck_assert(entry && subscription_of(entry, &subscription));
    return subscription;
}

static bool never(void *user, uid128_t host)
{
    (void)user;
    (void)host;
    return false;
}

static bool always(void *user, uid128_t host)
{
    (void)user;
    (void)host;
    return true;
}

TEST_EACH(a_subscription_stays_with_the_successor_though_the_leaving_host_restarts, 2)
{
    zhashx_t *store = open_store();
    catalog_t *leaving = open_catalog(1), *successor = open_catalog(2);
    add_member(leaving, 1, "leaving");
    add_member(leaving, 2, "heir");
    hold_subscription(leaving);
    uid128_t host;
    assert_ok(retirement_begin(leaving, slice_of("leaving"), slice_of("a test"), (reach_t){always, NULL}, &host));
    save(leaving, store);

    leaving = restart(store);
    if (_i == 1)
        hold_subscription(leaving);
    subscriptions_end_unclaimed(leaving);
    tell(leaving, successor);

    ck_assert(uid_equals(the_subscription(successor).owner, HOST(2)) && the_subscription(successor).is_reassigned);
    hold_subscription(successor);
    ck_assert(!the_subscription(successor).is_reassigned);
}

TEST_EACH(a_deleted_durable_subscription_stays_deleted_whatever_its_successor_has_written, 2)
{
    catalog_t *owner = open_catalog(1), *successor = open_catalog(2);
    add_member(owner, 1, "owner");
    add_member(owner, 2, "heir");
    hold_subscription(owner);
    tell(owner, successor);
    catalog_write(owner, ENTRY_SUBSCRIPTION, slice_of("subscription:s"), (slice_t){0});
    uid128_t host;
    assert_ok(retirement_begin(successor, slice_of("owner"), slice_of("a test"), (reach_t){never, NULL}, &host));
    hold_subscription(successor);

    if (_i == 1)
        tell(successor, owner);
    tell(owner, successor);
    hold_subscription(successor);

    ck_assert_ptr_null(catalog_find(owner, ENTRY_SUBSCRIPTION, slice_of("subscription:s")));
    ck_assert_ptr_null(catalog_find(successor, ENTRY_SUBSCRIPTION, slice_of("subscription:s")));
}

TEST(a_host_corrects_what_its_clone_said_of_it)
{
    catalog_t *original = open_catalog(1), *clone = open_catalog(1), *peer = open_catalog(2);
    add_member(original, 1, "original");
    tell(original, clone);
    add_member(clone, 1, "clone");

    tell(clone, peer);
    tell(peer, original);
    tell(original, peer);

    member_t member;
    ck_assert(member_parse(catalog_find(peer, ENTRY_MEMBER, slice_of(uid_text(HOST(1)).text))->value, &member));
    ck_assert(slice_is(member.label, "original"));
}

TEST(only_the_tombstones_that_were_marked_are_swept)
{
    catalog_t *catalog = open_catalog(1);
    put(catalog, "early", "a");
    put(catalog, "late", "a");
    ck_assert(!catalog_mark_tombstones(catalog));
    put(catalog, "early", NULL);
    ck_assert(catalog_mark_tombstones(catalog));
    put(catalog, "late", NULL);
    catalog_sweep_tombstones(catalog);
    ck_assert_ptr_null(catalog_find_any(catalog, ENTRY_NAME, slice_of("early")));
    ck_assert_ptr_nonnull(catalog_find_any(catalog, ENTRY_NAME, slice_of("late")));
}

TEST(a_queue_made_again_after_a_sweep_is_known_to_a_host_that_has_not_swept)
{
    catalog_t *swept = open_catalog(1), *other = open_catalog(2);
    slice_t name = slice_of("queue:q");
    claim(swept, true);
    catalog_write(swept, ENTRY_CLAIM, name, GONE);
    ck_assert(catalog_merge(other, catalog_find_any(swept, ENTRY_CLAIM, name)));
    ck_assert(catalog_mark_tombstones(swept));
    catalog_sweep_tombstones(swept);
    claim(swept, true);
    ck_assert(catalog_merge(other, catalog_find_any(swept, ENTRY_CLAIM, name)));
    ck_assert_int_eq(owner(other), 1);
}

TEST(a_store_must_pass_through_the_point_where_it_was_last_seen)
{
    incarnation_history_t true_line = {0};
    incarnation_history_append(&true_line, HOST(1), 0);
    incarnation_history_t backup = true_line, clone = true_line;
    incarnation_t seen = {1, HOST(1), 50};
    incarnation_history_append(&true_line, HOST(2), 60);
    incarnation_history_append(&backup, HOST(3), 40);
    incarnation_history_append(&clone, HOST(4), 60);
    ck_assert_ptr_null(incarnation_history_mismatch(&true_line, &seen));
    assert_contains(incarnation_history_mismatch(&backup, &seen), "older");

    seen = *incarnation_history_current(&true_line);
    assert_contains(incarnation_history_mismatch(&clone, &seen), "different history");
    for (int starts = 0; starts < 2 * INCARNATIONS_KEPT; starts++) {
        incarnation_history_append(&true_line, HOST(5), 70);
        ck_assert_ptr_null(incarnation_history_mismatch(&true_line, &seen));
    }
    assert_contains(incarnation_history_mismatch(&clone, incarnation_history_current(&true_line)), "older");
}

TEST_EACH(hosts_agree_whatever_the_order_in_which_they_hear, 8)
{
    static const char *const names[] = {"x", "y", "z"}, *const values[] = {"a", "b", "c", NULL};
    catalog_t *hosts[] = {open_catalog(1), open_catalog(2), open_catalog(3)};
    unsigned seed = (unsigned)_i;
    for (int step = 0; step < 200; step++) {
        int host = rand_r(&seed) % 3, choice = rand_r(&seed) % 16;
        if (choice < 12)
            put(hosts[host], names[choice % 3], values[choice / 3]);
        else
            tell(hosts[host], hosts[(host + 1 + choice % 2) % 3]);
    }
    for (int host = 0; host < 5; host++)
        tell(hosts[host % 3], hosts[(host + 1) % 3]);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        for (int host = 1; host < 3; host++)
            ck_assert_int_eq(value_of(hosts[host], names[i]), value_of(hosts[0], names[i]));
}

TEST(a_damaged_record_is_reported)
{
    assert_err(catalog_restore(open_catalog(1), slice_of("Bname"), slice_of("\x95\x01")), ZJMS_ECORRUPT);
}

static zjms_err_t act(catalog_t *catalog, const char *action, const char *name, const char *key, const char *value)
{
    buffer_t arguments = {0};
    pack_map(&arguments, key ? 2 : 1);
    pack_text(&arguments, "name");
    pack_text(&arguments, name);
    pack_text(&arguments, key);
    pack_text(&arguments, value);
    zjms_err_t err = directory_act(catalog, slice_of(action), buffer_slice(&arguments));
    buffer_free(&arguments);
    return err;
}

TEST(a_refused_action_changes_nothing)
{
    catalog_t *catalog = open_catalog(1);
    zhashx_t *store = open_store();
    assert_ok(act(catalog, "bind", "Orders", "destination", "queue:orders"));
    save(catalog, store);

    assert_err(act(catalog, "bind", "Orders", "destination", "queue:other"), ZJMS_EEXISTS);
    assert_err(act(catalog, "bind", "a", NULL, NULL), ZJMS_EDESTINATION);
    assert_err(act(catalog, "bind", "a", "destination", "queue:$tmp.1"), ZJMS_EDESTINATION);
    assert_err(act(catalog, "bind", "a", "replace", "not a bool"), ZJMS_EINVAL);
    assert_err(act(catalog, "bind", NULL, "destination", "queue:q"), ZJMS_EINVAL);
    assert_err(act(catalog, "bind", "a\nb", "destination", "queue:q"), ZJMS_EINVAL);
    assert_err(act(catalog, "bind", "queue:a", "destination", "queue:q"), ZJMS_EINVAL);
    assert_err(act(catalog, "bind", "ConnectionFactory", "destination", "queue:q"), ZJMS_EINVAL);
    assert_err(act(catalog, "bind", test_format("%256s", "a"), "destination", "queue:q"), ZJMS_ETOOLARGE);
    assert_err(act(catalog, "factory.create", "F", "settings", "relative.conf"), ZJMS_EINVAL);
    assert_err(act(catalog, "factory.delete", "Orders", NULL, NULL), ZJMS_EINVAL);
    assert_err(act(catalog, "topic.create", "prices.*", NULL, NULL), ZJMS_EDESTINATION);
    assert_err(act(catalog, "topic.delete", "prices", NULL, NULL), ZJMS_ENOTFOUND);
    assert_err(act(catalog, "unbind", "orders", NULL, NULL), ZJMS_ENOTFOUND);
    assert_contains(zjms_error_detail(), "the nearest is \"Orders\"");
    ck_assert_int_eq(save(catalog, store), 0);
}

TEST(a_topic_is_the_same_with_or_without_its_prefix)
{
    catalog_t *catalog = open_catalog(1);
    assert_ok(act(catalog, "topic.create", "prices", NULL, NULL));
    ck_assert_ptr_nonnull(catalog_find(catalog, ENTRY_TOPIC, slice_of("topic:prices")));
    assert_ok(act(catalog, "topic.delete", "topic:prices", NULL, NULL));
    ck_assert_ptr_null(catalog_find(catalog, ENTRY_TOPIC, slice_of("topic:prices")));
}
