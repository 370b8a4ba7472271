#include "client/api/acknowledger.h"

#include <stdlib.h>

#include "base/numbers.h"

typedef struct {
    acknowledger_t acknowledger;
    unsigned fork_epoch;
    pthread_mutex_t mutex;
    zjms_session_t *session;
} session_link_t;

static zjms_err_t retain_session(acknowledger_t *acknowledger, zjms_session_t **session_p)
{
    session_link_t *self = CONTAINER_OF(acknowledger, session_link_t, acknowledger);
    if (fork_happened_since(self->fork_epoch))
        return error_inherited();
    pthread_mutex_lock(&self->mutex);
    *session_p = self->session ? session_retain(self->session) : NULL;
    pthread_mutex_unlock(&self->mutex);
    return *session_p ? ZJMS_OK : error_set(ZJMS_ECLOSED, "the message's session is closed");
}

zjms_err_t acknowledger_session_of(const zjms_message_t *message, zjms_session_t **session_p)
{
    *session_p = NULL;
    if (!message)
        return error_set(ZJMS_EINVAL, "the message is NULL");
    const arrival_t *arrival = message_arrival(message);
    if (!arrival || !arrival->acknowledger)
        return error_set(ZJMS_ESTATE, "the message was not received from a consumer");
    return retain_session(arrival->acknowledger, session_p);
}

/* Tag 0 means every message that the session has delivered. */
static zjms_err_t acknowledge_one(acknowledger_t *acknowledger, uint64_t tag)
{
    zjms_session_t *session = NULL;
    zjms_err_t err = retain_session(acknowledger, &session);
    if (!session)
        return err;
    err = tag != 0 ? zjms_session_acknowledge_delivery(session, tag) : zjms_session_acknowledge(session);
    session_release(session);
    return err;
}

static zjms_err_t acknowledge_all(acknowledger_t *acknowledger)
{
    return acknowledge_one(acknowledger, 0);
}

static void session_link_free(block_t *life)
{
    free(CONTAINER_OF(life, session_link_t, acknowledger.life));
}

acknowledger_t *acknowledger_new(zjms_session_t *session)
{
    session_link_t *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (session_link_t){.acknowledger.acknowledge = acknowledge_all,
                             .acknowledger.acknowledge_one = acknowledge_one,
                             .fork_epoch = session->scope->fork_epoch,
                             .mutex = PTHREAD_MUTEX_INITIALIZER,
                             .session = session};
    block_init(&self->acknowledger.life, session_link_free);
    return &self->acknowledger;
}

void acknowledger_detach(acknowledger_t *self)
{
    session_link_t *link = CONTAINER_OF(self, session_link_t, acknowledger);
    pthread_mutex_lock(&link->mutex);
    link->session = NULL;
    pthread_mutex_unlock(&link->mutex);
}
