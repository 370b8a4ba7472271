/* An XA decision must not lock connections that have no work in the branch. Only a private call can hold that lock. */
#include "client/api/connection.h"

#include "support/home.h"
#include "support/owned.h"
#include "support/wait.h"

TEST(an_xa_commit_publishes_its_live_messages_while_another_connection_is_locked)
{
    test_home_start(NULL);
    zjms_connection_t *other;
    zjms_context_t *publisher, *subscriber;
    zjms_consumer_t *consumer;
    zjms_xa_t *xa;
    zjms_xid_t *xid;
    assert_ok(zjms_connection_new(NULL, &other));
    assert_ok(zjms_context_new(NULL, ZJMS_AUTO_ACKNOWLEDGE, &subscriber));
    assert_ok(zjms_context_new_consumer(OWN(subscriber), "topic:t", NULL, &consumer));
    assert_ok(zjms_context_new_xa(NULL, &publisher));
    assert_ok(zjms_session_get_xa(zjms_context_session(OWN(publisher)), &xa));
    assert_ok(zjms_xid_new(1, "x", 1, NULL, 0, &xid));
    assert_ok(zjms_xa_start(xa, OWN(xid), ZJMS_XA_NO_FLAGS));
    assert_ok(zjms_context_send_text(publisher, "topic:t", "live"));
    assert_ok(zjms_xa_end(xa, xid, ZJMS_XA_SUCCESS));

    assert_ok(connection_enter(OWN(other)));
    assert_ok(connection_leave(other, zjms_xa_commit(xa, xid, true)));

    zjms_message_t *message;
    const char *text;
    assert_ok(zjms_consumer_receive(OWN(consumer), WAIT_LIMIT_MS, &message));
    assert_ok(zjms_message_get_text(OWN(message), &text, NULL));
    ck_assert_str_eq(text, "live");
}
