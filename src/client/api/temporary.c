#include "client/api/temporary.h"

#include <stdlib.h>

#include "base/pack.h"
#include "client/api/consumer.h"
#include "client/rpc/cluster.h"
#include "client/util/argument.h"
#include "message/destination.h"
#include "registry/temporary.h"

typedef struct {
    list_t link;
    char name[NAME_BUFFER_SIZE];
} temporary_t;

static temporary_t *find(zjms_connection_t *connection, slice_t destination)
{
    LIST_EACH (temporary_t, temporary, &connection->temporaries, link) {
        if (slice_is(destination, temporary->name))
            return temporary;
    }
    return NULL;
}

static zjms_err_t error_not_ours(slice_t destination)
{
    return error_set(ZJMS_EDESTINATION, "%.*s is deleted, or is not a temporary destination of this connection",
                     SLICE_ARGS(destination));
}

zjms_err_t temporaries_check_consumable(zjms_connection_t *connection, slice_t destination)
{
    return !name_is_temporary(destination) || find(connection, destination) ? ZJMS_OK : error_not_ours(destination);
}

/* A network connection's dispatcher also keeps the records that a local one writes for itself. */
static bool needs_dispatcher(const scope_t *scope, bool is_queue)
{
    return is_queue || scope_is_network(scope);
}

static void forget(zjms_connection_t *connection, temporary_t *temporary)
{
    list_remove(&temporary->link);
    connection->scope.temporary_count--;
    connection->scope.temporaries_deleted++;
}

void temporaries_resume(zjms_connection_t *connection)
{
    scope_t *scope = &connection->scope;
    LIST_EACH (temporary_t, temporary, &connection->temporaries, link) {
        uid128_t host, owner;
        name_parse_temporary(slice_of(temporary->name), &host, &owner);
        if (scope_is_network(scope) && !uid_equals(host, scope->rpc.host)) {
            exceptions_report(scope, error_set(ZJMS_EDESTINATION, "%s ended when the connection moved to another host",
                                               temporary->name));
            forget(connection, temporary);
            free(temporary);
        } else if (needs_dispatcher(scope, name_is_queue(slice_of(temporary->name)))) {
            pack_text(rpc_command(&scope->rpc, VERB_CREATE, 1), temporary->name);
            frame_writer_flush(scope->rpc.writer);
        }
    }
}

void temporaries_close(zjms_connection_t *connection, const deadline_t *deadline)
{
    if (list_is_empty(&connection->temporaries))
        return;
    LIST_EACH (temporary_t, temporary, &connection->temporaries, link) {
        /* The connection's lock ends it if this fails. Over the network, BYE does. */
        if (connection->scope.home)
            temporary_remove(connection->scope.home, slice_of(temporary->name));
        forget(connection, temporary);
        free(temporary);
    }
    if (connection->scope.home)
        cluster_sync(&connection->scope, deadline, (uid128_t){0});
}

static zjms_err_t call_dispatcher(zjms_connection_t *connection, close_guard_t *guard, verb_t verb, const char *name)
{
    request_t request;
    pack_text(request_begin(&request, &connection->scope.rpc, verb, 1, ON_LOSS_RESEND), name);
    zjms_err_t err = request_ask(&request, guard);
    request_end(&request);
    return err;
}

static zjms_err_t create(zjms_session_t *session, bool is_queue, zjms_destination_t **destination_p)
{
    zjms_connection_t *connection = session->connection;
    scope_t *scope = &connection->scope;
    scope->is_used = true;
    zjms_err_t err = session_check_domain(session, is_queue);
    /* Connect first: the name contains the host's id, which does not exist until a dispatcher has run. */
    if (err == ZJMS_OK && needs_dispatcher(scope, is_queue))
        err = rpc_connect(&scope->rpc, &session->guard);
    /* Knowing the name is what lets a network user reply to it, so the number cannot be guessed. */
    uid128_t random = {0};
    if (err == ZJMS_OK)
        err = uid_random(&random);
    uint64_t number;
    memcpy(&number, random.bytes, sizeof number);
    if (err != ZJMS_OK)
        return err;
    temporary_t *self = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    name_format_temporary(self->name, is_queue, scope->transport->host(scope), scope->id, number >> 1);
    err = destination_new(slice_of(self->name), destination_p);
    if (err == ZJMS_OK && needs_dispatcher(scope, is_queue))
        err = call_dispatcher(connection, &session->guard, VERB_CREATE, self->name);
    if (err == ZJMS_OK && scope->home)
        err = temporary_add(scope->home, slice_of(self->name));
    if (err != ZJMS_OK) {
        zjms_destination_destroy(destination_p);
        free(self);
        return err;
    }
    list_append(&connection->temporaries, &self->link);
    scope->temporary_count++;
    return ZJMS_OK;
}

static zjms_err_t session_new_temporary(zjms_session_t *self, bool is_queue, zjms_destination_t **destination_p)
{
    if (!destination_p)
        return error_set(ZJMS_EINVAL, "the place for the temporary destination is NULL");
    *destination_p = NULL;
    zjms_err_t err = session_enter(self);
    return err != ZJMS_OK ? err : session_leave(self, create(self, is_queue, destination_p));
}

zjms_err_t zjms_session_new_temporary_queue(zjms_session_t *self, zjms_destination_t **queue_p)
{
    return session_new_temporary(self, true, queue_p);
}

zjms_err_t zjms_session_new_temporary_topic(zjms_session_t *self, zjms_destination_t **topic_p)
{
    return session_new_temporary(self, false, topic_p);
}

static bool has_consumer(zjms_connection_t *connection, const zjms_destination_t *destination)
{
    LIST_EACH (zjms_session_t, session, &connection->sessions, link) {
        LIST_EACH (zjms_consumer_t, consumer, &session->consumers, link) {
            if (!consumer->is_closed && zjms_destination_equals(consumer->destination, destination))
                return true;
        }
    }
    return false;
}

static void free_request(request_t *request)
{
    request_end(request);
    free(request);
}

/* If memory runs out, the dispatcher drops the destination when the connection ends. */
static void delete_when_connected(zjms_connection_t *connection, const char *name)
{
    request_t *request = calloc(1, sizeof *request);
    if (!request)
        return;
    pack_text(request_begin(request, &connection->scope.rpc, VERB_DELETE, 1, ON_LOSS_RESEND), name);
    request->on_answer = free_request;
    if (request_send(request) != ZJMS_OK)
        free_request(request);
}

static zjms_err_t delete_temporary(zjms_connection_t *connection, const zjms_destination_t *destination)
{
    slice_t name = destination_slice(destination);
    temporary_t *self = find(connection, name);
    if (!self)
        return error_not_ours(name);
    if (has_consumer(connection, destination))
        return error_set(ZJMS_EBUSY, "%s has a consumer: close that first", self->name);
    zjms_err_t err = connection->scope.home ? temporary_remove(connection->scope.home, name) : ZJMS_OK;
    if (err != ZJMS_OK)
        return err;
    forget(connection, self);
    /* The destination is deleted even if the dispatcher is away, which then hears of it later. */
    if (needs_dispatcher(&connection->scope, name_is_queue(name)) &&
        (!connection->scope.rpc.is_ready ||
         call_dispatcher(connection, &connection->scope.guard, VERB_DELETE, self->name) != ZJMS_OK))
        delete_when_connected(connection, self->name);
    free(self);
    cluster_sync_with_slow_hosts(&connection->scope, &connection->scope.guard, NULL);
    return ZJMS_OK;
}

zjms_err_t zjms_connection_delete_temporary(zjms_connection_t *self, const zjms_destination_t *destination)
{
    zjms_err_t err = destination ? connection_enter(self) : argument_missing("the destination");
    return err != ZJMS_OK ? err : connection_leave(self, delete_temporary(self, destination));
}
