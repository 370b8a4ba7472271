/* A service that squares numbers, and a client that asks it. Run zjms-dispatcher. */
#include "check.h"

/* Returning anything but ZJMS_OK has the request delivered again, so it is for failures that may pass. */
static zjms_err_t serve(zjms_message_t *request, void *user)
{
    zjms_context_t *service = (zjms_context_t *)user;
    zjms_value_t number;
    const char *id;
    const zjms_destination_t *reply_to;
    /* A bad request must not end the service. It goes to queue:DLQ.squares, where someone can look at it. */
    zjms_err_t err = zjms_message_get_entry(request, "number", ZJMS_INT, &number);
    if (err == ZJMS_OK)
        err = zjms_message_get_id(request, &id);
    if (err == ZJMS_OK)
        err = zjms_message_get_reply_to(request, &reply_to);
    if (err != ZJMS_OK)
        return err;

    zjms_message_t *reply;
    check(zjms_message_new_map(&reply));
    check(zjms_message_set_entry(reply, "square", zjms_long(number.integer * number.integer)));
    check(zjms_message_set_correlation_id(reply, id));
    err = reply_to ? zjms_producer_send_to(zjms_context_producer(service), reply_to, reply) : ZJMS_EDESTINATION;
    zjms_message_destroy(&reply);
    if (err != ZJMS_EDESTINATION)
        return err;

    /* The work is done, and doing it again would not bring back a client that has left. */
    fprintf(stderr, "Nobody waits for the square of %lld\n", (long long)number.integer);
    return ZJMS_OK;
}

static void ask(zjms_requestor_t *requestor, int number)
{
    zjms_message_t *request;
    zjms_message_t *reply;
    check(zjms_message_new_map(&request));
    check(zjms_message_set_entry(request, "number", zjms_int(number)));
    check(zjms_requestor_request(requestor, request, 30000, &reply));

    zjms_value_t square;
    check(zjms_message_get_entry(reply, "square", ZJMS_LONG, &square));
    printf("%d squared is %lld\n", number, (long long)square.integer);
    zjms_message_destroy(&reply);
    zjms_message_destroy(&request);
}

int main(void)
{
    zjms_context_t *service;
    zjms_consumer_t *requests;
    check(zjms_context_new(NULL, ZJMS_AUTO_ACKNOWLEDGE, &service));
    check(zjms_context_new_consumer(service, "queue:squares", NULL, &requests));
    check(zjms_consumer_set_listener(requests, serve, service));

    /* The client would usually be another program. */
    zjms_context_t *client;
    zjms_destination_t *queue;
    zjms_requestor_t *requestor;
    check(zjms_context_new(NULL, ZJMS_AUTO_ACKNOWLEDGE, &client));
    check(zjms_context_lookup(client, "queue:squares", &queue));
    check(zjms_requestor_new(zjms_context_session(client), queue, &requestor));
    check(zjms_context_start(client));
    for (int number = 1; number <= 3; number++)
        ask(requestor, number);

    zjms_consumer_destroy(&requests);
    zjms_context_destroy(&service);
    zjms_requestor_destroy(&requestor);
    zjms_destination_destroy(&queue);
    zjms_context_destroy(&client);
    return 0;
}
