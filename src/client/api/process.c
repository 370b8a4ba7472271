#include "client/api/process.h"

#include "client/api/session.h"
#include "client/receive/queue_source.h"
#include "client/send/confirm.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static fork_hook_t fork_hook = {.mutex = &mutex};
/* The list holds a reference to each. Connections inherited through fork stay in it, untouched. */
static list_t connections = {&connections, &connections};

static void lock_list(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock_list(void)
{
    pthread_mutex_unlock(&mutex);
}

void process_add(zjms_connection_t *connection)
{
    fork_hook_add(&fork_hook);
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

/* Move connections back from `unvisited`, and return the first that is not inherited, retained. */
static zjms_connection_t *retain_next(list_t *unvisited)
{
    zjms_connection_t *next;
    lock_list();
    while ((next = LIST_FRONT(unvisited, zjms_connection_t, in_process))) {
        list_append(&connections, &next->in_process);
        if (!scope_is_inherited(&next->scope))
            break;
    }
    if (next)
        connection_retain(next);
    unlock_list();
    return next;
}

/* Visit each connection with its mutex held. Other threads may close connections meanwhile. */
static void visit_each(void (*visit)(zjms_connection_t *connection))
{
    list_t unvisited;
    list_init(&unvisited);
    lock_list();
    LIST_EACH (zjms_connection_t, connection, &connections, in_process)
        list_append(&unvisited, &connection->in_process);
    unlock_list();
    for (zjms_connection_t *connection; (connection = retain_next(&unvisited));) {
        scope_lock(&connection->scope);
        visit(connection);
        scope_unlock(&connection->scope);
        connection_release(connection);
    }
}

/* This waits for no callback, because a callback that called exit never returns. */
static void flush_connection(zjms_connection_t *connection)
{
    if (connection->scope.guard.is_closed)
        return;
    close_guard_enter(&connection->scope.guard);
    connection->scope.is_exiting = true;
    connection->is_started = false;
    deadline_t deadline = deadline_after(&connection->scope.guard, connection->scope.settings->close_timeout_ms);
    rpc_channel_t *rpc = &connection->scope.rpc;
    bool has_sent = false;
    LIST_EACH (zjms_session_t, session, &connection->sessions, link) {
        has_sent |= confirms_are_awaited(&session->sender);
        if (scope_is_network(&connection->scope) && rpc->is_ready && !list_is_empty(&session->receiver.queue_sources)) {
            queue_sources_leave(&session->receiver);
            has_sent = true;
        }
    }
    bool must_resend = rpc_oldest_request(rpc) != rpc->next_number;
    if ((has_sent || must_resend) && rpc_await(rpc, &deadline) == ZJMS_OK)
        confirms_sync(rpc, &deadline);
    if (connection->routes.publisher)
        publisher_close(connection->routes.publisher, deadline.at_ms);
    else if (connection->routes.relayed_written > 0)
        connection_say_bye(connection, &deadline); /* or its subscribers would report a gap */
    close_guard_leave(&connection->scope.guard);
}

/* This is a destructor so that it runs after the program's atexit handlers, which may still send. */
__attribute__((destructor)) static void flush_at_exit(void)
{
    /* If a signal handler interrupted the library and called exit, the mutex may never be released. */
    if (thread_is_in_library)
        return;
    visit_each(flush_connection);
    /*
     * The flush skipped connections that are closing. Wait for those, as a library thread may be closing one, and the
     * program cannot join that thread.
     */
    visit_each(connection_await_close);
}
