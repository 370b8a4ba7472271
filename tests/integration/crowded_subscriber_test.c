/* A live subscriber with more publishers than descriptors. */
#include <glob.h>
#include <string.h>
#include <sys/resource.h>

#include "support/jms.h"

static bool has_file(const char *pattern)
{
    glob_t found;
    bool has_any = glob(pattern, 0, NULL, &found) == 0;
    globfree(&found);
    return has_any;
}

TEST(publishers_past_a_subscribers_descriptors_wait_for_room_and_lose_nothing)
{
    enum { DESCRIPTORS = 64, PUBLISHERS = 60 };
    hosts_configure_one("stall_timeout = 1m\nclose_timeout = 1m\n");
    process_t *subscriber =
        process_start("ulimit -Sn %d; exec zjms-recv topic:" ROUTE_NAME " --ready-file ready", DESCRIPTORS);
    WAIT_UNTIL(has_file("ready"));
    test_sender_t senders[PUBLISHERS];

    for (int i = 0; i < PUBLISHERS; i++) {
        const char *word = test_format("<%d>", i);
        senders[i] = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
        send_words(senders[i].producer, word);
        WAIT_UNTIL(strstr(process_output(subscriber), word) || has_file("home/live/*.shut") ||
                   !process_is_running(subscriber));
    }

    ck_assert_msg(process_is_running(subscriber), "%s", process_errors(subscriber));
    struct rlimit limit;
    ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
    ck_assert_int_eq(prlimit(process_pid(subscriber), RLIMIT_NOFILE, &limit, NULL), 0);
    for (int i = 0; i < PUBLISHERS; i++) {
        assert_ok(zjms_connection_close(senders[i].connection));
        process_await_output(subscriber, test_format("<%d>", i));
    }
    ck_assert_str_eq(process_errors(subscriber), "");
}
