/* Only the session's own state shows that a confirmation which nobody asked for has been taken in. */
#include "client/api/session.h"
#include "client/send/confirm.h"

#include "support/home.h"
#include "support/owned.h"
#include "support/wait.h"

static bool has_unconfirmed_sends(zjms_session_t *session)
{
    assert_ok(session_enter(session));
    bool has_some = confirms_are_awaited(&session->sender);
    session_leave(session, ZJMS_OK);
    return has_some;
}

TEST(a_restart_casts_no_doubt_on_what_an_idle_sender_sent_long_before)
{
    test_home_t *home = test_home_start(NULL);
    zjms_context_t *context;
    assert_ok(zjms_context_new(NULL, ZJMS_AUTO_ACKNOWLEDGE, &context));
    zjms_session_t *session = zjms_context_session(OWN(context));
    assert_ok(zjms_producer_set_delivery_mode(zjms_context_producer(context), ZJMS_NON_PERSISTENT));
    assert_ok(zjms_context_send_text(context, "queue:q", "a"));

    WAIT_UNTIL(!has_unconfirmed_sends(session));
    test_dispatcher_crash(home);

    uint64_t accepted;
    assert_ok(zjms_session_flush(session, &accepted));
    ck_assert_uint_eq(accepted, 1);
}
