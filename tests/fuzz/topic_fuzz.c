/*
 * Frames from publishers, each after a byte that gives its size, into a real subscriber. However they are made, every
 * message that is counted as waiting can be taken or is counted again as expired or missed, and all its cost is
 * returned. The size of the input chooses on_slow, and the input is also read as the last values to start with.
 * Each publisher has a frame pool in which the latest frame lies, for references to name.
 */
#include <stdlib.h>

#include "base/numbers.h"
#include "link/sub/subscriber_state.h"

static void ignore(void *user)
{
    (void)user;
}

static frame_pool_t *pool;

static void share(subscriber_t *subscriber, slice_t bytes)
{
    zmq_msg_t frame;
    if (frame_pool_allocate(pool, bytes.size, &frame)) {
        frame_pool_write(zmq_msg_data(&frame), bytes);
        zmq_msg_close(&frame);
    }
    LIST_EACH (publisher_link_t, link, &subscriber->links, in_subscriber)
        if (!link->pool && !link->has_ended)
            link->pool = pool_view_new(frame_pool_fd(pool));
}

static void feed(subscriber_t *subscriber, const uint8_t *data, size_t size)
{
    zmq_msg_t frame;
    if (zmq_msg_init_size(&frame, size) != 0)
        abort();
    memcpy(zmq_msg_data(&frame), data, size);
    publisher_links_on_frame(subscriber, &frame);
    zmq_msg_close(&frame);
    share(subscriber, (slice_t){(const char *)data, size});
}

static void start_with_values(subscriber_t *subscriber, slice_t values)
{
    snapshot_t *snapshot;
    block_t *block = block_new_copy(values, &values);
    if (!block || snapshot_new((uid128_t){0}, &snapshot) != ZJMS_OK)
        abort();
    snapshot_add(snapshot, (uid128_t){0}, 0, values, block);
    block_release(block);
    subscriber_start_with(subscriber, snapshot);
}

static void drain(subscriber_t *subscriber)
{
    subscriber->catch_up.is_waiting = false; /* as its timer would */
    inbox_release_due(&subscriber->inbox, NEVER);
    for (arrival_t arrival; subscriber_take(subscriber, &arrival);) {
        zjms_message_t *message = NULL;
        message_new_received(&arrival, &message);
        zjms_message_destroy(&message);
    }
    if (subscriber->counters->waiting != 0 || subscriber->charged_cost != 0 || subscriber->uncharged_cost != 0 ||
        subscriber->droppable_cost != 0 || subscriber->conflation.keys.count != 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static reactor_t *reactor;
    static _Atomic uint64_t generations[HOME_GENERATIONS];
    if (!reactor && reactor_new(&reactor) != ZJMS_OK)
        abort();
    /* With no socket it sends nothing, and with no end record announced it reads no file. */
    const home_t home = {.generations = generations};
    subscriber_file_t file = {0};
    subscriber_t subscriber = {.reactor = reactor,
                               .home = &home,
                               .on_slow = (zjms_on_slow_t)(size % 3),
                               .on_ready = ignore,
                               .file = &file,
                               .counters = &file.counters,
                               .due = {.fire = ignore}};
    reactor_lock(reactor);
    inbox_init(&subscriber.inbox);
    if (publisher_links_init(&subscriber) != ZJMS_OK || !(pool = frame_pool_new()))
        abort();
    for (size_t at = 0; at < size;) {
        size_t frame_size = MIN(data[at], size - at - 1);
        feed(&subscriber, data + at + 1, frame_size);
        at += 1 + frame_size;
    }
    start_with_values(&subscriber, (slice_t){(const char *)data, size});
    drain(&subscriber);
    snapshot_destroy(&subscriber.snapshot);
    conflation_free(&subscriber);
    reactor_stop_timer(&subscriber.due);
    publisher_links_free(&subscriber);
    inbox_free(&subscriber.inbox);
    frame_pool_destroy(&pool);
    reactor_unlock(reactor);
    return 0;
}
