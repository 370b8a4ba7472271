/* A feed's life: attaching it to each dispatcher in turn, and ending it. Its buffer is in prefetch.c. */
#include "client/receive/queue_source.h"

#include <czmq.h>

#include "base/pack.h"
#include "client/api/consumer.h"
#include "client/receive/background_request.h"
#include "client/rpc/cluster.h"
#include "registry/delivery_log_file.h"

static size_t hash_number(const void *key)
{
    return (size_t) * (const uint64_t *)key;
}

static int compare_numbers(const void *a, const void *b)
{
    return *(const uint64_t *)a != *(const uint64_t *)b;
}

zhashx_t *queue_sources_new_table(void)
{
    zhashx_t *table = zhashx_new();
    zhashx_set_key_hasher(table, hash_number);
    zhashx_set_key_comparator(table, compare_numbers);
    zhashx_set_key_duplicator(table, NULL);
    zhashx_set_key_destructor(table, NULL);
    return table;
}

queue_source_t *queue_sources_find(zjms_connection_t *connection, uint64_t number)
{
    return zhashx_lookup(connection->queue_sources, &number);
}

static void unmap_delivery_log(queue_source_t *self)
{
    delivery_log_file_extend(self->session->connection->home, self->delivery_log_name, 0, false, &self->extension);
    delivery_log_file_unmap(&self->delivery_log);
    free(self->delivery_log_name);
    self->delivery_log_name = NULL;
}

static void queue_source_free(queue_source_t *self)
{
    zhashx_delete(self->session->connection->queue_sources, &self->number);
    list_remove(&self->link);
    queue_source_drop_buffered(self);
    request_end(&self->attach);
    request_end(&self->pull);
    unmap_delivery_log(self);
    buffer_free(&self->terms);
    free(self);
}

void queue_source_end(queue_source_t *self, zjms_err_t err)
{
    if (!self->has_ended)
        error_save(&self->end, err);
    self->has_ended = true;
    queue_source_drop_buffered(self);
    if (!self->consumer)
        return;
    if (self->consumer->listener)
        connection_report(self->session->connection, err); /* no call could return it */
    consumer_wake(self->consumer);
}

/* The dispatcher does not know the earlier deliveries, and will make them again. */
static void forget_deliveries(queue_source_t *self)
{
    if (session_acknowledges_manually(self->session) && queue_source_is_unsettled(self))
        self->session->lost_deliveries = true;
    if (self->unacked_count > 0)
        unacked_detach(&self->session->unacked, self, NULL);
    self->unacked_count = self->delivered = self->settled = self->acknowledging = 0;
}

static zjms_err_t map_delivery_log(queue_source_t *self)
{
    slice_t name = scan_str(&self->attach.results);
    bool is_resumed = scan_bool(&self->attach.results);
    zjms_err_t err = request_check_results(&self->attach);
    if (err != ZJMS_OK || (is_resumed && self->delivery_log))
        return err;
    const home_t *home = self->session->connection->home;
    forget_deliveries(self);
    unmap_delivery_log(self);
    self->delivery_log_name = strndup(name.data ? name.data : "", name.size);
    err = self->delivery_log_name ? delivery_log_file_map(home, self->delivery_log_name, &self->delivery_log)
                                  : error_no_memory();
    if (err == ZJMS_OK && self->mode == CONSUME_INDIVIDUAL)
        err = delivery_log_file_extend(home, self->delivery_log_name, sizeof(delivery_log_acks_t), false,
                                       &self->extension);
    return err;
}

static void on_attached(request_t *attach)
{
    queue_source_t *self = CONTAINER_OF(attach, queue_source_t, attach);
    zjms_err_t err = attach->is_lost ? ZJMS_OK : request_error(attach);
    if (err == ZJMS_OK && !attach->is_lost)
        err = map_delivery_log(self);
    if (err != ZJMS_OK) {
        forget_deliveries(self);
        queue_source_end(self, err);
    } else if (!attach->is_lost) {
        self->is_attached = true;
        /* Coming back after a restart must not undo what others have done to the subscription meanwhile. */
        self->intent = self->is_durable ? INTENT_RESUME : INTENT_REPLACE;
        atomic_store(&self->delivery_log->waiting, self->is_waiting);
    }
    request_end(attach);
    condition_signal(&self->session->guard.changed);
    if (self->consumer)
        consumer_wake(self->consumer);
}

void queue_source_pack_terms(const queue_source_t *self, buffer_t *out)
{
    buffer_append(out, self->terms.data, self->terms.size);
    if (self->is_stored) {
        pack_uint(out, self->intent);
        pack_int(out, cluster_wait_ms(self->session->connection));
    }
}

static void attach(queue_source_t *self)
{
    buffer_t *out = request_begin(&self->attach, &self->session->connection->rpc, VERB_CONSUME, 5, ON_LOSS_FAIL);
    pack_uint(out, self->number);
    pack_uint(out, self->mode);
    queue_source_pack_terms(self, out);
    self->attach.on_answer = on_attached;
    if (request_send(&self->attach) != ZJMS_OK)
        request_fail(&self->attach, ZJMS_ENOMEM, "out of memory");
}

static void pack_terms(queue_source_t *self, slice_t destination, criteria_t criteria)
{
    buffer_t *out = &self->terms;
    pack_str(out, destination);
    pack_text(out, criteria.selector);
    if (!criteria.is_stored) {
        pack_nil(out);
        return;
    }
    self->is_stored = true;
    self->is_durable = criteria.kind != SUBSCRIPTION_SHARED;
    self->intent = criteria.intent;
    pack_array(out, 5);
    pack_text(out, criteria.name);
    pack_uint(out, criteria.kind);
    pack_bool(out, criteria.no_local);
}

static consume_mode_t consume_mode_of(zjms_session_mode_t mode)
{
    return mode == ZJMS_SESSION_TRANSACTED       ? CONSUME_TRANSACTED
           : mode == ZJMS_CLIENT_ACKNOWLEDGE     ? CONSUME_CLIENT
           : mode == ZJMS_INDIVIDUAL_ACKNOWLEDGE ? CONSUME_INDIVIDUAL
                                                 : CONSUME_AUTO;
}

static zjms_err_t await_attachment(queue_source_t *self)
{
    rpc_channel_t *rpc = &self->session->connection->rpc;
    deadline_t deadline = session_deadline(self->session);
    if (self->is_stored)
        deadline = cluster_extend_deadline(self->session->connection, deadline);
    while (!self->is_attached && !self->has_ended && !deadline_is_cancelled(&deadline) &&
           deadline_wait(&deadline, rpc_socket(rpc)))
        ;
    if (deadline_is_cancelled(&deadline))
        return error_closed_while_waiting();
    if (self->has_ended)
        return error_restore(&self->end);
    return self->is_attached ? ZJMS_OK : rpc_explain_outage(rpc);
}

zjms_err_t queue_source_new(zjms_consumer_t *consumer, slice_t destination, criteria_t criteria,
                            queue_source_t **self_p)
{
    zjms_session_t *session = consumer->session;
    zjms_connection_t *connection = session->connection;
    zjms_err_t err = rpc_connect(&connection->rpc, &session->guard);
    if (err != ZJMS_OK)
        return err;
    queue_source_t *self = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    self->session = session;
    self->consumer = consumer;
    self->number = ++connection->last_number;
    self->mode = consume_mode_of(session->mode);
    list_init(&self->buffered);
    list_append(&session->queue_sources, &self->link);
    zhashx_insert(connection->queue_sources, &self->number, self);
    pack_terms(self, destination, criteria);
    if (self->terms.failed) {
        queue_source_free(self);
        return error_no_memory();
    }
    *self_p = self;
    attach(self);
    err = await_attachment(self);
    if (err != ZJMS_OK)
        queue_source_cancel(self_p);
    return err;
}

static void send_cancel(queue_source_t *self)
{
    background_request_t *background = background_request_new(self->session, VERB_CANCEL, 1);
    if (background)
        pack_uint(&background->request.fields, self->number);
    background_request_send(background);
}

void queue_source_cancel(queue_source_t **self_p)
{
    queue_source_t *self = *self_p;
    *self_p = NULL;
    if (!self)
        return;
    queue_source_set_waiting(self, false);
    self->consumer = NULL;
    queue_source_drop_buffered(self);
    send_cancel(self);
    if (!queue_source_is_unsettled(self))
        queue_source_free(self);
}

void queue_sources_end(zjms_connection_t *connection, scan_t *fields)
{
    queue_source_t *self = queue_sources_find(connection, scan_uint(fields));
    zjms_err_t err = (zjms_err_t)scan_uint_up_to(fields, INT32_MAX);
    slice_t sentence = scan_str(fields);
    if (self && !fields->failed && err != ZJMS_OK)
        queue_source_end(self, error_set(err, "%.*s", SLICE_ARGS(sentence)));
}

static uint32_t count_unsettled(const zjms_session_t *session)
{
    uint32_t count = 0;
    LIST_EACH (const queue_source_t, self, &session->queue_sources, link)
        count += queue_source_is_unsettled(self);
    return count;
}

bool queue_sources_are_unsettled(const zjms_session_t *session)
{
    return count_unsettled(session) > 0;
}

void queue_sources_pack_unacked(const zjms_session_t *session, buffer_t *out)
{
    pack_array(out, count_unsettled(session));
    LIST_EACH (const queue_source_t, self, &session->queue_sources, link) {
        if (queue_source_is_unsettled(self))
            queue_source_pack_delivery(self, self->delivered, out);
    }
}

void queue_source_pack_delivery(const queue_source_t *self, uint64_t number, buffer_t *out)
{
    pack_array(out, 3);
    pack_uint(out, self->number);
    pack_uint(out, number);
    pack_text(out, self->delivery_log_name);
}

void queue_sources_mark_settled(zjms_session_t *session)
{
    LIST_EACH (queue_source_t, self, &session->queue_sources, link)
        self->settled = self->delivered;
    queue_sources_sweep(session);
}

void queue_sources_sweep(zjms_session_t *session)
{
    unacked_remove_settled(&session->unacked);
    LIST_EACH (queue_source_t, self, &session->queue_sources, link) {
        if (!self->consumer && !queue_source_is_unsettled(self))
            queue_source_free(self);
    }
}

void queue_sources_lose_link(zjms_session_t *session)
{
    LIST_EACH (queue_source_t, self, &session->queue_sources, link) {
        self->is_attached = false;
        queue_source_drop_buffered(self);
        if (self->consumer)
            consumer_wake(self->consumer);
    }
}

void queue_sources_resume(zjms_session_t *session)
{
    LIST_EACH (queue_source_t, self, &session->queue_sources, link) {
        if (self->consumer && !self->has_ended)
            attach(self);
        else if (!self->has_ended && session_acknowledges_manually(session))
            send_cancel(self); /* naming it has the dispatcher go on holding its messages */
        else
            forget_deliveries(self);
    }
}

void queue_sources_close(zjms_session_t *session)
{
    LIST_EACH (queue_source_t, self, &session->queue_sources, link)
        queue_source_free(self);
}
