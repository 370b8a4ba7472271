/* The reading side of rings. */
#include "link/shm/ring.h"
#include "support/threads.h"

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
