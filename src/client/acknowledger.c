#include "client/acknowledger.h"

#include <stdlib.h>

#include "base/numbers.h"

typedef struct {
    acknowledger_t acknowledger;
    unsigned fork_epoch;
    pthread_mutex_t mutex;
    zjms_session_t *session;
} session_link_t;

static zjms_err_t acknowledge_from_message(acknowledger_t *acknowledger)
{
    session_link_t *self = CONTAINER_OF(acknowledger, session_link_t, acknowledger);
    if (fork_happened_since(self->fork_epoch))
        return error_inherited();
    pthread_mutex_lock(&self->mutex);
    zjms_session_t *session = self->session ? session_retain(self->session) : NULL;
    pthread_mutex_unlock(&self->mutex);
    if (!session)
        return error_set(ZJMS_ECLOSED, "the message's session is closed");
    zjms_err_t err = zjms_session_acknowledge(session);
    session_release(session);
    return err;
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
    *self = (session_link_t){.acknowledger.acknowledge = acknowledge_from_message,
                             .fork_epoch = session->connection->fork_epoch,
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
