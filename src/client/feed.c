/* A feed's life: attaching it to each dispatcher in turn, and ending it. Its buffer is in prefetch.c. */
#include "client/feed.h"

#include <czmq.h>

#include "base/pack.h"
#include "client/consumer.h"
#include "client/errand.h"
#include "client/group.h"
#include "registry/delivery_log_file.h"

static size_t hash_number(const void *key)
{
    return (size_t) * (const uint64_t *)key;
}

static int compare_numbers(const void *a, const void *b)
{
    return *(const uint64_t *)a != *(const uint64_t *)b;
}

zhashx_t *feeds_new_table(void)
{
    zhashx_t *table = zhashx_new();
    zhashx_set_key_hasher(table, hash_number);
    zhashx_set_key_comparator(table, compare_numbers);
    zhashx_set_key_duplicator(table, NULL);
    zhashx_set_key_destructor(table, NULL);
    return table;
}

feed_t *feeds_find(zjms_connection_t *connection, uint64_t number)
{
    return zhashx_lookup(connection->feeds, &number);
}

static void unmap_delivery_log(feed_t *self)
{
    delivery_log_file_extend(self->session->connection->home, self->delivery_log_name, 0, false, &self->extension);
    delivery_log_file_unmap(&self->delivery_log);
    free(self->delivery_log_name);
    self->delivery_log_name = NULL;
}

static void feed_free(feed_t *self)
{
    zhashx_delete(self->session->connection->feeds, &self->number);
    list_remove(&self->link);
    feed_drop_buffered(self);
    request_end(&self->attach);
    request_end(&self->pull);
    unmap_delivery_log(self);
    buffer_free(&self->terms);
    free(self);
}

void feed_end(feed_t *self, zjms_err_t err)
{
    if (!self->has_ended)
        error_save(&self->end, err);
    self->has_ended = true;
    feed_drop_buffered(self);
    if (!self->consumer)
        return;
    if (self->consumer->listener)
        connection_report(self->session->connection, err); /* no call could return it */
    consumer_wake(self->consumer);
}

/* The dispatcher does not know the earlier deliveries, and will make them again. */
static void forget_deliveries(feed_t *self)
{
    if (session_is_acknowledged_by_hand(self->session) && feed_is_unsettled(self))
        self->session->lost_deliveries = true;
    if (self->unacked_count > 0)
        unacked_detach(&self->session->unacked, self, NULL);
    self->unacked_count = self->delivered = self->settled = self->acknowledging = 0;
}

static zjms_err_t map_delivery_log(feed_t *self)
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
    feed_t *self = CONTAINER_OF(attach, feed_t, attach);
    zjms_err_t err = attach->is_lost ? ZJMS_OK : request_error(attach);
    if (err == ZJMS_OK && !attach->is_lost)
        err = map_delivery_log(self);
    if (err != ZJMS_OK) {
        forget_deliveries(self);
        feed_end(self, err);
    } else if (!attach->is_lost) {
        self->is_attached = true;
        /* Coming back after a restart must not undo what others have done to the subscription meanwhile. */
        self->intent = self->is_durable ? INTENT_RESUME : INTENT_REPLACE;
        atomic_store(&self->delivery_log->waiting, self->is_waiting);
    }
    request_end(attach);
    condition_signal(&self->session->gate.changed);
    if (self->consumer)
        consumer_wake(self->consumer);
}

void feed_pack_source(const feed_t *self, buffer_t *out)
{
    buffer_append(out, self->terms.data, self->terms.size);
    if (self->is_stored) {
        pack_uint(out, self->intent);
        pack_int(out, group_wait_ms(self->session->connection));
    }
}

static void attach(feed_t *self)
{
    buffer_t *out = request_begin(&self->attach, &self->session->connection->dialog, VERB_CONSUME, 5, ON_LOSS_FAIL);
    pack_uint(out, self->number);
    pack_uint(out, self->mode);
    feed_pack_source(self, out);
    self->attach.on_answer = on_attached;
    if (request_send(&self->attach) != ZJMS_OK)
        request_fail(&self->attach, ZJMS_ENOMEM, "out of memory");
}

static void pack_terms(feed_t *self, slice_t destination, criteria_t criteria)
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

static zjms_err_t await_attachment(feed_t *self)
{
    dialog_t *dialog = &self->session->connection->dialog;
    patience_t patience = session_patience(self->session);
    if (self->is_stored)
        patience = group_extend_patience(self->session->connection, patience);
    while (!self->is_attached && !self->has_ended && !patience_is_cancelled(&patience) &&
           patience_wait(&patience, dialog_socket(dialog)))
        ;
    if (patience_is_cancelled(&patience))
        return error_closed_while_waiting();
    if (self->has_ended)
        return error_restore(&self->end);
    return self->is_attached ? ZJMS_OK : dialog_explain_absence(dialog);
}

zjms_err_t feed_new(zjms_consumer_t *consumer, slice_t destination, criteria_t criteria, feed_t **self_p)
{
    zjms_session_t *session = consumer->session;
    zjms_connection_t *connection = session->connection;
    zjms_err_t err = dialog_connect(&connection->dialog, &session->gate);
    if (err != ZJMS_OK)
        return err;
    feed_t *self = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    self->session = session;
    self->consumer = consumer;
    self->number = ++connection->last_number;
    self->mode = consume_mode_of(session->mode);
    list_init(&self->buffered);
    list_append(&session->feeds, &self->link);
    zhashx_insert(connection->feeds, &self->number, self);
    pack_terms(self, destination, criteria);
    if (self->terms.failed) {
        feed_free(self);
        return error_no_memory();
    }
    *self_p = self;
    attach(self);
    err = await_attachment(self);
    if (err != ZJMS_OK)
        feed_cancel(self_p);
    return err;
}

static void send_cancel(feed_t *self)
{
    errand_t *errand = errand_new(self->session, VERB_CANCEL, 1);
    if (errand)
        pack_uint(&errand->request.fields, self->number);
    errand_send(errand);
}

void feed_cancel(feed_t **self_p)
{
    feed_t *self = *self_p;
    *self_p = NULL;
    if (!self)
        return;
    feed_set_waiting(self, false);
    self->consumer = NULL;
    feed_drop_buffered(self);
    send_cancel(self);
    if (!feed_is_unsettled(self))
        feed_free(self);
}

void feeds_end(zjms_connection_t *connection, scan_t *fields)
{
    feed_t *self = feeds_find(connection, scan_uint(fields));
    zjms_err_t err = (zjms_err_t)scan_uint_up_to(fields, INT32_MAX);
    slice_t sentence = scan_str(fields);
    if (self && !fields->failed && err != ZJMS_OK)
        feed_end(self, error_set(err, "%.*s", SLICE_ARGS(sentence)));
}

static uint32_t count_unsettled(const zjms_session_t *session)
{
    uint32_t count = 0;
    LIST_EACH (const feed_t, self, &session->feeds, link)
        count += feed_is_unsettled(self);
    return count;
}

bool feeds_are_unsettled(const zjms_session_t *session)
{
    return count_unsettled(session) > 0;
}

void feeds_pack_taken(const zjms_session_t *session, buffer_t *out)
{
    pack_array(out, count_unsettled(session));
    LIST_EACH (const feed_t, self, &session->feeds, link) {
        if (feed_is_unsettled(self))
            feed_pack_delivery(self, self->delivered, out);
    }
}

void feed_pack_delivery(const feed_t *self, uint64_t number, buffer_t *out)
{
    pack_array(out, 3);
    pack_uint(out, self->number);
    pack_uint(out, number);
    pack_text(out, self->delivery_log_name);
}

void feeds_mark_settled(zjms_session_t *session)
{
    LIST_EACH (feed_t, self, &session->feeds, link)
        self->settled = self->delivered;
    feeds_sweep(session);
}

void feeds_sweep(zjms_session_t *session)
{
    unacked_remove_settled(&session->unacked);
    LIST_EACH (feed_t, self, &session->feeds, link) {
        if (!self->consumer && !feed_is_unsettled(self))
            feed_free(self);
    }
}

void feeds_lose_link(zjms_session_t *session)
{
    LIST_EACH (feed_t, self, &session->feeds, link) {
        self->is_attached = false;
        feed_drop_buffered(self);
        if (self->consumer)
            consumer_wake(self->consumer);
    }
}

void feeds_resume(zjms_session_t *session)
{
    LIST_EACH (feed_t, self, &session->feeds, link) {
        if (self->consumer && !self->has_ended)
            attach(self);
        else if (!self->has_ended && session_is_acknowledged_by_hand(session))
            send_cancel(self); /* naming it has the dispatcher go on holding its messages */
        else
            forget_deliveries(self);
    }
}

void feeds_close(zjms_session_t *session)
{
    LIST_EACH (feed_t, self, &session->feeds, link)
        feed_free(self);
}
