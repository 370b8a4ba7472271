#include "support/tally.h"

#include <assert.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"

/* Each message has one byte: its fate, and this bit. */
enum { RECEIVED = 0x40 };

/* A number past this is damage, and must not decide how much memory is taken. */
#define MAX_NUMBER ((int64_t)1 << 30)

struct tally {
    pthread_mutex_t lock;
    buffer_t streams[TALLY_MAX_STREAMS];
    int64_t *next_numbers[TALLY_MAX_READERS]; /* for each stream, one past the highest that the reader has had */
    tally_result_t seen;                      /* the faults that show on receipt; the summary has the first */
};

tally_t *tally_new(void)
{
    tally_t *self = calloc(1, sizeof *self);
    if (!self)
        abort();
    pthread_mutex_init(&self->lock, NULL);
    return self;
}

void tally_destroy(tally_t **self_p)
{
    tally_t *self = *self_p;
    if (!self)
        return;
    for (int stream = 0; stream < TALLY_MAX_STREAMS; stream++)
        buffer_free(&self->streams[stream]);
    for (int reader = 0; reader < TALLY_MAX_READERS; reader++)
        free(self->next_numbers[reader]);
    pthread_mutex_destroy(&self->lock);
    free(self);
    *self_p = NULL;
}

static char *state_of(tally_t *self, int stream, int64_t number)
{
    buffer_t *states = &self->streams[stream];
    while (states->size <= (size_t)number && !states->failed)
        buffer_append(states, &(char){TALLY_NOT_SENT}, 1);
    if (states->failed)
        abort();
    return &states->data[number];
}

static int64_t *next_number_of(tally_t *self, int reader, int stream)
{
    if (!self->next_numbers[reader] && !(self->next_numbers[reader] = calloc(TALLY_MAX_STREAMS, sizeof(int64_t))))
        abort();
    return &self->next_numbers[reader][stream];
}

static void count_fault(tally_result_t *result, uint64_t *count, const char *what, int stream, int64_t number)
{
    ++*count;
    if (!*result->summary)
        snprintf(result->summary, sizeof result->summary, "; number %" PRId64 " of stream %d was %s", number, stream,
                 what);
}

void tally_sent(tally_t *self, int stream, int64_t first, int64_t count, tally_fate_t fate)
{
    assert(stream >= 0 && stream < TALLY_MAX_STREAMS && first >= 0 && first + count <= MAX_NUMBER);
    pthread_mutex_lock(&self->lock);
    for (int64_t number = first; number < first + count; number++) {
        char *state = state_of(self, stream, number);
        *state = (char)((*state & RECEIVED) | (int)fate);
    }
    pthread_mutex_unlock(&self->lock);
}

static void note_receipt(tally_t *self, int reader, int stream, int64_t number, bool redelivered)
{
    tally_result_t *seen = &self->seen;
    char *state = state_of(self, stream, number);
    int64_t *next_number = next_number_of(self, reader, stream);
    if (*state & RECEIVED && redelivered)
        seen->repeated++;
    else if (*state & RECEIVED)
        count_fault(seen, &seen->doubled, "doubled", stream, number);
    else if (number < *next_number && !redelivered)
        count_fault(seen, &seen->reordered, "reordered", stream, number);
    *state |= RECEIVED;
    if (number >= *next_number)
        *next_number = number + 1;
}

void tally_received(tally_t *self, int reader, int stream, int64_t number, bool redelivered)
{
    assert(reader >= 0 && reader < TALLY_MAX_READERS);
    pthread_mutex_lock(&self->lock);
    if (stream < 0 || stream >= TALLY_MAX_STREAMS || number < 0 || number >= MAX_NUMBER)
        count_fault(&self->seen, &self->seen.invented, "invented", stream, number);
    else
        note_receipt(self, reader, stream, number, redelivered);
    pthread_mutex_unlock(&self->lock);
}

tally_result_t tally_result(tally_t *self)
{
    pthread_mutex_lock(&self->lock);
    tally_result_t counted = self->seen;
    for (int stream = 0; stream < TALLY_MAX_STREAMS; stream++)
        for (int64_t number = 0; number < (int64_t)self->streams[stream].size; number++) {
            char state = self->streams[stream].data[number];
            counted.received += (state & RECEIVED) != 0;
            if (state == TALLY_CONFIRMED)
                count_fault(&counted, &counted.lost, "lost", stream, number);
            else if (state == (RECEIVED | TALLY_NOT_SENT))
                count_fault(&counted, &counted.invented, "invented", stream, number);
        }
    pthread_mutex_unlock(&self->lock);

    tally_result_t result = counted;
    snprintf(result.summary, sizeof result.summary,
             "%" PRIu64 " received, %" PRIu64 " lost, %" PRIu64 " doubled, %" PRIu64 " reordered, %" PRIu64
             " invented, %" PRIu64 " repeated%.70s",
             result.received, result.lost, result.doubled, result.reordered, result.invented, result.repeated,
             counted.summary);
    return result;
}

bool tally_is_clean(const tally_result_t *result)
{
    return result->lost + result->doubled + result->reordered + result->invented == 0;
}
