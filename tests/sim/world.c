#include "sim/world.h"

#include <stdarg.h>
#include <stdio.h>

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
    fprintf(stderr, "at %" PRId64 " ms: %s\n", world->now_ms, text);
    abort();
}

seeds_t seeds_of(int test, uint64_t usual_count)
{
    const char *first_text = getenv("TEST_SEED");
    const char *count_text = getenv("TEST_SEEDS");
    uint64_t count = count_text ? strtoull(count_text, NULL, 10) : first_text ? 1 : usual_count;
    /* The runs of a test may differ in more than their seeds, so a lone seed goes to each. */
    uint64_t offset = first_text && !count_text ? 0 : (uint64_t)test * count;
    uint64_t first = (first_text ? strtoull(first_text, NULL, 10) : 1) + offset;
    return (seeds_t){first - 1, count};
}

bool seeds_next(seeds_t *self)
{
    if (self->left == 0)
        return false;
    self->left--;
    fprintf(stderr, "TEST_SEED=%" PRIu64 "\n", ++self->seed);
    return true;
}

void world_add_nodes(world_t *world, unsigned count)
{
    world->now_ms = 1000;
    world->node_count = count;
    for (node_t *node = world->nodes; node < world->nodes + count; node++) {
        *node = (node_t){.world = world, .id = roll_uid(world)};
        node->clock_offset_ms = (int64_t)roll(world, 100000000);
        list_init(&node->delivery_logs);
    }
}

void world_destroy(world_t *world)
{
    for (unsigned i = 0; i < world->node_count; i++)
        node_free(&world->nodes[i]);
    for (unsigned i = 0; i < ACTORS; i++)
        actor_free(&world->actors[i]);
    for (unsigned i = 0; i < world->subscriptions.count; i++) {
        const announcement_t *known = DEQUE_AT(announcement_t, &world->subscriptions, i);
        const char *texts[] = {known->name,      known->topic, known->selector, known->subscription_name,
                               known->client_id, known->user};
        for (size_t k = 0; k < COUNT_OF(texts); k++)
            free((char *)texts[k]);
    }
    deque_free(&world->subscriptions);
    free(world);
}

/* The command is read from `copy`, since the pipe may grow while the command is handled. */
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
