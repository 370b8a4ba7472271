/* Opening and closing a producer, and its pollable descriptor. Sending is in send.c. */
#include "client/api/producer.h"

#include <stdlib.h>

#include "client/send/pending_send.h"
#include "client/util/argument.h"
#include "message/destination.h"

zjms_err_t producer_check(const zjms_producer_t *self)
{
    if (!self)
        return error_set(ZJMS_EINVAL, "the producer is NULL");
    if (scope_is_inherited(self->session->scope))
        return error_inherited();
    return self->is_closed ? error_closed(self->session->connection, "producer") : ZJMS_OK;
}

static void interrupt(child_t *child)
{
    CONTAINER_OF(child, zjms_producer_t, child)->is_closed = true;
}

static void shut(child_t *child)
{
    zjms_producer_t *self = CONTAINER_OF(child, zjms_producer_t, child);
    list_remove(&child->link);
    if (list_is_linked(&self->watched))
        self->route->watchers--;
    list_remove(&self->watched);
    if (self->watches_uplink)
        uplink_add_watchers(self->session->scope->rpc.uplink, -1);
    self->watches_uplink = false;
    readiness_set(&self->writable, true);
    send_route_release(&self->route);
}

static void producer_release(zjms_producer_t *self)
{
    if (--self->references > 0)
        return;
    readiness_close(&self->writable);
    zjms_message_destroy(&self->overrides);
    zjms_destination_destroy(&self->destination);
    session_release(self->session);
    free(self);
}

static zjms_err_t set_destination(zjms_producer_t *self, const zjms_destination_t *destination)
{
    zjms_session_t *session = self->session;
    zjms_err_t err = session_check_domain(session, zjms_destination_is_queue(destination));
    if (err == ZJMS_OK)
        err = zjms_destination_copy(destination, &self->destination);
    if (err == ZJMS_OK)
        err = send_route_acquire(session->sender.routes, session->sender.number, destination_slice(destination),
                                 &self->route);
    return err != ZJMS_OK ? err : send_route_validate(self->route, &session->guard);
}

static zjms_err_t open_producer(zjms_session_t *session, const zjms_destination_t *destination,
                                zjms_producer_t **self_p)
{
    zjms_producer_t *self = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    self->references = 1;
    self->child = (child_t){.interrupt = interrupt, .shut = shut};
    self->session = session_retain(session);
    self->number = ++session->scope->last_number;
    self->delivery = (delivery_t){.persistent = true, .priority = PRIORITY_DEFAULT};
    self->send_timeout_ms = session->scope->settings->send_timeout_ms;
    zjms_err_t err = destination ? set_destination(self, destination) : ZJMS_OK;
    if (err == ZJMS_OK)
        err = session_check(session);
    if (err != ZJMS_OK) {
        send_route_release(&self->route);
        producer_release(self);
        return err;
    }
    list_append(&session->children, &self->child.link);
    *self_p = self;
    return ZJMS_OK;
}

zjms_err_t zjms_producer_new(zjms_session_t *session, const zjms_destination_t *destination, zjms_producer_t **self_p)
{
    if (!self_p)
        return argument_missing("the place for the result");
    *self_p = NULL;
    zjms_err_t err = session_enter(session);
    return err != ZJMS_OK ? err : session_leave(session, open_producer(session, destination, self_p));
}

static bool has_pending_sends(const zjms_producer_t *self)
{
    LIST_EACH (pending_send_t, pending, &self->session->sender.pending_sends.list, link) {
        if (pending->producer == self->number)
            return true;
    }
    return false;
}

static void drain(zjms_producer_t *self)
{
    zjms_session_t *session = self->session;
    /* A send callback cannot wait for later callbacks, which run on its own thread. */
    if (!has_pending_sends(self) || worker_is_caller(&session->sender.pending_sends.worker))
        return;
    deadline_t deadline = deadline_after(&session->guard, session->scope->settings->close_timeout_ms);
    pending_sends_drain(&session->sender, &deadline);
}

static zjms_err_t close_producer(zjms_producer_t *self, bool is_forced)
{
    zjms_session_t *session = self->session;
    zjms_err_t err = ZJMS_OK;
    scope_lock(session->scope);
    self->references++;
    if (!is_forced && worker_is_caller(&session->sender.pending_sends.worker) &&
        session->sender.pending_sends.current_producer == self->number) {
        err = error_set(ZJMS_ESTATE, "a send callback cannot close its own producer");
    } else {
        drain(self);
        self->is_closed = true;
        condition_signal(&session->guard.changed);
        while (self->calls > 0)
            close_guard_wait(&session->guard);
        drain(self);
        shut(&self->child);
    }
    scope_unlock(session->scope);
    producer_release(self);
    return err;
}

zjms_err_t zjms_producer_close(zjms_producer_t *self)
{
    if (!self || scope_is_inherited(self->session->scope))
        return producer_check(self);
    return close_producer(self, false);
}

void zjms_producer_destroy(zjms_producer_t **self_p)
{
    if (!self_p || !*self_p)
        return;
    zjms_producer_t *self = *self_p;
    *self_p = NULL;
    if (scope_is_inherited(self->session->scope))
        return;
    failure_t last;
    error_save(&last, ZJMS_OK);
    close_producer(self, true);
    producer_release(self);
    error_restore(&last);
}

void producer_update_descriptor(zjms_producer_t *self)
{
    readiness_set(&self->writable, send_route_is_writable(self->route));
    uplink_t *uplink = self->session->scope->rpc.uplink;
    if (uplink && !self->watches_uplink)
        uplink_add_watchers(uplink, 1);
    self->watches_uplink = uplink != NULL;
}

void producers_update_descriptors(zjms_connection_t *connection)
{
    LIST_EACH (zjms_producer_t, self, &connection->watched_producers, watched)
        producer_update_descriptor(self);
}

static zjms_err_t watch(zjms_producer_t *self, int *fd_p)
{
    zjms_err_t err = producer_check(self);
    if (err != ZJMS_OK)
        return err;
    if (!self->destination)
        return error_set(ZJMS_EUNSUPPORTED, "a producer with no destination has no descriptor");
    if (!self->writable.is_open) {
        err = readiness_open(&self->writable);
        if (err != ZJMS_OK)
            return err;
        self->route->watchers++;
        list_append(&self->session->connection->watched_producers, &self->watched);
        producer_update_descriptor(self);
    }
    *fd_p = self->writable.fd;
    return ZJMS_OK;
}

zjms_err_t zjms_producer_fd(zjms_producer_t *self, int *fd_p)
{
    if (!self || !fd_p)
        return argument_missing("the producer or the place for the result");
    *fd_p = -1;
    zjms_err_t err = session_enter(self->session);
    return err != ZJMS_OK ? err : session_leave(self->session, watch(self, fd_p));
}
