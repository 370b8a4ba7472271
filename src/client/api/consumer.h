/* What the other classes know of a consumer. Everything here needs the mutex, unless it says otherwise. */
#ifndef CLIENT_API_CONSUMER_H
#define CLIENT_API_CONSUMER_H

#include <zjms/consumer.h>

#include "client/api/session.h"
#include "client/receive/source.h"
#include "client/util/readiness.h"

struct zjms_consumer {
    child_t child;
    list_t link;
    atomic_uint references; /* the handle, its running listener, and any thread that is closing it */
    zjms_session_t *session;
    zjms_destination_t *destination;
    char *selector;
    bool no_local;
    atomic_bool is_closed; /* with its session too */
    unsigned calls;
    bool has_deferred; /* it has handed over messages whose automatic acknowledgement awaits zjms_consumer_settle */
    bool is_woken;     /* by zjms_consumer_wake, and no receive has ended because of that yet */

    source_t *source; /* NULL after consumer_shut */
    source_observer_t observer;
    uint64_t missed; /* the source's count, once that is gone */

    zjms_listener_t listener;
    void *user;
    list_t listening;
    list_t runnable;
    readiness_t readiness;
};

/* These three need no mutex. */
zjms_err_t consumer_open(zjms_session_t *session, const zjms_destination_t *destination, criteria_t criteria,
                         zjms_consumer_t **self_p);
void consumer_release(zjms_consumer_t *self);
/* ZJMS_OK when it is there and open. */
zjms_err_t consumer_check(const zjms_consumer_t *self);
/* Check a selector and copy it; NULL when it selects everything. Needs no mutex. */
zjms_err_t selector_text_copy(const char *text, char **copy_p);

/* Release what a closed consumer holds. No call is in progress, and its last message is dealt with. */
void consumer_shut(zjms_consumer_t *self);
/* Acknowledge what it has handed over, or have that delivered again, if its session acknowledges by itself. */
void consumer_settle(zjms_consumer_t *self, bool is_handled);
/* Whether it can deliver may have changed. */
void consumer_wake(zjms_consumer_t *self);

/* For a receive that takes any message. */
#define ANY_BODY (-1)

/*
 * Hand over the next message, if there is one, or leave `*message_p` NULL. `kind` is as for
 * zjms_consumer_receive_body, or ANY_BODY. A deferred message stays unsettled in any mode.
 */
zjms_err_t consumer_take(zjms_consumer_t *self, int kind, bool is_deferred, zjms_message_t **message_p);

#endif
