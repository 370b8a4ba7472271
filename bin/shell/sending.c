/* The commands for producers and requestors. */
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/config/quantity.h"
#include "base/error.h"
#include "common/draft.h"
#include "common/interrupt.h"
#include "common/typed.h"
#include "shell/command.h"
#include "shell/terminal.h"

/* awaitReplies looks this often whether they have come. */
enum { AWAIT_SLICE_MS = 2 };

static zjms_err_t create_producer(call_t *call)
{
    zjms_producer_t *handle;
    member_t *member;
    zjms_err_t err = zjms_producer_new(call->session->session, call->destination, &handle);
    if (err == ZJMS_OK)
        err = shell_add_producer(call->shell, call->session, handle, &member);
    return err != ZJMS_OK ? err : command_answer_made("producer", member->label);
}

static zjms_err_t new_message(const call_t *call, zjms_message_t **message)
{
    delivery_t delivery;
    *message = NULL;
    zjms_err_t err = delivery_of(call->member->producer, &delivery);
    if (err == ZJMS_OK)
        err = delivery_check(delivery);
    return err != ZJMS_OK ? err : draft_new_message(call->rest.data ? call->rest : slice_of(""), message);
}

static zjms_err_t send_text(call_t *call)
{
    zjms_message_t *message;
    zjms_err_t err = new_message(call, &message);
    if (err == ZJMS_OK)
        err = zjms_producer_send(call->member->producer, message);
    zjms_message_destroy(&message);
    return err;
}

static zjms_err_t send_json(call_t *call)
{
    zjms_producer_t *producer = call->member->producer;
    delivery_t usual;
    draft_t draft = {0};
    zjms_err_t err = delivery_of(producer, &usual);
    if (err != ZJMS_OK)
        return err;
    err = draft_from_json(call->rest, call->shell->directory, &draft);
    if (err == ZJMS_OK)
        err = delivery_check(delivery_merge(draft.delivery, usual));
    if (err == ZJMS_OK)
        err = delivery_apply(draft.delivery, producer);
    if (err == ZJMS_OK)
        err = zjms_producer_send(producer, draft.message);
    delivery_apply(usual, producer);
    zjms_message_destroy(&draft.message);
    return err;
}

static zjms_err_t create_requestor(call_t *call)
{
    zjms_requestor_t *handle;
    member_t *member;
    zjms_err_t err = zjms_requestor_new(call->session->session, call->destination, &handle);
    if (err == ZJMS_OK)
        err = shell_add_requestor(call->shell, call->session, handle, &member);
    return err != ZJMS_OK ? err : command_answer_made("producer", member->label);
}

typedef struct {
    zjms_requestor_t *requestor;
    bool is_closed;
} waiting_t;

/* Closing the requestor is the only way to interrupt a request. */
static void give_up(void *user)
{
    waiting_t *waiting = user;
    waiting->is_closed = true;
    zjms_requestor_close(waiting->requestor);
}

static zjms_err_t check_requestor(const member_t *member)
{
    if (member->requestor)
        return ZJMS_OK;
    return error_set(ZJMS_EINVAL, "producer %s cannot request; createRequestor makes one that can", member->label);
}

static zjms_err_t check_can_request(const call_t *call)
{
    zjms_err_t err = check_requestor(call->member);
    if (err == ZJMS_OK && !call->shell->is_started)
        return error_set(ZJMS_ESTATE, "the connection is stopped, so no reply could come; start it first");
    return err;
}

static zjms_err_t request(call_t *call)
{
    member_t *member = call->member;
    zjms_message_t *message = NULL;
    zjms_message_t *reply = NULL;
    waiting_t waiting = {.requestor = member->requestor};
    zjms_err_t err = check_can_request(call);
    if (err == ZJMS_OK)
        err = new_message(call, &message);
    if (err == ZJMS_OK)
        err = interrupt_watch(give_up, &waiting);
    if (err == ZJMS_OK)
        err = zjms_requestor_request(member->requestor, message, call->duration_ms, &reply);
    interrupt_unwatch();
    if (err == ZJMS_OK)
        err = receiving_show(call->shell, "Reply", member->label, reply);
    zjms_message_destroy(&reply);
    zjms_message_destroy(&message);
    if (!waiting.is_closed)
        return err == ZJMS_ETIMEDOUT ? terminal_printf("no reply") : err;
    shell_remove_session(member->session);
    return error_set(ZJMS_ECLOSED, "interrupted, which closes the requestor and its session");
}

typedef struct {
    member_t *member;
    char label[48]; /* "0.1 #2" */
} in_flight_t;

static void on_reply(zjms_message_t *reply, zjms_err_t err, const char *detail, void *user)
{
    in_flight_t *in_flight = user;
    if (err == ZJMS_OK)
        receiving_show(in_flight->member->shell, "Reply", in_flight->label, reply);
    else
        terminal_printf("Request %s: %s", in_flight->label, detail);
    zjms_message_destroy(&reply);
    in_flight->member->requests_in_flight--;
    free(in_flight);
}

static zjms_err_t request_async(call_t *call)
{
    member_t *member = call->member;
    zjms_message_t *message = NULL;
    in_flight_t *in_flight = malloc(sizeof *in_flight);
    zjms_err_t err = in_flight ? check_can_request(call) : error_no_memory();
    if (err == ZJMS_OK)
        err = new_message(call, &message);
    member->requests_in_flight++;
    if (err == ZJMS_OK) {
        in_flight->member = member;
        snprintf(in_flight->label, sizeof in_flight->label, "%s #%u", member->label, member->requests_made + 1);
        err = zjms_requestor_request_async(member->requestor, message, call->duration_ms, on_reply, in_flight);
    }
    zjms_message_destroy(&message);
    if (err != ZJMS_OK) {
        member->requests_in_flight--;
        free(in_flight);
        return err;
    }
    char number[16];
    snprintf(number, sizeof number, "#%u", ++member->requests_made);
    return command_answer_made("request", number);
}

static zjms_err_t await_replies(call_t *call)
{
    while (call->member->requests_in_flight > 0 && interrupt_sleep(AWAIT_SLICE_MS))
        continue;
    return check_requestor(call->member);
}

static zjms_err_t require_consumer(call_t *call)
{
    zjms_value_t require;
    zjms_err_t err = check_requestor(call->member);
    if (err == ZJMS_OK)
        err = typed_parse(slice_of(call->words[0]), ZJMS_BOOL, &require);
    return err != ZJMS_OK ? err : zjms_requestor_set_require_consumer(call->member->requestor, require.integer);
}

static zjms_err_t set_property(call_t *call)
{
    zjms_message_t *overrides;
    zjms_err_t err = zjms_producer_get_overrides(call->member->producer, &overrides);
    return err != ZJMS_OK ? err : typed_set_property(overrides, call->rest.data);
}

static zjms_err_t clear_properties(call_t *call)
{
    return zjms_producer_clear_properties(call->member->producer);
}

static zjms_err_t set_delivery_mode(call_t *call)
{
    bool is_persistent = strcasecmp(call->words[0], "PERSISTENT") == 0;
    if (!is_persistent && strcasecmp(call->words[0], "NON_PERSISTENT") != 0)
        return error_set(ZJMS_EINVAL, "a delivery mode is PERSISTENT or NON_PERSISTENT, not '%s'", call->words[0]);
    return zjms_producer_set_delivery_mode(call->member->producer,
                                           is_persistent ? ZJMS_PERSISTENT : ZJMS_NON_PERSISTENT);
}

static zjms_err_t set_priority(call_t *call)
{
    uint64_t priority;
    if (quantity_parse_count(call->words[0], 9, &priority) != ZJMS_OK)
        return error_set(ZJMS_EINVAL, "a priority is from 0 to 9, not '%s'", call->words[0]);
    return zjms_producer_set_priority(call->member->producer, (int)priority);
}

static zjms_err_t set_time_to_live(call_t *call)
{
    return zjms_producer_set_time_to_live(call->member->producer, call->duration_ms);
}

static zjms_err_t set_delivery_delay(call_t *call)
{
    return zjms_producer_set_delivery_delay(call->member->producer, call->duration_ms);
}

static zjms_err_t set_type(call_t *call)
{
    return zjms_producer_set_type(call->member->producer, call->rest.data);
}

static zjms_err_t set_correlation_id(call_t *call)
{
    return zjms_producer_set_correlation_id(call->member->producer, call->rest.data);
}

static zjms_err_t set_reply_to(call_t *call)
{
    return zjms_producer_set_reply_to(call->member->producer, call->destination);
}

static zjms_err_t close_producer(call_t *call)
{
    if (!call->member->requestor)
        return shell_remove_member(call->member);
    receiving_catch_up(call->shell);
    return shell_remove_session(call->member->session);
}

const shell_command_t sending_commands[] = {
    {"createProducer", "SESSION DEST", "make a producer", create_producer, COMMAND_CONNECTED_PRINTS},
    {"send", "PRODUCER [TEXT...]", "send the rest of the line", send_text, COMMAND_CONNECTED},
    {"sendJson", "PRODUCER JSON...", "send any kind, as in: {\"map\":{\"qty\":12}}", send_json, COMMAND_CONNECTED},
    {"createRequestor", "SESSION DEST", "make a producer that can request", create_requestor, COMMAND_CONNECTED_PRINTS},
    {"request", "PRODUCER DUR [TEXT...]", "send, and print the reply", request, COMMAND_CONNECTED_PRINTS},
    {"requestAsync", "PRODUCER DUR [TEXT...]", "the same, without waiting", request_async, COMMAND_CONNECTED_PRINTS},
    {"awaitReplies", "PRODUCER", "wait for its requests in flight", await_replies, COMMAND_CONNECTED},
    {"setRequireConsumer", "PRODUCER REQUIRE", "true fails a request if nobody consumes", require_consumer,
     COMMAND_CONNECTED},
    {"setProperty", "PRODUCER PROPERTY...", "as in: region=EMEA or qty:int=12", set_property, COMMAND_CONNECTED},
    {"clearProperties", "PRODUCER", "send no properties from now on", clear_properties, COMMAND_CONNECTED},
    {"setDeliveryMode", "PRODUCER DELIVERY", "PERSISTENT or NON_PERSISTENT", set_delivery_mode, COMMAND_CONNECTED},
    {"setPriority", "PRODUCER N", "0 to 9; higher goes first", set_priority, COMMAND_CONNECTED},
    {"setTimeToLive", "PRODUCER DUR", "0 never expires", set_time_to_live, COMMAND_CONNECTED},
    {"setDeliveryDelay", "PRODUCER DUR", "delay delivery by that long", set_delivery_delay, COMMAND_CONNECTED},
    {"setJMSType", "PRODUCER [TYPE...]", "set or clear the type", set_type, COMMAND_CONNECTED},
    {"setJMSCorrelationID", "PRODUCER [ID...]", "set or clear the correlation id", set_correlation_id,
     COMMAND_CONNECTED},
    {"setJMSReplyTo", "PRODUCER [DEST]", "set or clear the reply-to", set_reply_to, COMMAND_CONNECTED},
    {"closeProducer", "PRODUCER", "close it, and a requestor's session", close_producer, COMMAND_CONNECTED},
    {0},
};
