/* Callbacks that write in the journal, calls in the shape that task_start takes, and a worker to kill. */
#ifndef SUPPORT_CALLS_H
#define SUPPORT_CALLS_H

#include "support/jms.h"
#include "support/threads.h"

/* A listener that notes each message's word. */
zjms_err_t note_message(zjms_message_t *message, void *user);
/* A listener that notes "in", waits for the gate and notes "out". */
zjms_err_t hold_message(zjms_message_t *message, void *user);
/* A send callback that notes the message's text, or else the error's name. */
void note_completion(zjms_message_t *message, zjms_err_t err, const char *detail, void *user);
/* An exception listener that notes the error's name. */
void note_exception(zjms_err_t err, const char *detail, void *user);

zjms_err_t call_connection_close(void *connection);
zjms_err_t call_connection_stop(void *connection);
zjms_err_t call_session_close(void *session);
zjms_err_t call_session_acknowledge(void *session);
zjms_err_t call_session_commit(void *session);
zjms_err_t call_session_rollback(void *session);
zjms_err_t call_session_flush(void *session);
zjms_err_t call_producer_close(void *producer);
zjms_err_t call_consumer_close(void *consumer);
/* Send the word "sent". */
zjms_err_t call_send(void *producer);
/* Wait for ever, and note the message's word. */
zjms_err_t call_receive(void *consumer);

/* Start a call that must block, and wait until it has. */
task_t *start_blocked(zjms_err_t (*call)(void *argument), void *argument);
/* With a callback at the gate: the call waits for it, then succeeds. Notes "returned". */
void expect_call_to_wait_for_gate(zjms_err_t (*call)(void *argument), void *argument);

/*
 * Another process, which has received these words by the time this returns. When its input ends it acknowledges or
 * commits, and exits.
 */
process_t *start_worker(route_t route, zjms_session_mode_t mode, const char *words);
/* Kill it, and wait until the dispatcher has taken its messages back. */
void kill_worker(process_t *worker, route_t route);

#endif
