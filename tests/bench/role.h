/* A producer's or consumer's part in a trial, which is the same for every peer: numbering, checking, pacing, timing. */
#ifndef BENCH_ROLE_H
#define BENCH_ROLE_H

#include "bench/board.h"
#include "bench/venue.h"

/* The start of each body. Its last eight bytes repeat `sequence`. */
typedef struct {
    uint64_t sequence; /* within the stream */
    uint32_t stream;   /* one for each producer and lane */
    uint32_t is_last;
    int64_t due_ns; /* when it should have been sent */
} clock_anchor_t;

typedef struct role {
    const struct peer *peer;
    const load_t *load;
    const venue_t *venue;
    board_t *board;
    int index;     /* among the producers, or among the consumers */
    uint64_t lead; /* how far a producer may run ahead of the slowest consumer */
    char name[32]; /* of the destination; each trial has a new one */

    /* After role_next: what to send, and where. */
    char *body;
    int lane;

    tally_t *tally;
    clock_anchor_t clock_anchor;
    uint64_t count;
    uint64_t allowed; /* `count` may reach this before the consumers are looked at again */
    int64_t started_ns;
    uint64_t *expected; /* for each stream */
    uint32_t open_streams;
    bool *was_taken; /* for each message, where they come in no set order */
} role_t;

/* End the process, and so fail the trial. */
_Noreturn void role_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define require(condition) ((condition) ? (void)0 : role_fail("%s:%d: %s failed", __FILE__, __LINE__, #condition))

void role_init(role_t *self, tally_t *tally);
/* A consumer calls this once it has subscribed. */
void role_ready(role_t *self);
/* Prepare the next message, or return false if the last has been sent. The first call waits for the start. */
bool role_next(role_t *self);
/* Check a received message, and return whether more will come. */
bool role_take(role_t *self, const void *body, size_t size);
/* Add to the latencies, if they are being measured. Only one process may. */
void role_record(role_t *self, int64_t elapsed_ns);
/* Check the reply in a round trip. */
void role_take_reply(const role_t *self, const void *body, size_t size);

static inline bool role_is_stopping(const role_t *self)
{
    return atomic_load_explicit(&self->board->phase, memory_order_relaxed) == PHASE_STOPPING;
}

#endif
