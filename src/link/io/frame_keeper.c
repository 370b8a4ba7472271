#include "link/io/frame_keeper.h"

/* Smaller frames may lie in a shared buffer or on the stack, and larger ones are too much to hold. */
enum { SMALLEST_SIZE = 16 << 10, LARGEST_SIZE = 4 << 20, PERIOD_MS = 100 };
/* Frames that are further apart are not in one heap. malloc maps the first large ones separately. */
enum { HEAP_SPAN = 64 << 20 };

static void end_period(void *keeper)
{
    frame_keeper_t *self = keeper;
    zmq_msg_move(&self->earlier, &self->highest);
    if (zmq_msg_size(&self->earlier) > 0)
        reactor_start_timer(self->reactor, &self->period, clock_boot_ms() + PERIOD_MS);
}

void frame_keeper_init(frame_keeper_t *self, reactor_t *reactor)
{
    *self = (frame_keeper_t){.reactor = reactor, .period = {.fire = end_period, .user = self}};
    zmq_msg_init(&self->highest);
    zmq_msg_init(&self->earlier);
}

void frame_keeper_free(frame_keeper_t *self)
{
    reactor_stop_timer(&self->period);
    zmq_msg_close(&self->highest);
    zmq_msg_close(&self->earlier);
}

void frame_keeper_offer(frame_keeper_t *self, zmq_msg_t *frame)
{
    size_t size = zmq_msg_size(frame);
    if (size < SMALLEST_SIZE || size > LARGEST_SIZE)
        return;
    /* The difference wraps round for a frame that lies higher. */
    uintptr_t depth = (uintptr_t)zmq_msg_data(&self->highest) - (uintptr_t)zmq_msg_data(frame);
    if (zmq_msg_size(&self->highest) == 0 || depth > HEAP_SPAN)
        zmq_msg_copy(&self->highest, frame);
    if (!reactor_timer_is_running(&self->period))
        reactor_start_timer(self->reactor, &self->period, clock_boot_ms() + PERIOD_MS);
}
