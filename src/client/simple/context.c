/* The simplified API of JMS 2.0 (JMSContext), built on the classic one. */
#include <stdlib.h>
#include <zjms.h>

#include "client/api/consumer.h"
#include "client/util/argument.h"
#include "message/destination.h"

/* The connection that a context shares with the contexts derived from it. */
typedef struct {
    zjms_connection_t *connection;
    atomic_uint open_count;
    atomic_uint references;
} shared_connection_t;

struct zjms_context {
    shared_connection_t *shared;
    zjms_session_t *session;
    zjms_producer_t *producer;
    zjms_directory_t *directory;   /* made for the first name that needs it */
    zjms_destination_t *last_sent; /* saves parsing the same name on every send */
    atomic_bool is_open;
    bool auto_start;
};

static zjms_err_t context_new(shared_connection_t *shared, zjms_session_mode_t mode, bool is_xa,
                              zjms_context_t **self_p)
{
    zjms_context_t *self = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    zjms_err_t err = session_new(shared->connection, mode, is_xa, &self->session);
    if (err == ZJMS_OK)
        err = zjms_producer_new(self->session, NULL, &self->producer);
    if (err != ZJMS_OK) {
        zjms_session_destroy(&self->session);
        free(self);
        return err;
    }
    self->shared = shared;
    shared->open_count++;
    shared->references++;
    self->is_open = self->auto_start = true;
    *self_p = self;
    return ZJMS_OK;
}

static zjms_err_t context_new_first(const zjms_factory_t *factory, const char *user, const char *password,
                                    zjms_session_mode_t mode, bool is_xa, zjms_context_t **self_p)
{
    if (!self_p)
        return argument_missing("the place for the result");
    *self_p = NULL;
    shared_connection_t *shared = calloc(1, sizeof *shared);
    if (!shared)
        return error_no_memory();
    zjms_err_t err = zjms_connection_new_as(factory, user, password, &shared->connection);
    if (err == ZJMS_OK)
        err = context_new(shared, mode, is_xa, self_p);
    if (err != ZJMS_OK) {
        zjms_connection_destroy(&shared->connection);
        free(shared);
    }
    return err;
}

zjms_err_t zjms_context_new(const zjms_factory_t *factory, zjms_session_mode_t mode, zjms_context_t **self_p)
{
    return context_new_first(factory, NULL, NULL, mode, false, self_p);
}

zjms_err_t zjms_context_new_as(const zjms_factory_t *factory, const char *user, const char *password,
                               zjms_session_mode_t mode, zjms_context_t **self_p)
{
    return context_new_first(factory, user, password, mode, false, self_p);
}

zjms_err_t zjms_context_new_xa(const zjms_factory_t *factory, zjms_context_t **self_p)
{
    return context_new_first(factory, NULL, NULL, ZJMS_SESSION_TRANSACTED, true, self_p);
}

static zjms_err_t context_check(zjms_context_t *self)
{
    return self ? session_check(self->session) : error_set(ZJMS_EINVAL, "the context is NULL");
}

zjms_err_t zjms_context_new_derived(zjms_context_t *parent, zjms_session_mode_t mode, zjms_context_t **self_p)
{
    if (!self_p)
        return argument_missing("the place for the result");
    *self_p = NULL;
    zjms_err_t err = context_check(parent);
    return err != ZJMS_OK ? err : context_new(parent->shared, mode, false, self_p);
}

/* True when this was the last open context of its connection. */
static bool context_leave_connection(zjms_context_t *self)
{
    return atomic_exchange(&self->is_open, false) && --self->shared->open_count == 0;
}

zjms_err_t zjms_context_close(zjms_context_t *self)
{
    if (!self)
        return argument_missing("the context");
    /* The last context closes its session as part of the connection, so that both share one deadline. */
    bool is_last = self->is_open && self->shared->open_count == 1;
    zjms_err_t err = is_last ? zjms_connection_close(self->shared->connection) : zjms_session_close(self->session);
    if (err == ZJMS_ESTATE)
        return err;
    if (context_leave_connection(self) && !is_last) {
        zjms_err_t connection_err = zjms_connection_close(self->shared->connection);
        err = connection_err != ZJMS_OK ? connection_err : err;
    }
    return err;
}

void zjms_context_destroy(zjms_context_t **self_p)
{
    if (!self_p || !*self_p)
        return;
    zjms_context_t *self = *self_p;
    *self_p = NULL;
    if (context_leave_connection(self))
        connection_dispose(self->shared->connection);
    zjms_session_destroy(&self->session);
    zjms_producer_destroy(&self->producer);
    zjms_directory_destroy(&self->directory);
    zjms_destination_destroy(&self->last_sent);
    if (--self->shared->references == 0) {
        zjms_connection_destroy(&self->shared->connection);
        free(self->shared);
    }
    free(self);
}

zjms_session_t *zjms_context_session(zjms_context_t *self)
{
    return self ? self->session : NULL;
}

zjms_connection_t *zjms_context_connection(zjms_context_t *self)
{
    return self ? self->shared->connection : NULL;
}

zjms_producer_t *zjms_context_producer(zjms_context_t *self)
{
    return self ? self->producer : NULL;
}

zjms_err_t zjms_context_set_client_id(zjms_context_t *self, const char *client_id)
{
    zjms_err_t err = context_check(self);
    return err != ZJMS_OK ? err : zjms_connection_set_client_id(self->shared->connection, client_id);
}

zjms_err_t zjms_context_set_auto_start(zjms_context_t *self, bool auto_start)
{
    zjms_err_t err = context_check(self);
    if (err == ZJMS_OK)
        self->auto_start = auto_start;
    return err;
}

zjms_err_t zjms_context_get_auto_start(zjms_context_t *self, bool *auto_start_p)
{
    zjms_err_t err = auto_start_p ? context_check(self) : argument_missing("the place for the result");
    if (err == ZJMS_OK)
        *auto_start_p = self->auto_start;
    return err;
}

zjms_err_t zjms_context_start(zjms_context_t *self)
{
    zjms_err_t err = context_check(self);
    return err != ZJMS_OK ? err : zjms_connection_start(self->shared->connection);
}

zjms_err_t zjms_context_stop(zjms_context_t *self)
{
    zjms_err_t err = context_check(self);
    return err != ZJMS_OK ? err : zjms_connection_stop(self->shared->connection);
}

zjms_err_t zjms_context_acknowledge(zjms_context_t *self)
{
    return zjms_session_acknowledge(zjms_context_session(self));
}

zjms_err_t zjms_context_recover(zjms_context_t *self)
{
    return zjms_session_recover(zjms_context_session(self));
}

zjms_err_t zjms_context_commit(zjms_context_t *self)
{
    return zjms_session_commit(zjms_context_session(self));
}

zjms_err_t zjms_context_rollback(zjms_context_t *self)
{
    return zjms_session_rollback(zjms_context_session(self));
}

static bool is_spelled_out(const char *name)
{
    return name_is_queue(slice_of(name)) || name_is_topic(slice_of(name));
}

zjms_err_t zjms_context_lookup(zjms_context_t *self, const char *name, zjms_destination_t **destination_p)
{
    if (!destination_p)
        return argument_missing("the place for the result");
    *destination_p = NULL;
    zjms_err_t err = context_check(self);
    if (err != ZJMS_OK)
        return err;
    if (!name)
        return error_set(ZJMS_EDESTINATION, "the destination's name is NULL");
    if (is_spelled_out(name))
        return zjms_destination_new(name, destination_p);
    if (!self->directory)
        err = zjms_directory_new_for(self->shared->connection->factory, NULL, &self->directory);
    return err != ZJMS_OK ? err : zjms_directory_lookup_destination(self->directory, name, destination_p);
}

zjms_err_t zjms_context_send(zjms_context_t *self, const char *destination, zjms_message_t *message)
{
    if (!self)
        return argument_missing("the context");
    if (!self->last_sent || !destination || strcmp(zjms_destination_text(self->last_sent), destination) != 0) {
        zjms_destination_destroy(&self->last_sent);
        zjms_err_t err = zjms_context_lookup(self, destination, &self->last_sent);
        if (err != ZJMS_OK)
            return err;
    }
    return zjms_producer_send_to(self->producer, self->last_sent, message);
}

zjms_err_t zjms_context_send_text(zjms_context_t *self, const char *destination, const char *text)
{
    zjms_message_t *message;
    zjms_err_t err = zjms_message_new_text(text, &message);
    if (err == ZJMS_OK)
        err = zjms_context_send(self, destination, message);
    zjms_message_destroy(&message);
    return err;
}

zjms_err_t zjms_context_send_bytes(zjms_context_t *self, const char *destination, const void *data, size_t size)
{
    zjms_message_t *message;
    zjms_err_t err = zjms_message_new_bytes(data, size, &message);
    if (err == ZJMS_OK)
        err = zjms_context_send(self, destination, message);
    zjms_message_destroy(&message);
    return err;
}

zjms_err_t zjms_context_new_producer(zjms_context_t *self, const char *destination, zjms_producer_t **producer_p)
{
    if (!producer_p)
        return argument_missing("the place for the result");
    *producer_p = NULL;
    zjms_destination_t *found = NULL;
    zjms_err_t err = destination ? zjms_context_lookup(self, destination, &found) : context_check(self);
    if (err == ZJMS_OK)
        err = zjms_producer_new(self->session, found, producer_p);
    zjms_destination_destroy(&found);
    return err;
}

zjms_err_t zjms_context_new_browser(zjms_context_t *self, const char *queue, const char *selector,
                                    zjms_browser_t **browser_p)
{
    if (!browser_p)
        return argument_missing("the place for the result");
    *browser_p = NULL;
    zjms_destination_t *found;
    zjms_err_t err = zjms_context_lookup(self, queue, &found);
    if (err == ZJMS_OK)
        err = zjms_browser_new(self->session, found, selector, browser_p);
    zjms_destination_destroy(&found);
    return err;
}

static zjms_err_t context_new_consumer(zjms_context_t *self, const char *destination, criteria_t criteria,
                                       zjms_consumer_t **consumer_p)
{
    if (!consumer_p)
        return argument_missing("the place for the result");
    *consumer_p = NULL;
    zjms_destination_t *found;
    zjms_err_t err = zjms_context_lookup(self, destination, &found);
    if (err == ZJMS_OK)
        err = consumer_open(self->session, found, criteria, consumer_p);
    if (err == ZJMS_OK && self->auto_start)
        err = zjms_connection_start(self->shared->connection);
    if (err != ZJMS_OK)
        zjms_consumer_destroy(consumer_p);
    zjms_destination_destroy(&found);
    return err;
}

zjms_err_t zjms_context_new_consumer(zjms_context_t *self, const char *destination, const char *selector,
                                     zjms_consumer_t **consumer_p)
{
    return context_new_consumer(self, destination, (criteria_t){.selector = selector}, consumer_p);
}

zjms_err_t zjms_context_new_consumer_no_local(zjms_context_t *self, const char *destination, const char *selector,
                                              zjms_consumer_t **consumer_p)
{
    return context_new_consumer(self, destination, (criteria_t){.selector = selector, .no_local = true}, consumer_p);
}

zjms_err_t zjms_context_new_consumer_durable(zjms_context_t *self, const char *topic, const char *name,
                                             const char *selector, bool no_local, zjms_consumer_t **consumer_p)
{
    return context_new_consumer(self, topic, criteria_stored(SUBSCRIPTION_DURABLE, name, selector, no_local),
                                consumer_p);
}

zjms_err_t zjms_context_new_consumer_shared(zjms_context_t *self, const char *topic, const char *name,
                                            const char *selector, zjms_consumer_t **consumer_p)
{
    return context_new_consumer(self, topic, criteria_stored(SUBSCRIPTION_SHARED, name, selector, false), consumer_p);
}

zjms_err_t zjms_context_new_consumer_shared_durable(zjms_context_t *self, const char *topic, const char *name,
                                                    const char *selector, zjms_consumer_t **consumer_p)
{
    return context_new_consumer(self, topic, criteria_stored(SUBSCRIPTION_SHARED_DURABLE, name, selector, false),
                                consumer_p);
}
