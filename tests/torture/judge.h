/* The checker: it reads the workers' diaries and counts what went wrong at each sink. */
#ifndef TORTURE_JUDGE_H
#define TORTURE_JUDGE_H

#include <stdio.h>

#include "torture/board.h"

typedef struct judge judge_t;

/* Each place where a stream goes back to a message that is new is noted in `log`. */
judge_t *judge_new(board_t *board, FILE *log);
void judge_destroy(judge_t **self_p);

/* Take in what the workers have noted. Returns how many messages were confirmed or received for the first time. */
uint64_t judge_read(judge_t *self);
/* Call when the readers' host has lost power, with its workers dead, and their diaries read. */
void judge_note_power_cut(judge_t *self);
int64_t judge_confirmed(const judge_t *self);
/* Whether the last confirmed message of each stream has reached all its sinks. */
bool judge_has_seen_the_end(const judge_t *self);
/* Whether a confirmed message, or part of a transaction, has yet to come. It looks at every message. */
bool judge_misses_any(judge_t *self);
/* Whether a message has already been doubled or reordered. It looks at every message. */
bool judge_has_found_a_fault(judge_t *self);
/* Print the counts. True if nothing was lost, doubled, reordered, invented or torn. */
bool judge_report(judge_t *self, FILE *out);

#endif
