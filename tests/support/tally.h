/*
 * The checker of numbered messages. A stream is one sender's messages, numbered from 0 in the order sent; a reader is
 * whatever should see a stream in order. Sends and receipts may be recorded in either order, from any thread. It needs
 * no test around it.
 */
#ifndef SUPPORT_TALLY_H
#define SUPPORT_TALLY_H

#include <stdbool.h>
#include <stdint.h>

enum { TALLY_MAX_STREAMS = 512, TALLY_MAX_READERS = 512 };

typedef struct tally tally_t;

typedef enum {
    TALLY_NOT_SENT,  /* refused or rolled back: it must not arrive */
    TALLY_CONFIRMED, /* it must arrive */
    TALLY_IN_DOUBT,  /* it may arrive */
} tally_fate_t;

typedef struct {
    uint64_t received;  /* distinct messages */
    uint64_t lost;      /* confirmed and never received */
    uint64_t doubled;   /* received again with no mark of redelivery */
    uint64_t reordered; /* given unmarked to a reader that already had a later one */
    uint64_t invented;  /* received and never sent */
    uint64_t repeated;  /* received again, marked redelivered: a fault only where the test says so */
    char summary[256];  /* the counts, and an example of a fault */
} tally_result_t;

tally_t *tally_new(void);
void tally_destroy(tally_t **self_p);

/* Record `count` messages from `first` on. A later fate replaces an earlier one. */
void tally_sent(tally_t *self, int stream, int64_t first, int64_t count, tally_fate_t fate);
void tally_received(tally_t *self, int reader, int stream, int64_t number, bool redelivered);

tally_result_t tally_result(tally_t *self);
/* Nothing lost, doubled, reordered or invented. */
bool tally_is_clean(const tally_result_t *result);

/* In a test: the tally is clean, and at most this many messages were repeated. */
#define assert_tally(tally, most_repeated)                                                             \
    do {                                                                                               \
        tally_result_t result_ = tally_result(tally);                                                  \
        ck_assert_msg(tally_is_clean(&result_) && result_.repeated <= (uint64_t)(most_repeated), "%s", \
                      result_.summary);                                                                \
    } while (0)

#endif
