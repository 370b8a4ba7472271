/* The public browser class, which lists a queue's messages by fetching one page at a time from the dispatcher. */
#include <stdlib.h>
#include <zjms/browser.h>

#include "base/numbers.h"
#include "base/pack.h"
#include "client/api/consumer.h"
#include "client/send/send_route.h"
#include "client/util/argument.h"
#include "message/destination.h"

struct zjms_browser {
    child_t child;
    zjms_session_t *session;
    zjms_destination_t *queue; /* NULL for a subscription */
    char *subscription;
    char *client_id;
    zjms_browse_t which;
    char *selector;
    atomic_bool is_closed;
    unsigned calls;

    /* The current page. The slices and scanners point into `arrival.block`. */
    bool has_begun;
    slice_t cursor; /* packed; empty after the last page */
    scan_t batches;
    uint32_t batches_left;
    scan_t messages;
    uint32_t messages_left;
    arrival_t arrival;
};

static zjms_err_t browser_check(const zjms_browser_t *self)
{
    if (!self)
        return error_set(ZJMS_EINVAL, "the browser is NULL");
    if (scope_is_inherited(self->session->scope))
        return error_inherited();
    return self->is_closed ? error_closed(self->session->connection, "browser") : ZJMS_OK;
}

static void drop_page(zjms_browser_t *self)
{
    block_release(self->arrival.block);
    self->arrival.block = NULL;
    self->cursor = (slice_t){0};
    self->batches_left = self->messages_left = 0;
}

static void interrupt(child_t *child)
{
    CONTAINER_OF(child, zjms_browser_t, child)->is_closed = true;
}

static void shut(child_t *child)
{
    list_remove(&child->link);
    drop_page(CONTAINER_OF(child, zjms_browser_t, child));
}

static void browser_free(zjms_browser_t *self)
{
    zjms_destination_destroy(&self->queue);
    free(self->subscription);
    free(self->client_id);
    free(self->selector);
    session_release(self->session);
    free(self);
}

static zjms_err_t fetch_page(zjms_browser_t *self)
{
    zjms_session_t *session = self->session;
    request_t request;
    buffer_t *out = request_begin(&request, &session->scope->rpc, VERB_BROWSE, 5, ON_LOSS_RESEND);
    pack_str(out, self->queue ? destination_slice(self->queue) : (slice_t){0});
    pack_text(out, self->selector);
    if (self->cursor.data)
        buffer_append(out, self->cursor.data, self->cursor.size);
    else
        pack_nil(out);
    pack_uint(out, self->which);
    if (self->queue) {
        pack_nil(out);
    } else {
        pack_array(out, 2);
        pack_text(out, self->subscription);
        pack_text(out, self->client_id);
    }
    zjms_err_t err = request_ask(&request, &session->guard);
    if (err == ZJMS_OK) {
        drop_page(self);
        self->has_begun = true;
        self->arrival.block = block_retain(request.frame);
        self->cursor = scan_nil(&request.results) ? (slice_t){0} : scan_skip(&request.results, 1);
        self->batches_left = scan_array(&request.results);
        self->batches = request.results;
        err = request_check_results(&request);
    }
    request_end(&request);
    return err;
}

/*
 * Check the queue by browsing from past its end. That reads no message and, unlike a producer's check, does not create
 * the queue.
 */
static zjms_err_t validate(zjms_browser_t *self)
{
    static const char past_the_end[] = "\xcf\xff\xff\xff\xff\xff\xff\xff\xff"; /* UINT64_MAX, packed */
    self->cursor = slice_of(past_the_end);
    zjms_err_t err = fetch_page(self);
    drop_page(self);
    self->has_begun = false;
    return err;
}

static zjms_err_t set_queue(zjms_browser_t *self, const zjms_destination_t *queue)
{
    zjms_session_t *session = self->session;
    zjms_err_t err = session_check_domain(session, true);
    if (err == ZJMS_OK && (!queue || !zjms_destination_is_queue(queue)))
        err = error_set(ZJMS_EDESTINATION, "only a queue can be browsed");
    if (err == ZJMS_OK)
        err = zjms_destination_copy(queue, &self->queue);
    send_route_t *route = NULL;
    if (err == ZJMS_OK && zjms_destination_is_temporary(queue))
        err = send_route_acquire(session->sender.routes, session->sender.number, destination_slice(queue), &route);
    if (route)
        err = send_route_validate(route, &session->guard);
    send_route_release(&route);
    return err;
}

static zjms_err_t set_subscription(zjms_browser_t *self, const char *name, const char *client_id)
{
    self->subscription = strdup(name);
    self->client_id = client_id ? strdup(client_id) : NULL;
    if (!self->subscription || (client_id && !self->client_id))
        return error_no_memory();
    return session_check_domain(self->session, false);
}

/* What a browser lists: a subscription if `subscription` is set, and otherwise the queue. */
typedef struct {
    const zjms_destination_t *queue;
    const char *subscription;
    const char *client_id;
    const char *selector;
    zjms_browse_t which;
} browser_terms_t;

static zjms_err_t set_terms(zjms_browser_t *self, const browser_terms_t *terms)
{
    if ((unsigned)terms->which > ZJMS_BROWSE_OUTGOING)
        return error_set(ZJMS_EINVAL, "%d is not a zjms_browse_t", (int)terms->which);
    self->which = terms->which;
    zjms_err_t err = terms->subscription ? set_subscription(self, terms->subscription, terms->client_id)
                                         : set_queue(self, terms->queue);
    if (err == ZJMS_OK)
        err = selector_text_copy(terms->selector, false, &self->selector);
    if (err == ZJMS_OK)
        err = validate(self);
    return err != ZJMS_OK ? err : session_check(self->session);
}

static zjms_err_t browser_new(zjms_session_t *session, const browser_terms_t *terms, zjms_browser_t **self_p)
{
    if (!self_p)
        return argument_missing("the place for the result");
    *self_p = NULL;
    zjms_err_t err = session_enter(session);
    if (err != ZJMS_OK)
        return err;
    zjms_browser_t *self = calloc(1, sizeof *self);
    if (!self)
        return session_leave(session, error_no_memory());
    self->child = (child_t){.interrupt = interrupt, .shut = shut};
    self->session = session_retain(session);
    err = set_terms(self, terms);
    if (err == ZJMS_OK) {
        list_append(&session->children, &self->child.link);
        *self_p = self;
    } else {
        browser_free(self);
    }
    return session_leave(session, err);
}

zjms_err_t zjms_browser_new(zjms_session_t *session, const zjms_destination_t *queue, const char *selector,
                            zjms_browser_t **self_p)
{
    return zjms_browser_new_with(session, queue, selector, ZJMS_BROWSE_WAITING, self_p);
}

zjms_err_t zjms_browser_new_with(zjms_session_t *session, const zjms_destination_t *queue, const char *selector,
                                 zjms_browse_t which, zjms_browser_t **self_p)
{
    return browser_new(session, &(browser_terms_t){.queue = queue, .selector = selector, .which = which}, self_p);
}

zjms_err_t zjms_browser_new_subscription(zjms_session_t *session, const char *name, const char *client_id,
                                         const char *selector, zjms_browse_t which, zjms_browser_t **self_p)
{
    /* No subscription has an empty name, so the dispatcher refuses that. */
    return browser_new(session, &(browser_terms_t){NULL, name ? name : "", client_id, selector, which}, self_p);
}

zjms_err_t zjms_browser_close(zjms_browser_t *self)
{
    if (!self || scope_is_inherited(self->session->scope))
        return browser_check(self);
    zjms_session_t *session = self->session;
    scope_lock(session->scope);
    self->is_closed = true;
    while (self->calls > 0)
        close_guard_wait(&session->guard);
    shut(&self->child);
    scope_unlock(session->scope);
    return ZJMS_OK;
}

void zjms_browser_destroy(zjms_browser_t **self_p)
{
    if (!self_p || !*self_p)
        return;
    zjms_browser_t *self = *self_p;
    *self_p = NULL;
    if (scope_is_inherited(self->session->scope))
        return;
    zjms_browser_close(self);
    browser_free(self);
}

static void open_batch(zjms_browser_t *self)
{
    uint32_t unknown_fields = scan_fields(&self->batches, 2);
    uint64_t delivery_count = scan_uint_up_to(&self->batches, INT32_MAX);
    batch_t batch;
    if (batch_scan(&self->batches, &batch))
        batch_shift_clock(&batch, self->session->scope->rpc.clock.clock.offset_ms);
    scan_skip(&self->batches, unknown_fields);
    self->batches_left--;
    self->messages = scan_of(batch.messages);
    self->messages_left = batch.count;
    self->arrival = (arrival_t){.block = self->arrival.block,
                                .envelope = batch.envelope,
                                .delivery_count = (uint32_t)MAX(delivery_count, 1),
                                .expires_ms = batch.expires_ms,
                                .due_ms = batch.due_ms};
}

static zjms_err_t next(zjms_browser_t *self, zjms_message_t **message_p)
{
    zjms_err_t err;
    while ((err = browser_check(self)) == ZJMS_OK && self->messages_left == 0) {
        if (self->batches_left > 0)
            open_batch(self);
        else if (self->has_begun && !self->cursor.data)
            return error_set(ZJMS_EEOF, "there are no more messages to list in %s",
                             self->queue ? zjms_destination_text(self->queue) : self->subscription);
        else if ((err = fetch_page(self)) != ZJMS_OK)
            return err;
    }
    if (err != ZJMS_OK)
        return err;
    scan_t messages = self->messages;
    if (self->batches.failed || !encoded_message_scan(&messages, &self->arrival.encoded))
        return error_set(ZJMS_EPROTOCOL, "the dispatcher listed a malformed message");
    err = message_new_received(&self->arrival, message_p);
    if (err == ZJMS_OK) {
        self->messages = messages;
        self->messages_left--;
        self->arrival.index++;
    }
    return err;
}

zjms_err_t zjms_browser_next(zjms_browser_t *self, zjms_message_t **message_p)
{
    if (!message_p)
        return argument_missing("the place for the result");
    *message_p = NULL;
    zjms_err_t err = self ? session_enter(self->session) : browser_check(self);
    if (err != ZJMS_OK)
        return err;
    zjms_session_t *session = self->session;
    self->calls++;
    err = next(self, message_p);
    self->calls--;
    if (self->is_closed)
        condition_signal(&session->guard.changed);
    return session_leave(session, err);
}

zjms_err_t zjms_browser_rewind(zjms_browser_t *self)
{
    zjms_err_t err = browser_check(self);
    if (err == ZJMS_OK)
        err = session_enter(self->session);
    if (err != ZJMS_OK)
        return err;
    drop_page(self);
    self->has_begun = false;
    return session_leave(self->session, ZJMS_OK);
}

zjms_err_t zjms_browser_get_destination(zjms_browser_t *self, const zjms_destination_t **destination_p)
{
    zjms_err_t err = destination_p ? browser_check(self) : argument_missing("the place for the result");
    if (err == ZJMS_OK)
        *destination_p = self->queue;
    return err;
}

zjms_err_t zjms_browser_get_selector(zjms_browser_t *self, const char **selector_p)
{
    zjms_err_t err = selector_p ? browser_check(self) : argument_missing("the place for the result");
    if (err == ZJMS_OK)
        *selector_p = self->selector;
    return err;
}
