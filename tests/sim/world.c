#include "sim/world.h"

#include "support/test.h"

const char *const queue_names[QUEUES] = {"queue:ordered", "queue:selected", "queue:grouped", "queue:DLQ.selected"};

/* SplitMix64. */
uint64_t roll(world_t *world, uint64_t sides)
{
    uint64_t mixed = world->dice += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebU;
    return (mixed ^ mixed >> 31) % sides;
}

uid128_t roll_uid(world_t *world)
{
    uid128_t uid;
    for (size_t i = 0; i < UID_SIZE; i++)
        uid.bytes[i] = (uint8_t)roll(world, 256);
    return uid;
}

void world_fail(const world_t *world, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    ck_abort_msg("TEST_SEED=%" PRIu64 ", at %" PRId64 " ms: %s", world->seed, world->now_ms, text);
    abort();
}

/* The command is read from `copy`, as the pipe may grow while it is handled. */
bool pipe_next(pipe_t *self, command_t *command, buffer_t *copy)
{
    if (self->read == self->bytes.size)
        return false;
    scan_t scan = scan_of((slice_t){self->bytes.data + self->read, self->bytes.size - self->read});
    slice_t packed = scan_skip(&scan, 1);
    buffer_clear(copy);
    buffer_append(copy, packed.data, packed.size);
    self->read += packed.size;
    if (self->read == self->bytes.size)
        self->read = self->bytes.size = 0;
    scan = scan_of(buffer_slice(copy));
    if (!command_scan(&scan, command))
        abort();
    return true;
}

void pipe_clear(pipe_t *self)
{
    buffer_free(&self->bytes);
    self->read = 0;
}
