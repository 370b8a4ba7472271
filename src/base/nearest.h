/* Finding the known name that a mistyped one most resembles, for "did you mean" hints. */
#ifndef BASE_NEAREST_H
#define BASE_NEAREST_H

#include "base/slice.h"

enum { NEAREST_MAX_SIZE = 280 };

/* Start with {.typed = ...}. */
typedef struct {
    slice_t typed;
    char best[NEAREST_MAX_SIZE + 1]; /* empty until something is offered */
    size_t distance;                 /* in edits, ignoring case */
} nearest_t;

void nearest_offer(nearest_t *self, slice_t candidate);
/* Whether `best` is so like what was typed that it is probably what was meant. */
bool nearest_is_close(const nearest_t *self);

#endif
