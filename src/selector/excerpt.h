/* Quotes a user's text safely inside an error message. */
#ifndef SELECTOR_EXCERPT_H
#define SELECTOR_EXCERPT_H

#include "base/slice.h"

/* By value so that it can be written inside a printf call. */
typedef struct {
    char text[128];
} excerpt_t;

/* The text on one line, cut short if it is long, with ? for anything unprintable. */
excerpt_t excerpt_of(slice_t text);

#endif
