#include "client/api/process.h"

#include "client/send/confirm.h"
#include "client/send/pending_send.h"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
/* Each member holds a reference. Those that a child inherits stay here, untouched. */
static list_t connections = {&connections, &connections};

static void lock_list(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock_list(void)
{
    pthread_mutex_unlock(&mutex);
}

static void prepare_for_forks(void)
{
    pthread_atfork(lock_list, unlock_list, unlock_list);
}

void process_add(zjms_connection_t *connection)
{
    pthread_once(&once, prepare_for_forks);
    lock_list();
    list_append(&connections, &connection_retain(connection)->in_process);
    unlock_list();
}

void process_remove(zjms_connection_t *connection)
{
    lock_list();
    bool was_member = list_is_linked(&connection->in_process);
    list_remove(&connection->in_process);
    unlock_list();
    if (was_member)
        connection_release(connection);
}

/* The list may change between calls, so the walk goes by address. */
static zjms_connection_t *retain_next(uintptr_t after)
{
    zjms_connection_t *next = NULL;
    lock_list();
    LIST_EACH (zjms_connection_t, connection, &connections, in_process) {
        if (!connection_is_inherited(connection) && (uintptr_t)connection > after &&
            (!next || (uintptr_t)connection < (uintptr_t)next))
            next = connection;
    }
    if (next)
        connection_retain(next);
    unlock_list();
    return next;
}

void process_each(void (*visit)(zjms_connection_t *connection, void *user), void *user)
{
    uintptr_t reached = 0;
    for (zjms_connection_t *connection; (connection = retain_next(reached));) {
        reached = (uintptr_t)connection;
        connection_lock(connection);
        if (!connection->guard.is_closed) {
            close_guard_enter(&connection->guard);
            visit(connection, user);
            close_guard_leave(&connection->guard);
        }
        connection_unlock(connection);
        connection_release(connection);
    }
}

/* It waits for no callback, since the one that called exit would never return. */
static void flush_connection(zjms_connection_t *connection, void *user)
{
    (void)user;
    connection->is_exiting = true;
    connection->is_started = false;
    deadline_t deadline = deadline_after(&connection->guard, connection->settings->close_timeout_ms);
    rpc_channel_t *rpc = &connection->rpc;
    bool has_sent = false;
    LIST_EACH (zjms_session_t, session, &connection->sessions, link)
        has_sent |= confirms_are_awaited(session);
    bool must_resend = rpc_oldest_request(rpc) != rpc->next_number;
    if ((has_sent || must_resend) && rpc_await(rpc, &deadline) == ZJMS_OK)
        confirms_sync(rpc, &deadline);
    publisher_close(connection->publisher, deadline.at_ms);
}

/* A destructor rather than atexit, so that it comes after the program's own handlers, which may still send. */
__attribute__((destructor)) static void flush_at_exit(void)
{
    /* Then exit came from a signal handler that interrupted us, and the mutex may never be released. */
    if (thread_is_in_library)
        return;
    process_each(flush_connection, NULL);
    /* Those passed over are being closed, perhaps by a thread of ours that the program could not have joined. */
    uintptr_t reached = 0;
    for (zjms_connection_t *connection; (connection = retain_next(reached));) {
        reached = (uintptr_t)connection;
        connection_lock(connection);
        connection_await_close(connection);
        connection_unlock(connection);
        connection_release(connection);
    }
}
