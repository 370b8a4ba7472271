/*
 * Runs the ring's own code through every interleaving of a writer, a reader and a slow socket, and kills the writer at
 * every step. Each access to shared memory is a step. The ring's atomics are all sequentially consistent, so
 * interleavings cover all that they can do.
 *
 * To take a step, an actor runs again from its start. Its earlier steps give the results that they gave before, the
 * next one is carried out, and the one after that jumps back here.
 */
#include <setjmp.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/test.h"

static uint32_t step_load(const _Atomic uint32_t *word);
static uint32_t step_exchange(_Atomic uint32_t *word, uint32_t value, bool is_observed);
static void step_copy(void *to, const void *from, size_t size);

#define ring_write stepped_ring_write
#define ring_set_open stepped_ring_set_open
#define ring_read stepped_ring_read
#define ring_count_socket_frame stepped_ring_count_socket_frame
#include "base/numbers.h"
#include "link/shm/ring.h"
#undef atomic_load
#undef atomic_store
#undef atomic_exchange
#undef memcpy
#define atomic_load(word) step_load(word)
#define atomic_store(word, value) step_exchange(word, value, false)
#define atomic_exchange(word, value) step_exchange(word, value, true)
#define memcpy step_copy
#include "link/shm/ring.c" // NOLINT(bugprone-suspicious-include)
#undef memcpy

/* Three of the largest frames fill the ring. The counters start just before they wrap, and so does the first head. */
enum { FRAMES = 4, MOST_STEPS = 128, SEEN_SLOTS = 1 << 19 };
#define FIRST_POSITION (UINT32_MAX - 3)
#define FIRST_SOCKET_FRAME UINT32_MAX

typedef enum { WOKEN = 1, SOCKET_READABLE = 2, DISCONNECTED = 4 } event_t;

typedef struct {
    size_t steps;
    uint64_t history; /* a hash of all that it has observed */
    bool is_done;
} actor_t;

typedef struct {
    actor_t actors[2];
    uint32_t words[4];
    int socket[FRAMES];
    int sent, arrived, taken; /* on the socket */
    int sends_returned, handled;
    bool is_woken, is_killed;
} world_t;

enum { WRITER, READER };

static ring_t the_ring;
static _Atomic uint32_t *const the_words[] = {&the_ring.written, &the_ring.wants_wake, &the_ring.is_open,
                                              &the_ring.read};
static world_t the_world;
static unsigned the_long_frames; /* a bit for each frame that is too long for the ring */
static char the_frames[FRAMES][RING_FRAME_MOST + 1];
static struct {
    uint32_t value;
    char bytes[RING_FRAME_MOST]; /* what was read from the ring, or overwritten in it */
    char *overwritten;
    size_t size;
} the_steps[2][MOST_STEPS];
static struct {
    int actor;
    size_t next;
    bool has_stepped;
    jmp_buf exit;
} the_run;
static uint64_t the_seen[SEEN_SLOTS];
static size_t the_state_count;
static unsigned the_ring_frames; /* a bit for each frame that has gone through the ring in some interleaving */

static uint64_t mix(uint64_t hash, uint64_t value)
{
    const uint64_t odd = 0x9e3779b97f4a7c15U;
    hash = ((hash + odd) ^ value) * odd;
    hash = (hash ^ hash >> 32) * odd;
    return hash ^ hash >> 32;
}

#define STEP the_steps[the_run.actor][the_run.next - 1]

/* Returns whether this is the step to carry out, rather than one to repeat. */
static bool begin_step(void)
{
    actor_t *actor = &the_world.actors[the_run.actor];
    if (the_run.has_stepped)
        longjmp(the_run.exit, 1);
    if (the_run.next++ < actor->steps)
        return false;
    if (++actor->steps > MOST_STEPS)
        ck_abort_msg("an actor does not come to an end");
    STEP.overwritten = NULL;
    return the_run.has_stepped = true;
}

static void observe(uint32_t value)
{
    STEP.value = value;
    the_world.actors[the_run.actor].history = mix(the_world.actors[the_run.actor].history, value);
}

static uint32_t step_load(const _Atomic uint32_t *word)
{
    if (begin_step())
        observe(*word);
    return STEP.value;
}

static uint32_t step_exchange(_Atomic uint32_t *word, uint32_t value, bool is_observed)
{
    if (begin_step()) {
        observe(is_observed ? *word : 0);
        *word = value;
    }
    return STEP.value;
}

static void step_copy(void *to, const void *from, size_t size)
{
    bool is_new = begin_step();
    if (the_run.actor == WRITER && is_new) {
        memcpy(STEP.bytes, STEP.overwritten = to, STEP.size = size);
        memcpy(to, from, size);
    } else if (the_run.actor == READER) {
        if (is_new)
            memcpy(STEP.bytes, from, size);
        for (size_t i = 0; is_new && i < MIN(size, sizeof(frame_head_t)); i++)
            observe((unsigned char)STEP.bytes[i]);
        memcpy(to, STEP.bytes, size);
    }
}

static void run_writer(void)
{
    ring_writer_t writer = {&the_ring, FIRST_POSITION, FIRST_POSITION};
    uint32_t socket_frames = FIRST_SOCKET_FRAME;
    for (int i = 0; i < FRAMES; i++) {
        slice_t frame = {the_frames[i], RING_FRAME_MOST + (the_long_frames >> i & 1)};
        ring_outcome_t outcome = ring_write(&writer, frame, socket_frames);
        if (outcome == RING_MUST_WAKE && begin_step())
            the_world.is_woken = true;
        if (outcome == RING_REFUSED && begin_step())
            the_world.socket[the_world.sent++] = i;
        socket_frames += outcome == RING_REFUSED;
        the_ring_frames |= (unsigned)(outcome != RING_REFUSED) << i;
        the_world.sends_returned = MAX(the_world.sends_returned, i + 1);
    }
}

static void handle_frame(void *count, slice_t frame)
{
    int *handled = count;
    if (*handled == FRAMES || frame.size != RING_FRAME_MOST ||
        (the_run.has_stepped && memcmp(frame.data, the_frames[*handled], frame.size) != 0))
        ck_abort_msg("frame %d is out of order or damaged", *handled);
    ++*handled;
    the_world.handled = MAX(the_world.handled, *handled);
}

static uint32_t wait_for_events(void)
{
    bool is_readable = the_world.taken < the_world.arrived;
    uint32_t events = (the_world.is_woken ? WOKEN : 0) | (is_readable ? SOCKET_READABLE : 0);
    /* A dead writer's wake-up may vanish with its descriptor. */
    if (the_world.is_killed)
        events = is_readable ? SOCKET_READABLE : DISCONNECTED;
    if (!the_run.has_stepped && the_run.next == the_world.actors[READER].steps && events == 0)
        longjmp(the_run.exit, 1);
    if (begin_step()) {
        the_world.is_woken = false;
        observe(events | (is_readable ? (uint32_t)the_world.socket[the_world.taken++] << 8 : 0));
    }
    return STEP.value;
}

static void run_reader(void)
{
    int handled = 0;
    ring_reader_t reader = {&the_ring, handle_frame, &handled, FIRST_SOCKET_FRAME, FIRST_POSITION, FIRST_POSITION};
    ring_set_open(&reader, true);
    for (uint32_t events = 0; !(events & DISCONNECTED);) {
        events = wait_for_events();
        ring_read(&reader);
        if (events & SOCKET_READABLE) {
            handle_frame(&handled, (slice_t){the_frames[events >> 8], RING_FRAME_MOST});
            ring_count_socket_frame(&reader);
        }
    }
}

/* Returns false if the actor has ended or is blocked. */
static bool take_step(int actor)
{
    the_run.actor = actor;
    the_run.next = 0;
    the_run.has_stepped = false;
    if (the_world.actors[actor].is_done)
        return false;
    if (setjmp(the_run.exit) == 0) {
        (the_run.actor == WRITER ? run_writer : run_reader)();
        the_world.actors[the_run.actor].is_done = true;
    }
    return the_run.has_stepped;
}

static bool is_new_state(void)
{
    const world_t *world = &the_world;
    uint64_t hash = mix(mix(mix(0, (uint64_t)world->arrived), world->is_woken), world->is_killed);
    for (size_t i = 0; i < COUNT_OF(world->actors); i++)
        hash = mix(mix(hash, world->actors[i].steps), world->actors[i].history);
    hash = mix(hash, the_ring.wants_wake);
    size_t slot = hash % SEEN_SLOTS;
    for (; the_seen[slot] != 0; slot = (slot + 1) % SEEN_SLOTS)
        if (the_seen[slot] == hash)
            return false;
    the_seen[slot] = hash;
    if (++the_state_count == SEEN_SLOTS / 2)
        ck_abort_msg("there are too many states");
    return true;
}

/* The reader must have every frame that was sent, up to the first that the socket lost. */
static void check_end(void)
{
    int expected = the_world.arrived < the_world.sent ? the_world.socket[the_world.arrived] : the_world.sends_returned;
    if (the_world.handled < expected || (!the_world.is_killed && the_world.handled != FRAMES))
        ck_abort_msg("the reader is left with %d frames of %d", the_world.handled, expected);
}

typedef enum { MOVE_WRITER = WRITER, MOVE_READER = READER, MOVE_SOCKET, MOVE_KILL, MOVES } move_t;

static bool make_move(move_t move)
{
    if (move != MOVE_READER && the_world.is_killed)
        return false;
    if (move == MOVE_SOCKET)
        return the_world.arrived < the_world.sent && ++the_world.arrived;
    if (move == MOVE_KILL)
        return the_world.is_killed = true;
    return take_step((int)move);
}

static void explore(void) // NOLINT(misc-no-recursion)
{
    if (!is_new_state())
        return;
    for (size_t i = 0; i < COUNT_OF(the_words); i++)
        the_world.words[i] = *the_words[i];
    const world_t before = the_world;
    bool can_go_on = false;
    for (move_t move = 0; move < MOVES; move++) {
        if (!make_move(move)) {
            the_world = before;
            continue;
        }
        can_go_on |= move != MOVE_KILL;
        explore();
        size_t step = before.actors[WRITER].steps;
        if (move == MOVE_WRITER && the_steps[WRITER][step].overwritten)
            memcpy(the_steps[WRITER][step].overwritten, the_steps[WRITER][step].bytes, the_steps[WRITER][step].size);
        the_world = before;
        for (size_t i = 0; i < COUNT_OF(the_words); i++)
            *the_words[i] = before.words[i];
    }
    if (!can_go_on)
        check_end();
}

TEST_EACH(frames_keep_their_order_and_none_is_left_behind_in_any_interleaving, 1 << FRAMES)
{
#ifdef __SANITIZE_THREAD__
    test_skip("it has only one thread");
#endif
    the_long_frames = (unsigned)_i;
    for (int i = 0; i < FRAMES; i++)
        memset(the_frames[i], 'a' + i, sizeof the_frames[i]);
    the_ring.written = the_ring.read = FIRST_POSITION;

    explore();

    ck_assert_uint_eq(the_ring_frames, (1U << FRAMES) - 1 - the_long_frames);
    if (getenv("TEST_VERBOSE"))
        printf("%zu states\n", the_state_count);
}
