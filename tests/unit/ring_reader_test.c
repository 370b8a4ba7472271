/* The reading side of rings: waking a thread that waits on them, and a count of frames that has gone wrong. */
#include "link/io/socket.h"
#include "support/threads.h"
#include "unit/endpoint.h"

enum { ROUNDS = 200 };

typedef struct {
    endpoint_t *endpoint;
    reactor_socket_t *socket;
    condition_t changed;
    int signalled, seen;
} rounds_t;

static zjms_err_t follow_rounds(void *argument)
{
    rounds_t *rounds = argument;
    reactor_t *reactor = rounds->endpoint->reactor;
    reactor_lock(reactor);
    while ((rounds->seen = rounds->signalled) < ROUNDS) {
        endpoint_signal(rounds->endpoint);
        reactor_wait(reactor, &rounds->changed, rounds->socket, NEVER);
    }
    endpoint_signal(rounds->endpoint);
    reactor_unlock(reactor);
    return ZJMS_OK;
}

TEST_EACH(a_poll_by_another_thread_does_not_take_the_wake_up_of_a_reader, 2)
{
    static rounds_t rounds;
    rounds = (rounds_t){.endpoint = open_endpoint()};
    assert_ok(socket_open(rounds.endpoint->reactor, ZMQ_DEALER, NULL, NULL, &rounds.socket));
    if (_i)
        ck_assert_ptr_nonnull(socket_ring_poller(rounds.socket));
    task_t *task = task_start(follow_rounds, &rounds);

    while (rounds.signalled < ROUNDS) {
        rounds.signalled++;
        condition_signal(&rounds.changed);
        reactor_read(rounds.socket);
        ENDPOINT_AWAIT(rounds.endpoint, NULL, rounds.seen == rounds.signalled);
    }

    assert_ok(task_finish(task));
    socket_close(&rounds.socket);
}

static void note_frame(void *user __attribute__((unused)), slice_t frame)
{
    note(test_format("%.*s", SLICE_ARGS(frame)));
}

TEST(a_reader_that_has_counted_a_frame_too_many_sends_the_writer_back_to_the_socket)
{
    static ring_t ring;
    ring_writer_t writer = {.ring = &ring};
    ring_reader_t reader = {.ring = &ring, .on_frame = note_frame};
    ring_set_open(&reader, true);
    ck_assert_int_eq(ring_write(&writer, slice_of("a"), 0), RING_MUST_WAKE);
    ring_read(&reader);
    ring_count_socket_frame(&reader);
    ck_assert_int_eq(ring_write(&writer, slice_of("b"), 0), RING_MUST_WAKE);

    ring_read(&reader);

    ck_assert_str_eq(notes(), "a b");
    ck_assert_int_eq(ring_write(&writer, slice_of("c"), 1), RING_REFUSED);
}
