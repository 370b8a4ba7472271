#include "client/settle.h"

#include "base/numbers.h"
#include "base/pack.h"
#include "client/argument.h"
#include "client/consumer.h"
#include "client/errand.h"
#include "client/parcel.h"
#include "client/settlement.h"

void settle_give_back_feeds(zjms_session_t *session, verb_t verb, uint64_t transaction, int64_t delay_ms)
{
    if (transaction == 0 && !feeds_are_unsettled(session))
        return;
    errand_t *errand = errand_new(session, verb, verb == VERB_ROLLBACK ? 3 : 2);
    if (!errand) {
        /* They must not be acknowledged along with later messages, so there can be no later ones. */
        LIST_EACH (feed_t, feed, &session->feeds, link)
            feed_end(feed, error_no_memory());
        feeds_mark_settled(session);
        return;
    }
    buffer_t *out = &errand->request.fields;
    if (verb == VERB_ROLLBACK)
        pack_uint(out, transaction ? transaction : ++session->connection->last_number);
    feeds_pack_taken(session, out);
    if (delay_ms == USUAL_DELAY)
        pack_nil(out);
    else
        pack_int(out, delay_ms);
    feeds_mark_settled(session);
    errand_send(errand);
    session_wake_consumers(session);
}

void settle_acknowledge_taps(zjms_session_t *session, claimant_t claimant)
{
    unacked_remove_local(&session->unacked);
    LIST_EACH (zjms_consumer_t, consumer, &session->consumers, link) {
        if (consumer->tap)
            tap_acknowledge(consumer->tap, claimant);
    }
}

void settle_give_back_taps(zjms_session_t *session, claimant_t claimant, int64_t delay_ms)
{
    unacked_remove_local(&session->unacked);
    LIST_EACH (zjms_consumer_t, consumer, &session->consumers, link) {
        if (consumer->tap)
            tap_give_back(consumer->tap, claimant, delay_ms);
    }
}

bool settle_assign_taps(zjms_session_t *session, claimant_t claimant)
{
    bool had_any = false;
    LIST_EACH (zjms_consumer_t, consumer, &session->consumers, link)
        had_any |= consumer->tap && tap_assign(consumer->tap, claimant);
    return had_any;
}

void settle_recover(zjms_session_t *session, int64_t delay_ms)
{
    session->lost_deliveries = false;
    settle_give_back_taps(session, NULL, delay_ms);
    settle_give_back_feeds(session, VERB_RECOVER, 0, delay_ms);
}

static zjms_err_t recover(zjms_session_t *self, int64_t delay_ms)
{
    zjms_err_t err = session_enter(self);
    if (err != ZJMS_OK)
        return err;
    if (self->mode == ZJMS_SESSION_TRANSACTED)
        return session_leave(self, error_set(ZJMS_ESTATE, "a transacted session cannot recover: roll back instead"));
    settle_recover(self, delay_ms);
    patience_t patience = session_patience(self);
    errands_await(self, &patience);
    return session_leave(self, ZJMS_OK);
}

zjms_err_t zjms_session_recover(zjms_session_t *self)
{
    return recover(self, USUAL_DELAY);
}

zjms_err_t session_recover_by_default_after(zjms_session_t *self, int64_t delay_ms)
{
    return recover(self, -delay_ms);
}

zjms_err_t zjms_session_recover_after(zjms_session_t *self, int64_t delay_ms)
{
    zjms_err_t err = argument_check_delay(delay_ms);
    return err != ZJMS_OK ? err : recover(self, delay_ms);
}

static bool is_reattaching(const zjms_session_t *session)
{
    LIST_EACH (const feed_t, feed, &session->feeds, link) {
        if (feed_is_unsettled(feed) && request_is_pending(&feed->attach))
            return true;
    }
    return false;
}

/* Wait until it is known which of the session's deliveries the present dispatcher recognises. */
static zjms_err_t await_feeds(zjms_session_t *session, const patience_t *patience)
{
    dialog_t *dialog = &session->connection->dialog;
    for (;;) {
        zjms_err_t err = dialog_await(dialog, patience);
        if (err != ZJMS_OK || !is_reattaching(session))
            return err;
        if (!patience_wait(patience, dialog_socket(dialog)))
            return dialog_explain_absence(dialog);
    }
}

static zjms_err_t send_acknowledgement(zjms_session_t *session, const patience_t *patience, bool *is_lost_p)
{
    request_t request;
    feeds_pack_taken(session, request_begin(&request, &session->connection->dialog, VERB_ACKNOWLEDGE, 1, ON_LOSS_FAIL));
    LIST_EACH (feed_t, feed, &session->feeds, link)
        feed->acknowledging = feed->delivered;
    zjms_err_t err = request_send(&request);
    if (err == ZJMS_OK)
        err = request_await(&request, patience);
    *is_lost_p = request.is_lost;
    bool is_refused = err != ZJMS_OK && request.frame;
    request_end(&request);
    /* It does not know some of the deliveries, and never will, so no later acknowledgement may name them. */
    if (is_refused)
        settle_recover(session, 0);
    if (err != ZJMS_OK)
        return err;
    LIST_EACH (feed_t, feed, &session->feeds, link)
        feed->settled = MAX(feed->settled, feed->acknowledging);
    feeds_sweep(session);
    return ZJMS_OK;
}

static zjms_err_t report_lost(zjms_session_t *session)
{
    /* The rest go back too, so that "not done" is true of them all. */
    settle_recover(session, 0);
    return error_set(ZJMS_EROLLEDBACK, "the dispatcher restarted and took the messages back to deliver again");
}

static zjms_err_t acknowledge_feeds(zjms_session_t *session)
{
    patience_t patience = session_patience(session);
    bool may_be_done = false;
    for (bool is_lost = true; is_lost; may_be_done = true) {
        zjms_err_t err = feeds_are_unsettled(session) ? await_feeds(session, &patience) : ZJMS_OK;
        if (err == ZJMS_OK && session->lost_deliveries)
            err = report_lost(session);
        if (err != ZJMS_OK && may_be_done)
            return error_set(ZJMS_EINDOUBT, "it is unknown whether the acknowledgement was stored: %s",
                             zjms_error_detail());
        if (err != ZJMS_OK || !feeds_are_unsettled(session))
            return err;
        err = send_acknowledgement(session, &patience, &is_lost);
        if (!is_lost)
            return err;
    }
    return ZJMS_OK;
}

zjms_err_t zjms_session_acknowledge(zjms_session_t *self)
{
    zjms_err_t err = session_enter(self);
    if (err != ZJMS_OK)
        return err;
    if (!session_is_acknowledged_by_hand(self))
        return session_leave(self, ZJMS_OK);
    if (self->lost_deliveries || feeds_are_unsettled(self))
        err = acknowledge_feeds(self);
    if (err == ZJMS_OK)
        settle_acknowledge_taps(self, NULL);
    return session_leave(self, err);
}

/* `request_p` gets the settlement to wait for, if one was needed. */
static zjms_err_t begin_acknowledging(zjms_session_t *session, request_t **request_p)
{
    if (session->lost_deliveries)
        return report_lost(session);
    if (feeds_are_unsettled(session)) {
        request_t *request = settlement_new(session, VERB_ACKNOWLEDGE, 1, ON_LOSS_RESEND);
        if (request)
            feeds_pack_taken(session, &request->fields);
        zjms_err_t err = settlement_send(request);
        if (err != ZJMS_OK)
            return err;
        *request_p = request;
        feeds_mark_settled(session);
    }
    settle_acknowledge_taps(session, NULL);
    return ZJMS_OK;
}

zjms_err_t zjms_session_acknowledge_async(zjms_session_t *self, zjms_done_t done, void *user)
{
    zjms_err_t err = session_enter(self);
    if (err != ZJMS_OK)
        return err;
    request_t *request = NULL;
    err = parcels_prepare_follower(self);
    if (err == ZJMS_OK && session_is_acknowledged_by_hand(self))
        err = begin_acknowledging(self, &request);
    if (err == ZJMS_OK)
        parcels_follow(self, (follower_t){request, settlement_finish, done, user});
    return session_leave(self, err);
}

zjms_err_t settle_sync(zjms_session_t *session, const patience_t *patience)
{
    if (!session->has_unsynced_acks)
        return ZJMS_OK;
    request_t *request = settlement_new(session, VERB_SYNC, 0, ON_LOSS_RESEND);
    session->has_unsynced_acks = false;
    zjms_err_t err = settlement_send(request);
    if (err == ZJMS_OK)
        err = settlement_finish(request, patience);
    session->has_unsynced_acks |= err != ZJMS_OK;
    return err;
}
