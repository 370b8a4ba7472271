/* What the kinds of worker share. */
#ifndef TORTURE_WORKER_STATE_H
#define TORTURE_WORKER_STATE_H

#include <pthread.h>

#include "torture/worker.h"

enum { IDLE_MS = 20, RETRY_MS = 5 };

typedef struct {
    int64_t number;
    uint32_t stream;
    uint32_t life;
} label_t;

typedef struct {
    board_t *board;
    diary_t *diary;
    const role_t *role;
    int host;
    uint32_t life;
    unsigned seed;
    pthread_mutex_t diary_lock;
    pthread_mutex_t member_lock;
    uint32_t member;       /* the last that a sender was seen to use */
    int64_t unmoved_below; /* the numbers below this were sent to no later member */
    zjms_connection_t *connection;
    zjms_session_t *session;
    zjms_consumer_t *consumer;
    zjms_producer_t *producer;
    zjms_producer_t *second_producer;
} worker_t;

/* False for a message that no sender made. */
bool label_read(const zjms_message_t *message, label_t *label);

void worker_note(worker_t *self, event_t event);
/* Whether a call succeeded. Only the errors that the faults can cause let the worker live. */
bool worker_check(const worker_t *self, zjms_err_t err, const char *call);
/* Gives NULL after a timeout or a fault. */
zjms_message_t *worker_receive(worker_t *self, int64_t timeout_ms);
void worker_note_receipt(worker_t *self, zjms_message_t *message);
/* A number for the host whose dispatcher it uses. */
uint32_t worker_member(worker_t *self);
/* A sender calls this with each outcome, so that its moves are noted. */
void worker_watch_member(worker_t *self, int64_t confirmed_below);

#define SUCCEEDS(self, call) worker_check(self, call, #call)
#define PERSIST(self, call)       \
    while (!SUCCEEDS(self, call)) \
    pause_ms(RETRY_MS)

_Noreturn void settler_run(worker_t *self);
_Noreturn void quoter_run(worker_t *self);
_Noreturn void newcomer_run(worker_t *self);

#endif
