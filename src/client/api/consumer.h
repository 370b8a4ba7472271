/* A consumer, as the other public classes see it. Call these with the mutex held, unless a comment says otherwise. */
#ifndef CLIENT_API_CONSUMER_H
#define CLIENT_API_CONSUMER_H

#include <zjms/consumer.h>

#include "client/api/session.h"
#include "client/receive/source.h"
#include "client/util/readiness.h"

struct zjms_consumer {
    child_t child;
    list_t link;
    zjms_destination_t *destination;
    char *selector;
    bool no_local;
    bool missed_unknown; /* this and the next are the source's, once that is gone */
    uint64_t missed;

    /* Each message uses the rest, so they are kept together. */
    source_observer_t observer;
    source_t *source; /* NULL after consumer_shut */
    zjms_session_t *session;
    atomic_uint references; /* the handle, its running listener, and any thread that is closing it */
    unsigned calls;
    atomic_bool is_closed; /* also set when its session closes */
    bool has_deferred;     /* it has delivered messages that wait for zjms_consumer_settle */
    bool is_woken;         /* zjms_consumer_wake was called, and has not ended a wait yet */
    zjms_listener_t listener;
    void *user;
    bool (*filter)(zjms_message_t *message, void *user); /* may be NULL */
    void *filter_user;
    list_t listening;
    list_t runnable;
    readiness_t readiness;
};

/* These three need no mutex. */
zjms_err_t consumer_open(zjms_session_t *session, const zjms_destination_t *destination, criteria_t criteria,
                         zjms_consumer_t **self_p);
void consumer_unref(zjms_consumer_t *self);
/* Fail if the consumer is NULL, inherited or closed. */
zjms_err_t consumer_check(const zjms_consumer_t *self);
/*
 * While the filter refuses the next message, that stays next and zjms_consumer_try_receive finds none. The filter runs
 * with the mutex held. Needs no mutex, but only the thread that receives may call it.
 */
static inline void consumer_set_filter(zjms_consumer_t *self, bool (*filter)(zjms_message_t *, void *), void *user)
{
    self->filter = filter;
    self->filter_user = user;
}
/* Check a selector and copy it. The copy is NULL for one that selects everything. Needs no mutex. */
zjms_err_t selector_text_copy(const char *text, bool is_stored, char **copy_p);

/*
 * Free a closed consumer's source. No call may be in progress, and its last automatic acknowledgement must be decided.
 */
void consumer_shut(zjms_consumer_t *self);
/* In a session that acknowledges automatically, acknowledge the consumer's deliveries, or have them redelivered. */
void consumer_settle(zjms_consumer_t *self, bool is_handled);
/* Wake whatever waits on the consumer, because it may now have a message or an error. */
void consumer_wake(zjms_consumer_t *self);

/* For a receive that takes any message. */
#define ANY_BODY (-1)

/*
 * Deliver the next message if there is one, and otherwise leave `*message_p` NULL. `kind` is ANY_BODY, or as for
 * zjms_consumer_receive_body. A deferred message is not acknowledged, whatever the session's mode.
 */
zjms_err_t consumer_take(zjms_consumer_t *self, int kind, bool is_deferred, zjms_message_t **message_p);

#endif
