/* The library is a polite guest in its process: signals, output and fork. */
#include <glob.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/calls.h"
#include "support/child.h"

static void use_everything(route_t route)
{
    test_receiver_t receiver = open_receiver(route, ZJMS_CLIENT_ACKNOWLEDGE);
    zjms_producer_t *producer = open_sender(route, ZJMS_AUTO_ACKNOWLEDGE).producer;
    assert_ok(zjms_message_acknowledge(expect_no_more(producer, receiver.consumer)));
    const char *before = notes();
    assert_ok(zjms_consumer_set_listener(receiver.consumer, note_message, NULL));
    assert_ok(zjms_producer_send_async(producer, text_message("a"), note_completion, NULL));
    expect_notes(test_format("%s%sa a", before, *before ? " " : ""));
}

static const char *status_line(const char *path, const char *label)
{
    const char *line = strstr(test_read_file(path, NULL), label);
    ck_assert_ptr_nonnull(line);
    return test_format("%.*s", (int)strcspn(line, "\n"), line + strlen(label));
}

static const char *signal_settings(void)
{
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    const char *settings = "";
    for (int number = 1; number < SIGRTMAX; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0)
            settings = test_format("%s %lx/%d", settings, (unsigned long)action.sa_handler, sigismember(&mask, number));
    }
    return settings;
}

static void expect_other_threads_to_be_named_and_to_block_signals(void)
{
    const unsigned long long wanted = 1ULL << (SIGINT - 1) | 1ULL << (SIGTERM - 1) | 1ULL << (SIGALRM - 1);
    const char *own_path = test_format("/proc/self/task/%d/status", getpid());
    glob_t threads;
    ck_assert_int_eq(glob("/proc/self/task/*/status", 0, NULL, &threads), 0);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        const char *path = threads.gl_pathv[i];
        if (strcmp(path, own_path) == 0)
            continue;
        WAIT_UNTIL((strtoull(status_line(path, "SigBlk:"), NULL, 16) & wanted) == wanted);
        WAIT_UNTIL(SANITIZED || strcmp(status_line(path, "Name:"), status_line(own_path, "Name:")) != 0);
    }
    globfree(&threads);
}

CHILD(watches_its_own_signals)
{
    const char *before = signal_settings();
    use_everything(ROUTE_QUEUE);
    use_everything(ROUTE_LIVE);
    zjms_consumer_t *consumer;
    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    assert_err(zjms_consumer_new(session, topic_named("t"), "((", &consumer), ZJMS_ESELECTOR);
    ck_assert(strcmp(signal_settings(), before) == 0);
    expect_other_threads_to_be_named_and_to_block_signals();
}

/* F18 */
TEST(the_library_leaves_signals_alone_and_prints_nothing)
{
    route_destination(ROUTE_QUEUE);
    process_t *child = assert_exit(child_start(watches_its_own_signals, NULL), 0);
    ck_assert_str_eq(process_output(child), "");
    ck_assert_str_eq(process_errors(child), "");
}

static void note_blocked_signals(void)
{
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    note(test_format("%d%d", sigismember(&mask, SIGTERM), sigismember(&mask, SIGUSR1)));
}

static zjms_err_t look_in_listener(zjms_message_t *message __attribute__((unused)), void *user __attribute__((unused)))
{
    note_blocked_signals();
    return ZJMS_OK;
}

static void look_in_completion(zjms_message_t *message __attribute__((unused)),
                               zjms_err_t result __attribute__((unused)), const char *detail __attribute__((unused)),
                               void *user __attribute__((unused)))
{
    note_blocked_signals();
}

/* So a child that a callback starts can be stopped like any other. */
TEST(callbacks_have_the_signal_mask_of_the_thread_that_asked_for_them)
{
    sigset_t own;
    sigemptyset(&own);
    sigaddset(&own, SIGUSR1);
    pthread_sigmask(SIG_SETMASK, &own, NULL);
    zjms_consumer_t *consumer = open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    zjms_producer_t *producer = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer;
    assert_ok(zjms_consumer_set_listener(consumer, look_in_listener, NULL));

    assert_ok(zjms_producer_send_async(producer, text_message("a"), look_in_completion, NULL));
    expect_notes("01 01");
    assert_ok(zjms_producer_send_async(producer, text_message("b"), look_in_completion, NULL));
    expect_notes("01 01 01 01");
}

enum { STATUS_OF_CRASH_HANDLER = 42 };

static void handle_crash(int signal_number __attribute__((unused)))
{
    _exit(STATUS_OF_CRASH_HANDLER);
}

static zjms_err_t write_to_page(zjms_message_t *message __attribute__((unused)), void *page)
{
    *(volatile char *)page = 1;
    return ZJMS_OK;
}

CHILD(crashes_in_a_listener)
{
    signal(SIGSEGV, handle_crash);
    void *forbidden = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ok(zjms_consumer_set_listener(open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).consumer, write_to_page,
                                         forbidden));
    send_words(open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE).producer, "a");
    pause();
}

TEST(a_crash_in_a_listener_reaches_the_programs_handler)
{
    route_destination(ROUTE_LIVE);
    assert_exit(child_start(crashes_in_a_listener, NULL), STATUS_OF_CRASH_HANDLER);
}

#ifdef __GLIBC__
/* glibc maps a block of this size by itself, until it has seen a larger one freed. */
CHILD(allocates_a_large_block)
{
    use_everything(ROUTE_LIVE);
    size_t size = 2 << 20;
    void *block = malloc(size);
    ck_assert_uint_ge(malloc_usable_size(block), size + (size_t)getpagesize() / 2);
    free(block);
}

TEST(the_library_leaves_the_allocators_thresholds_alone)
{
    if (SANITIZED)
        test_skip("the sanitizer has its own allocator");
    route_destination(ROUTE_LIVE);
    assert_exit(child_start(allocates_a_large_block, NULL), 0);
}
#endif

static volatile sig_atomic_t ticks;

static void count_tick(int signal_number)
{
    (void)signal_number;
    ticks++;
}

/* F18 */
TEST_EACH(a_timer_signal_neither_cuts_short_nor_stretches_a_call, ALL_ROUTES)
{
    enum { TIMEOUT_MS = 200, AT_MOST_MS = WAIT_LIMIT_MS };
    route_destination(_i);
    struct itimerval every_millisecond = {{0, 1000}, {0, 1000}};
    ck_assert_int_eq(sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_tick}, NULL), 0);
    ck_assert_int_eq(setitimer(ITIMER_REAL, &every_millisecond, NULL), 0);
    test_receiver_t receiver = open_receiver(_i, ZJMS_SESSION_TRANSACTED);
    test_sender_t sender = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE);
    for (int i = 0; i < 50; i++) {
        expect_no_more(sender.producer, receiver.consumer);
        assert_ok(zjms_session_commit(receiver.session));
    }

    zjms_message_t *message;
    int64_t start_ms = clock_boot_ms();
    assert_err(zjms_consumer_receive(receiver.consumer, TIMEOUT_MS, &message), ZJMS_ETIMEDOUT);
    int64_t elapsed_ms = clock_boot_ms() - start_ms;

    assert_ok(zjms_connection_close(sender.connection));
    assert_ok(zjms_connection_close(receiver.connection));
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    ck_assert_int_gt(ticks, 0);
    ck_assert_int_ge(elapsed_ms, TIMEOUT_MS);
    ck_assert_int_lt(elapsed_ms, AT_MOST_MS);
}

static bool other_threads_are_asleep(void)
{
    return strcmp(
               output_of("grep -L '^State:.S' /proc/%d/task/*/status | grep -cv /task/%d/ || true", getpid(), getpid()),
               "0\n") == 0;
}

/* A forked child cannot use Check, whose lock another thread may have held. */
typedef int (*forked_t)(test_sender_t *sender, test_receiver_t *receiver);

static int just_exit(test_sender_t *sender, test_receiver_t *receiver)
{
    (void)sender, (void)receiver;
    /* The leak checker would count what the threads that were not forked had in hand. */
    if (!SANITIZED)
        exit(0);
    return 0;
}

static int run_a_program(test_sender_t *sender, test_receiver_t *receiver)
{
    (void)sender, (void)receiver;
    return execlp("true", "true", (char *)NULL);
}

static int use_the_old_handles(test_sender_t *sender, test_receiver_t *receiver)
{
    zjms_message_t *message, *received;
    zjms_session_t *session;
    bool refused = zjms_message_new_text("child", &message) == ZJMS_OK &&
                   zjms_producer_send(sender->producer, message) == ZJMS_ECLOSED &&
                   zjms_consumer_receive(receiver->consumer, ZJMS_FOREVER, &received) == ZJMS_ECLOSED &&
                   zjms_session_new(sender->connection, ZJMS_AUTO_ACKNOWLEDGE, &session) == ZJMS_ECLOSED;
    zjms_consumer_destroy(&receiver->consumer);
    zjms_session_destroy(&receiver->session);
    zjms_connection_destroy(&receiver->connection);
    zjms_connection_destroy(&sender->connection);
    return refused ? 0 : 1;
}

static int open_its_own(test_sender_t *sender, test_receiver_t *receiver)
{
    (void)sender, (void)receiver;
    const char *name = "queue:own";
    zjms_context_t *context;
    zjms_consumer_t *consumer;
    zjms_message_t *message;
    bool works = zjms_context_new(NULL, ZJMS_AUTO_ACKNOWLEDGE, &context) == ZJMS_OK &&
                 zjms_context_new_consumer(context, name, NULL, &consumer) == ZJMS_OK &&
                 zjms_context_send_text(context, name, "a") == ZJMS_OK &&
                 zjms_consumer_receive(consumer, WAIT_LIMIT_MS, &message) == ZJMS_OK &&
                 zjms_context_close(context) == ZJMS_OK;
    if (!works)
        dprintf(STDERR_FILENO, "%s\n", zjms_error_detail());
    return works ? 0 : 1;
}

static const forked_t forked_children[] = {just_exit, run_a_program, use_the_old_handles, open_its_own};

/* F19 */
TEST_EACH(whatever_a_forked_child_does_the_parent_is_unharmed, 2 * COUNT_OF(forked_children))
{
    enum { FORKS = 5, SENDS_PER_FORK = 400 };
    route_t route = _i % 2 ? ROUTE_LIVE : ROUTE_QUEUE;
    forked_t forked = forked_children[_i / 2];
#ifdef __SANITIZE_THREAD__
    if (forked == open_its_own)
        test_skip("ThreadSanitizer does not allow threads in the fork of a threaded process");
#endif
    hosts_start_dispatchers();
    test_receiver_t receiver = open_receiver(route, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(route, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(zjms_producer_set_delivery_mode(sender.producer, ZJMS_NON_PERSISTENT));
    tally_t *tally = open_tally();
    for (int64_t round = 0; round < FORKS; round++) {
        send_numbered(sender.producer, tally, 0, round * SENDS_PER_FORK, SENDS_PER_FORK);
        receive_numbered(receiver.consumer, tally, 0, 1);
        /* A sanitizer's allocator can be left locked by a fork while another thread is in it. */
        if (SANITIZED)
            WAIT_UNTIL(other_threads_are_asleep());
        pid_t child = fork();
        if (child == 0)
            _exit(forked(&sender, &receiver));
        int status = -1;
        WAIT_UNTIL(waitpid(child, &status, WNOHANG) == child);
        ck_assert_int_eq(status, 0);
        receive_numbered(receiver.consumer, tally, 0, SENDS_PER_FORK - 1);
    }
    expect_no_more(open_sender(route, ZJMS_AUTO_ACKNOWLEDGE).producer, receiver.consumer);
    assert_tally(tally, 0);
}

CHILD(leaves_a_forked_helper_behind)
{
    expect_words(open_receiver(ROUTE_DURABLE, ZJMS_CLIENT_ACKNOWLEDGE).consumer, "a");
    if (SANITIZED)
        WAIT_UNTIL(other_threads_are_asleep());
    if (fork() == 0) {
        puts("forked");
        for (;;)
            pause();
    }
    child_await_parent();
}

/* F19 */
TEST(a_forked_child_does_not_keep_its_dead_parents_messages_or_client_id)
{
    establish_route(ROUTE_DURABLE);
    send_words(open_sender(ROUTE_DURABLE, ZJMS_AUTO_ACKNOWLEDGE).producer, "a");
    process_t *worker = child_start(leaves_a_forked_helper_behind, NULL);
    process_await_output(worker, "forked");

    kill(process_pid(worker), SIGKILL);
    process_wait(worker);

    WAIT_UNTIL(route_figure(ROUTE_DURABLE, "consumers") == 0);
    expect_words(open_receiver(ROUTE_DURABLE, ZJMS_AUTO_ACKNOWLEDGE).consumer, "a:2");
}

CHILD(publishes_and_leaves_a_forked_helper_behind)
{
    test_sender_t sender = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(sender.producer, "a");
    settle(sender.session);
    if (SANITIZED)
        WAIT_UNTIL(other_threads_are_asleep());
    if (fork() == 0) {
        puts("forked");
        for (;;)
            pause();
    }
    child_await_parent();
}

/* F19 */
TEST(a_forked_child_does_not_hide_the_death_of_a_publisher)
{
    hosts_configure_one(NULL);
    test_receiver_t receiver = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_producer_t *producer = open_producer(receiver.session, route_destination(ROUTE_LIVE));
    process_t *publisher = child_start(publishes_and_leaves_a_forked_helper_behind, NULL);
    process_await_output(publisher, "forked");
    expect_words(receiver.consumer, "a");

    kill(process_pid(publisher), SIGKILL);
    process_wait(publisher);

    WAIT_UNTIL(zjms_message_missed_unknown(expect_no_more(producer, receiver.consumer)));
}

CHILD(exits_without_closing)
{
    zjms_producer_t *producer = open_sender((route_t)(*argument - '0'), ZJMS_AUTO_ACKNOWLEDGE).producer;
    assert_ok(zjms_producer_set_delivery_mode(producer, ZJMS_NON_PERSISTENT));
    send_numbered(producer, NULL, 0, 0, 1000);
    exit(0);
}

TEST_EACH(a_program_that_exits_without_closing_loses_nothing, ALL_ROUTES)
{
    zjms_consumer_t *consumer = open_receiver(_i, ZJMS_AUTO_ACKNOWLEDGE).consumer;
    assert_exit(child_start(exits_without_closing, test_format("%d", _i)), 0);
    tally_t *tally = open_tally();
    tally_sent(tally, 0, 0, 1000, TALLY_CONFIRMED);
    receive_numbered(consumer, tally, 0, 1000);
    assert_tally(tally, 0);
}

static void *close_connection(void *connection)
{
    zjms_connection_close(connection);
    return NULL;
}

CHILD(exits_while_another_thread_closes)
{
    test_sender_t sender = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    send_words(sender.producer, "last");
    pthread_t closer;
    ck_assert_int_eq(pthread_create(&closer, NULL, close_connection, sender.connection), 0);
    pthread_detach(closer);
    WAIT_UNTIL(zjms_connection_start(sender.connection) == ZJMS_ECLOSED);
    puts("exiting");
    fflush(stdout);
    exit(0);
}

TEST(an_exit_lets_a_close_on_another_thread_finish)
{
    hosts_configure_one("stall_timeout = 1m\nclose_timeout = 1m\n");
    process_t *subscriber = process_start("zjms-recv topic:" ROUTE_NAME " --count 1 --ready-file ready");
    WAIT_UNTIL(access("ready", F_OK) == 0);
    process_pause(subscriber);
    process_t *publisher = child_start(exits_while_another_thread_closes, "");
    process_await_output(publisher, "exiting");

    process_resume(subscriber);

    ck_assert_str_eq(process_output(assert_exit(subscriber, 0)), "last\n");
    assert_exit(publisher, 0);
}
