/* Handles and callbacks at the ends of their lives. The sanitizers see the faults that these provoke. */
#include <stdlib.h>

#include "support/calls.h"

typedef struct {
    zjms_connection_t *connection;
    zjms_session_t *session;
    zjms_consumer_t *consumer;
    zjms_producer_t *producer;
} handles_t;

enum { HANDLES = 4, ORDERS = 24 };

static handles_t open_handles(const zjms_destination_t *destination, zjms_session_mode_t mode)
{
    handles_t handles;
    assert_ok(zjms_connection_new(factory_of(RECEIVING_SIDE), &handles.connection));
    assert_ok(zjms_session_new(handles.connection, mode, &handles.session));
    assert_ok(zjms_consumer_new(handles.session, destination, NULL, &handles.consumer));
    assert_ok(zjms_producer_new(handles.session, destination, &handles.producer));
    assert_ok(zjms_connection_start(handles.connection));
    return handles;
}

/* `order` numbers the permutations. */
static void destroy_handles(handles_t *handles, int order)
{
    int left[HANDLES] = {0, 1, 2, 3};
    for (int count = HANDLES; count > 0; order /= count--) {
        int chosen = left[order % count];
        left[order % count] = left[count - 1];
        if (chosen == 0)
            zjms_connection_destroy(&handles->connection);
        else if (chosen == 1)
            zjms_session_destroy(&handles->session);
        else if (chosen == 2)
            zjms_consumer_destroy(&handles->consumer);
        else
            zjms_producer_destroy(&handles->producer);
    }
    ck_assert(!handles->connection && !handles->session && !handles->consumer && !handles->producer);
}

static atomic_int calls;

static zjms_err_t count_in_user_data(zjms_message_t *message, void *count)
{
    (void)message;
    ++*(int *)count;
    calls++;
    return ZJMS_OK;
}

/* F21 */
TEST_EACH(a_listeners_data_can_be_freed_as_soon_as_close_returns, 2)
{
    route_t route = _i ? ROUTE_LIVE : ROUTE_QUEUE;
    zjms_producer_t *producer = open_sender(route, ZJMS_AUTO_ACKNOWLEDGE).producer;
    assert_ok(zjms_producer_set_delivery_mode(producer, ZJMS_NON_PERSISTENT));
    const zjms_destination_t *destination = route_destination(route);
    for (int order = 0; order < ORDERS; order++) {
        handles_t handles = open_handles(destination, ZJMS_AUTO_ACKNOWLEDGE);
        int *count = calloc(1, sizeof *count);
        ck_assert_ptr_nonnull(count);
        calls = 0;
        assert_ok(zjms_consumer_set_listener(handles.consumer, count_in_user_data, count));
        send_numbered(producer, NULL, 0, 0, 1);
        WAIT_UNTIL(calls > 0);
        send_numbered(producer, NULL, 0, 0, 300);

        assert_ok(order % 4 == 0   ? zjms_consumer_close(handles.consumer)
                  : order % 4 == 1 ? zjms_session_close(handles.session)
                  : order % 4 == 2 ? zjms_connection_close(handles.connection)
                                   : zjms_consumer_set_listener(handles.consumer, NULL, NULL));
        int final_count = *count;
        free(count);

        destroy_handles(&handles, order);
        ck_assert_int_eq(calls, final_count);
    }
}

static zjms_err_t send_acknowledge_and_destroy(zjms_message_t *message, void *user)
{
    handles_t *handles = user;
    assert_ok(zjms_producer_send(handles->producer, text_message("next")));
    assert_ok(zjms_message_acknowledge(message));
    destroy_handles(handles, calls);
    ck_assert_str_eq(word_of(message), "next");
    calls++;
    return ZJMS_OK;
}

/* F21 */
TEST(a_listener_can_send_acknowledge_and_then_destroy_all_its_handles_in_any_order)
{
    const zjms_destination_t *queue = route_destination(ROUTE_QUEUE);
    static handles_t handles[ORDERS];
    send_words(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer, "next");
    for (int order = 0; order < ORDERS; order++) {
        handles[order] = open_handles(queue, ZJMS_CLIENT_ACKNOWLEDGE);
        assert_ok(zjms_consumer_set_listener(handles[order].consumer, send_acknowledge_and_destroy, &handles[order]));
        WAIT_UNTIL(calls > order);
    }
    WAIT_UNTIL(queue_figure(ROUTE_NAME, "consumers") == 0);
    ck_assert_str_eq(browse_words(queue, NULL), "next");
}

/* F21 */
TEST_EACH(destroying_its_handles_from_another_thread_wakes_a_receive, 2)
{
    handles_t handles = open_handles(route_destination(_i ? ROUTE_LIVE : ROUTE_QUEUE), ZJMS_AUTO_ACKNOWLEDGE);
    task_t *waiting = start_blocked(call_receive, handles.consumer);
    destroy_handles(&handles, _i ? 0 : 2);
    assert_err(task_finish(waiting), ZJMS_ECLOSED);
}
