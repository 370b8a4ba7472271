#include "support/calls.h"

#include <stdio.h>
#include <stdlib.h>

#include "support/child.h"

zjms_err_t note_message(zjms_message_t *message, void *user)
{
    (void)user;
    note(word_of(message));
    return ZJMS_OK;
}

zjms_err_t hold_message(zjms_message_t *message, void *user)
{
    (void)message, (void)user;
    note("in");
    gate_wait();
    note("out");
    return ZJMS_OK;
}

void note_completion(zjms_message_t *message, zjms_err_t err, const char *detail, void *user)
{
    (void)user;
    ck_assert(err == ZJMS_OK || *detail);
    note(err == ZJMS_OK ? text_of(message) : zjms_strerror(err));
}

void note_exception(zjms_err_t err, const char *detail, void *user)
{
    (void)user;
    ck_assert_str_ne(detail, "");
    note(zjms_strerror(err));
}

zjms_err_t call_connection_close(void *connection)
{
    return zjms_connection_close(connection);
}

zjms_err_t call_connection_stop(void *connection)
{
    return zjms_connection_stop(connection);
}

zjms_err_t call_session_close(void *session)
{
    return zjms_session_close(session);
}

zjms_err_t call_session_acknowledge(void *session)
{
    return zjms_session_acknowledge(session);
}

zjms_err_t call_session_commit(void *session)
{
    return zjms_session_commit(session);
}

zjms_err_t call_session_rollback(void *session)
{
    return zjms_session_rollback(session);
}

zjms_err_t call_session_flush(void *session)
{
    return zjms_session_flush(session, NULL);
}

zjms_err_t call_producer_close(void *producer)
{
    return zjms_producer_close(producer);
}

zjms_err_t call_consumer_close(void *consumer)
{
    return zjms_consumer_close(consumer);
}

zjms_err_t call_send(void *producer)
{
    return zjms_producer_send(producer, text_message("sent"));
}

zjms_err_t call_receive(void *consumer)
{
    zjms_message_t *message;
    zjms_err_t err = zjms_consumer_receive(consumer, ZJMS_FOREVER, &message);
    if (err == ZJMS_OK)
        note(word_of(OWN(message)));
    else
        ck_assert_ptr_null(message);
    return err;
}

task_t *start_blocked(zjms_err_t (*call)(void *argument), void *argument)
{
    task_t *task = task_start(call, argument);
    task_await_blocked(task);
    return task;
}

void expect_call_to_wait_for_gate(zjms_err_t (*call)(void *argument), void *argument)
{
    task_t *task = start_blocked(call, argument);
    gate_open();
    assert_ok(task_finish(task));
    note("returned");
}

CHILD(receiving_worker)
{
    char *rest;
    route_t route = (route_t)strtol(argument, &rest, 10);
    zjms_session_mode_t mode = (zjms_session_mode_t)strtol(rest, &rest, 10);
    test_receiver_t receiver = open_receiver(route, mode);
    expect_words(receiver.consumer, rest);
    /* Over the network, any request carries the automatic acknowledgements ahead of it. */
    if (hosts_use_network())
        assert_ok(zjms_consumer_get_drained(receiver.consumer, &(bool){false}));
    puts("received");
    child_await_parent();
    if (mode == ZJMS_SESSION_TRANSACTED)
        assert_ok(zjms_session_commit(receiver.session));
    else
        assert_ok(zjms_session_acknowledge(receiver.session));
}

process_t *start_worker(route_t route, zjms_session_mode_t mode, const char *words)
{
    route_destination(route);
    process_t *worker = child_start(receiving_worker, test_format("%d %d %s", route, mode, words));
    process_await_output(worker, "received");
    return worker;
}

void kill_worker(process_t *worker, route_t route)
{
    process_kill(worker);
    WAIT_UNTIL(route_figure(route, "consumers") == 0 && route_figure(route, "in_flight") == 0);
}
