/* A live subscriber with more publishers than descriptors. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "link/os/accept_guard.h"
#include "support/child.h"
#include "support/jms.h"

enum { DESCRIPTORS = 64, PUBLISHERS = 60 };

static atomic_bool has_refused;

static void note_refusal(void)
{
    has_refused = true;
}

static void say(const char *line)
{
    puts(line);
    fflush(stdout);
}

/* With an argument, the program itself takes every descriptor. */
CHILD(subscribes_with_few_descriptors)
{
    accept_guard_on_refusal(note_refusal);
    zjms_consumer_t *consumer = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    struct rlimit limit;
    ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTORS, limit.rlim_max}), 0);
    bool takes_all = argument && *argument;
    while (takes_all && open("/dev/null", O_RDONLY | O_CLOEXEC) >= 0)
        continue;
    say("ready");

    child_await_parent();
    WAIT_UNTIL(has_refused);
    ck_assert(takes_all || open("/dev/null", O_RDONLY | O_CLOEXEC) >= 0);

    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
    for (int i = 0; i < PUBLISHERS; i++)
        say(text_of(receive(consumer)));
    ck_assert_uint_eq(zjms_consumer_missed(consumer), 0);
}

TEST_EACH(publishers_past_a_subscribers_descriptors_wait_for_room_and_lose_nothing, 2)
{
    hosts_configure_one(NULL);
    process_t *subscriber = child_start(subscribes_with_few_descriptors, _i ? "all" : "");
    process_await_output(subscriber, "ready");

    for (int i = 0; i < PUBLISHERS; i++)
        send_words(open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).producer, test_format("<%d>", i));

    assert_exit(subscriber, 0);
    for (int i = 0; i < PUBLISHERS; i++)
        assert_contains(process_output(subscriber), test_format("<%d>", i));
}
