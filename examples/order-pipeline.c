/*
 * order-pipeline [N]: places N orders, then turns each waiting order into exactly one fill and one audit event,
 * whatever crashes on the way. Run zjms-dispatcher, and see the result with zjms-recv queue:fills --drain.
 */
#include "check.h"
#include "drain.h"

static void place_orders(zjms_context_t *jms, long count)
{
    for (long i = 1; i <= count; i++) {
        char text[32];
        snprintf(text, sizeof text, "order %ld", i);
        check(zjms_context_send_text(jms, "queue:orders", text));
    }
    check(zjms_context_commit(jms));
}

/* The receive and both sends take effect together, or not at all. */
static zjms_err_t fill(zjms_context_t *jms, zjms_message_t *order)
{
    const char *text;
    if (zjms_message_get_text(order, &text, NULL) != ZJMS_OK) {
        /* A bad order must not stop the others. After max_deliveries tries it goes to queue:DLQ.orders. */
        check(zjms_context_rollback(jms));
        return ZJMS_EROLLEDBACK;
    }
    char report[64];
    snprintf(report, sizeof report, "filled %s", text ? text : "");

    zjms_err_t err = zjms_context_send_text(jms, "queue:fills", report);
    if (err == ZJMS_OK)
        err = zjms_context_send_text(jms, "topic:audit", report);
    if (err == ZJMS_OK)
        return zjms_context_commit(jms);
    zjms_context_rollback(jms);
    return err;
}

int main(int argc, char **argv)
{
    zjms_context_t *jms;
    zjms_consumer_t *orders;
    check(zjms_context_new(NULL, ZJMS_SESSION_TRANSACTED, &jms));
    place_orders(jms, count_argument(argc, argv, 10));
    check(zjms_context_new_consumer(jms, "queue:orders", NULL, &orders));

    long filled = 0;
    zjms_message_t *order;
    zjms_err_t err;
    while ((err = receive_until_drained(orders, &order)) == ZJMS_OK) {
        /* After a rollback, as when the dispatcher restarts, the order simply comes again. */
        err = fill(jms, order);
        zjms_message_destroy(&order);
        if (err == ZJMS_OK)
            filled++;
        else if (err != ZJMS_EROLLEDBACK)
            break;
    }
    if (err != ZJMS_EEOF)
        check(err);
    printf("Filled %ld orders\n", filled);

    zjms_consumer_destroy(&orders);
    zjms_context_destroy(&jms);
    return 0;
}
