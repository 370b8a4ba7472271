#include "shell/individual.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/config/quantity.h"
#include "base/error.h"
#include "message/message.h"

typedef struct {
    list_t link;
    zjms_message_t *message;
} held_t;

/* Guards every session's `held`. Listeners only append, so a member stays valid for the shell's own thread. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

zjms_err_t individual_hold(shell_session_t *session, const zjms_message_t *message)
{
    if (zjms_message_delivery_tag(message) == 0)
        return ZJMS_OK;
    held_t *held = calloc(1, sizeof *held);
    /* A listener's message is only lent, and a plain copy could not be rejected. */
    zjms_err_t err = held ? message_new_received(message_arrival(message), &held->message) : error_no_memory();
    if (err != ZJMS_OK) {
        free(held);
        return err;
    }
    pthread_mutex_lock(&mutex);
    list_append(&session->held, &held->link);
    pthread_mutex_unlock(&mutex);
    return ZJMS_OK;
}

static void forget(held_t *held)
{
    pthread_mutex_lock(&mutex);
    list_remove(&held->link);
    pthread_mutex_unlock(&mutex);
    zjms_message_destroy(&held->message);
    free(held);
}

zjms_err_t individual_settle_all(shell_session_t *session, zjms_err_t (*settle)(zjms_session_t *session))
{
    list_t covered;
    list_init(&covered);
    pthread_mutex_lock(&mutex);
    LIST_EACH (held_t, held, &session->held, link)
        list_append(&covered, &held->link);
    pthread_mutex_unlock(&mutex);
    zjms_err_t err = settle(session->session);
    LIST_EACH (held_t, held, &covered, link) {
        pthread_mutex_lock(&mutex);
        list_append(&session->held, &held->link);
        pthread_mutex_unlock(&mutex);
        if (err == ZJMS_OK)
            forget(held);
    }
    return err;
}

void individual_forget_all(shell_session_t *session)
{
    LIST_EACH (held_t, held, &session->held, link)
        forget(held);
}

static zjms_err_t find(const call_t *call, held_t **held_p)
{
    const char *word = call->words[0];
    zjms_session_mode_t mode;
    zjms_err_t err = zjms_session_get_mode(call->session->session, &mode);
    if (err != ZJMS_OK)
        return err;
    if (mode != ZJMS_INDIVIDUAL_ACKNOWLEDGE)
        return error_set(ZJMS_ESTATE, "settling one message needs a session in the mode INDIVIDUAL_ACKNOWLEDGE");
    uint64_t tag;
    if (quantity_parse_count(word + (*word == '#'), UINT64_MAX, &tag) != ZJMS_OK)
        return error_set(ZJMS_EINVAL, "a message is named by the number that was printed with it, not '%.80s'", word);
    *held_p = NULL;
    pthread_mutex_lock(&mutex);
    LIST_EACH (held_t, held, &call->session->held, link) {
        if (zjms_message_delivery_tag(held->message) == tag) {
            *held_p = held;
            break;
        }
    }
    pthread_mutex_unlock(&mutex);
    return *held_p ? ZJMS_OK
                   : error_set(ZJMS_EINVAL, "session %s holds no message %s: it was settled already, or never received",
                               call->session->label, word);
}

/* After these outcomes the session no longer holds the message. */
static zjms_err_t forget_after(held_t *held, zjms_err_t err)
{
    if (err == ZJMS_OK || err == ZJMS_EROLLEDBACK || err == ZJMS_EINDOUBT || err == ZJMS_ESTATE)
        forget(held);
    return err;
}

/* As with the other modes, "ok" means that it is on disk. */
static zjms_err_t sync_after(const call_t *call, zjms_err_t err)
{
    return err != ZJMS_OK ? err : zjms_session_flush(call->session->session, NULL);
}

zjms_err_t individual_acknowledge(call_t *call)
{
    held_t *held;
    zjms_err_t err = find(call, &held);
    return err != ZJMS_OK ? err : sync_after(call, forget_after(held, zjms_message_acknowledge(held->message)));
}

zjms_err_t individual_release(call_t *call)
{
    held_t *held;
    int64_t delay_ms = ZJMS_REDELIVERY_DELAY;
    zjms_err_t err = call->words[1] ? quantity_parse_duration(call->words[1], &delay_ms) : ZJMS_OK;
    if (err == ZJMS_OK && call->words[1] && delay_ms == ZJMS_FOREVER)
        err = error_set(ZJMS_EINVAL, "the delay cannot be forever; reject the message instead");
    if (err == ZJMS_OK)
        err = find(call, &held);
    return err != ZJMS_OK ? err : sync_after(call, forget_after(held, zjms_message_release(held->message, delay_ms)));
}

zjms_err_t individual_reject(call_t *call)
{
    held_t *held;
    zjms_err_t err = find(call, &held);
    return err != ZJMS_OK ? err : forget_after(held, zjms_message_reject(held->message, call->rest.data));
}
