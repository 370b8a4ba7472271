/* Any bytes as a ring's counter and contents. Its reader stays inside the ring, ends, and reports damage only once. */
#include <stdlib.h>

#include "base/numbers.h"
#include "link/shm/ring.h"

static void on_frame(void *damage_count, slice_t frame)
{
    int *damages = damage_count;
    if (*damages > 0 || frame.size > RING_FRAME_MOST)
        abort();
    *damages += frame.data == NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static ring_t ring;
    uint32_t counters[2];
    if (size < sizeof counters)
        return 0;
    memcpy(counters, data, sizeof counters);
    memset(ring.bytes, 0, sizeof ring.bytes);
    for (size_t i = sizeof counters; i < MIN(size, (size_t)RING_CAPACITY); i++)
        ring.bytes[(counters[0] + i - sizeof counters) % RING_CAPACITY] = (char)data[i];
    ring.written = counters[0] + counters[1];

    int damages = 0;
    ring_reader_t reader = {&ring, on_frame, &damages, 0, counters[0], counters[0]};
    ring_read(&reader);
    ring_count_socket_frame(&reader);
    ring_read(&reader);
    if (reader.read - counters[0] > counters[1])
        abort();
    return 0;
}
