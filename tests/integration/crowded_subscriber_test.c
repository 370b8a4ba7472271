/* A live subscriber with more publishers than descriptors. */
#include <glob.h>
#include <string.h>

#include "support/jms.h"

static bool has_file(const char *pattern)
{
    glob_t found;
    bool has_any = glob(pattern, 0, NULL, &found) == 0;
    globfree(&found);
    return has_any;
}

/* A publisher that is still open and whose message has been printed, or -1. */
static int find_heard(const test_sender_t *senders, int count, const char *output)
{
    for (int i = 0; i < count; i++)
        if (senders[i].connection && strstr(output, test_format("<%d>", i)))
            return i;
    return -1;
}

TEST(publishers_past_a_subscribers_descriptors_wait_their_turn_and_lose_nothing)
{
    enum { DESCRIPTORS = 64, PUBLISHERS = 60 };
    hosts_configure_one("stall_timeout = 1m\nclose_timeout = 1m\n");
    process_t *subscriber =
        process_start("ulimit -n %d; exec zjms-recv topic:" ROUTE_NAME " --ready-file ready", DESCRIPTORS);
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
    for (int left = PUBLISHERS; left > 0; left--) {
        int heard = 0;
        WAIT_UNTIL((heard = find_heard(senders, PUBLISHERS, process_output(subscriber))) >= 0);
        assert_ok(zjms_connection_close(senders[heard].connection));
        senders[heard].connection = NULL;
    }
    ck_assert_str_eq(process_errors(subscriber), "");
}
