/* For tests of what happens on other threads: calls made in the background, a journal of events, and a gate. */
#ifndef SUPPORT_THREADS_H
#define SUPPORT_THREADS_H

#include "support/wait.h"

typedef struct task task_t;

task_t *task_start(zjms_err_t (*call)(void *argument), void *argument);
/* Wait until its thread is asleep inside the call. Fails if the call returns instead. */
void task_await_blocked(task_t *self);
bool task_is_done(const task_t *self);
/* Wait for the call's result, and take over its error detail. Every task must be finished, once. */
zjms_err_t task_finish(task_t *self);

/* Add a word to the test's journal, from any thread. */
void note(const char *word);
/* The journal so far, with a space between words. */
const char *notes(void);
void expect_notes_at(const char *words, const char *file, int line);

/* Wait until the journal reads just so. Fails as soon as it cannot. */
#define expect_notes(words) expect_notes_at(words, __FILE__, __LINE__)

/* The test's one gate starts shut. */
void gate_wait(void);
void gate_open(void);

#endif
