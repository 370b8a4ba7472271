#include "support/threads.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "support/files.h"

/* A thread may sleep for a moment on its way to where it blocks. */
enum { SLEEPING_LOOKS = 8 };

struct task {
    pthread_t thread;
    zjms_err_t (*call)(void *argument);
    void *argument;
    atomic_int thread_id;
    atomic_bool done;
    zjms_err_t result;
    const char *detail;
};

static pthread_mutex_t journal_lock = PTHREAD_MUTEX_INITIALIZER;
static const char *journal = "";
static atomic_bool gate_is_open;

static void *run_task(void *object)
{
    task_t *self = object;
    self->thread_id = gettid();
    self->result = self->call(self->argument);
    self->detail = test_format("%s", zjms_error_detail());
    self->done = true;
    return NULL;
}

task_t *task_start(zjms_err_t (*call)(void *argument), void *argument)
{
    task_t *self = calloc(1, sizeof *self);
    ck_assert_ptr_nonnull(self);
    test_defer(free, self);
    self->call = call;
    self->argument = argument;
    ck_assert_int_eq(pthread_create(&self->thread, NULL, run_task, self), 0);
    return self;
}

static bool is_asleep(const task_t *self)
{
    char *status = files_read(test_format("/proc/self/task/%d/status", self->thread_id), NULL);
    bool asleep = status && strstr(status, "\nState:\tS");
    free(status);
    return asleep;
}

void task_await_blocked(task_t *self)
{
    int looks = 0;
    WAIT_UNTIL(self->done || (is_asleep(self) && ++looks == SLEEPING_LOOKS));
    if (self->done)
        ck_abort_msg("a call that should wait gave \"%s\": %s", zjms_strerror(self->result), self->detail);
}

bool task_is_done(const task_t *self)
{
    return self->done;
}

zjms_err_t task_finish(task_t *self)
{
    WAIT_UNTIL(task_is_done(self));
    pthread_join(self->thread, NULL);
    return self->result == ZJMS_OK ? ZJMS_OK : error_set(self->result, "%s", self->detail);
}

void note(const char *word)
{
    pthread_mutex_lock(&journal_lock);
    journal = test_format("%s%s%s", journal, *journal ? " " : "", word);
    pthread_mutex_unlock(&journal_lock);
}

const char *notes(void)
{
    pthread_mutex_lock(&journal_lock);
    const char *words = journal;
    pthread_mutex_unlock(&journal_lock);
    return words;
}

void expect_notes_at(const char *words, const char *file, int line)
{
    waiter_t waiter = waiter_start();
    for (const char *noted; strcmp(noted = notes(), words) != 0;)
        if (strncmp(noted, words, strlen(noted)) != 0 || !waiter_pause(&waiter))
            ck_abort_msg("%s:%d: the notes are \"%.1000s\", not \"%s\"", file, line, noted, words);
}

void gate_wait(void)
{
    WAIT_UNTIL(gate_is_open);
}

void gate_open(void)
{
    gate_is_open = true;
}
