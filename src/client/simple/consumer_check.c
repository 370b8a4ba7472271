/* Finds out whether anyone is consuming from a destination. */
#include "base/pack.h"
#include "client/api/session.h"
#include "client/util/argument.h"
#include "message/destination.h"
#include "registry/lock.h"
#include "registry/subscriber_search.h"

static zjms_err_t ask_dispatcher(zjms_session_t *session, slice_t name, bool *is_consumed)
{
    request_t request;
    pack_str(request_begin(&request, &session->scope->rpc, VERB_CONSUMED, 1, ON_LOSS_RESEND), name);
    zjms_err_t err = request_ask(&request, &session->guard);
    if (err == ZJMS_OK) {
        *is_consumed = scan_bool(&request.results);
        err = request_check_results(&request);
    }
    request_end(&request);
    return err;
}

static zjms_err_t check(zjms_session_t *session, slice_t name)
{
    session->scope->is_used = true;
    /* A live topic needs no dispatcher, and without one no stored subscription has a consumer. */
    const home_t *home = name_is_topic(name) ? session->scope->home : NULL;
    bool is_consumed = home && subscribers_exist(home, name);
    zjms_err_t err = ZJMS_OK;
    if (!is_consumed && (!home || dispatcher_is_running(home)))
        err = ask_dispatcher(session, name, &is_consumed);
    if (err != ZJMS_OK || is_consumed)
        return err;
    return error_set(ZJMS_ENOCONSUMER, "nobody is consuming from %.*s", SLICE_ARGS(name));
}

zjms_err_t zjms_session_check_consumer(zjms_session_t *self, const zjms_destination_t *destination)
{
    slice_t name = destination_slice(destination);
    zjms_err_t err = destination ? name_check(name, false) : argument_missing("the destination");
    if (err == ZJMS_OK)
        err = session_enter(self);
    return err != ZJMS_OK ? err : session_leave(self, check(self, name));
}
