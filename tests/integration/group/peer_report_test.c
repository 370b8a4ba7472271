/* What one host reports about the others: their settings, versions, last contact and backlog. */
#include <string.h>

#include "config.h"

#include "support/jms.h"

static void add_and_reload(side_t side, const char *lines)
{
    output_of("printf '\\n%%s' %s >>%s/zjms.conf", quoted(lines), quoted(test_home_path(home_of(side))));
    admin_on(side, "config reload");
}

static bool reports(side_t side, const char *command, const char *text)
{
    return strstr(admin_on(side, command), text) != NULL;
}

TEST(status_lists_the_destination_settings_that_differ_until_they_agree)
{
    hosts_configure_group("queue.a.>.max_deliveries = 3\n");
    hosts_await_links();
    add_and_reload(OWNING_SIDE, "queue.ticks.max_size = 1024KiB\nqueue.ticks.when_full = drop_oldest\n"
                                "queue.a.b.max_deliveries = 3\nmax_memory = 32MiB\n");
    WAIT_UNTIL(reports(SENDING_SIDE, "status --json", "\"settings_that_differ\":2,"));
    assert_contains(admin_on(SENDING_SIDE, "status --json"),
                    "\"key\":\"queue.ticks.when_full\",\"here\":\"block\",\"there\":\"drop_oldest\"");
    assert_contains(admin_on(SENDING_SIDE, "status"), "queue.ticks.max_size");
    assert_contains(process_errors(test_dispatcher(home_of(SENDING_SIDE))), "has other destination settings");
    WAIT_UNTIL(reports(OWNING_SIDE, "status --json", "\"settings_that_differ\":4,"));

    test_dispatcher_crash(home_of(SENDING_SIDE));
    WAIT_UNTIL(reports(SENDING_SIDE, "config diff", "drop_oldest"));
    add_and_reload(SENDING_SIDE, "queue.ticks.when_full = drop_oldest\nqueue.ticks.max_size = 1MiB\n");
    WAIT_UNTIL(reports(OWNING_SIDE, "status --json", "\"settings_that_differ\":2,"));
}

TEST(an_owners_new_limit_holds_back_what_another_host_forwards_and_loses_nothing)
{
    hosts_configure_group(NULL);
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(sender.producer, "a");
    hosts_settle();
    add_and_reload(OWNING_SIDE, "max_size = 1\nwhen_full = refuse\nmax_message_size = 128MiB\n");
    assert_contains(admin_on(OWNING_SIDE, "status"), "restart the dispatcher to change max_message_size");
    send_words(sender.producer, "b c");
    expect_words(open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).consumer, "a b c");
}

TEST(peer_list_shows_the_version_the_last_contact_and_the_backlog)
{
    hosts_configure_group(NULL);
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    WAIT_UNTIL(!reports(SENDING_SIDE, "peer list --json", "\"version\":null"));
    hosts_cut_links();
    WAIT_UNTIL(!reports(SENDING_SIDE, "peer list --json", "\"reachable\":true"));
    send_words(sender.producer, "a b c");
    const char *peers = admin_on(SENDING_SIDE, "peer list --json");
    assert_contains(peers, "\"version\":\"" PACKAGE_VERSION "\"");
    assert_contains(peers, "\"backlog\":3,");
    assert_contains(peers, "\"backlog\":0,");
    ck_assert_ptr_null(strstr(peers, "\"last_contact_ms\":null"));
    assert_contains(admin_on(SENDING_SIDE, "metrics"), "zjms_peer_last_contact_seconds{");
    hosts_mend_links();
    WAIT_UNTIL(!reports(SENDING_SIDE, "peer list --json", "\"backlog\":3,"));
}
