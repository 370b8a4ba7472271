/* The commands for consumers, subscriptions and browsers. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "common/interrupt.h"
#include "common/render.h"
#include "common/subscription.h"
#include "shell/command.h"
#include "shell/individual.h"
#include "shell/terminal.h"

enum {
    /* A receive checks this often whether Ctrl-C was pressed. */
    RECEIVE_SLICE_MS = 100,
    /* Messages may never stop coming. */
    CATCH_UP_MS = 1000
};

zjms_err_t receiving_show(const shell_t *shell, const char *kind, const char *label, zjms_message_t *message)
{
    if (zjms_message_missed(message) > 0 || zjms_message_missed_unknown(message))
        terminal_printf("%s %s missed %" PRIu64 "%s", kind, label, zjms_message_missed(message),
                        zjms_message_missed_unknown(message) ? " or more" : "");
    buffer_t line = {0};
    buffer_printf(&line, "%s %s", kind, label);
    if (zjms_message_delivery_tag(message) != 0)
        buffer_printf(&line, " #%" PRIu64, zjms_message_delivery_tag(message));
    buffer_printf(&line, ": ");
    zjms_err_t err = shell->shows_json ? render_json(message, &line) : render_body(message, &line);
    if (err == ZJMS_OK)
        err = terminal_print(buffer_slice(&line));
    buffer_free(&line);
    return err;
}

static zjms_err_t on_message(zjms_message_t *message, void *user)
{
    const member_t *member = user;
    zjms_err_t err = individual_hold(member->session, message);
    if (err == ZJMS_OK)
        err = receiving_show(member->shell, "Consumer", member->label, message);
    /* With no output every message would fail, and a whole queue would end up as dead letters. */
    if (terminal_check_output() != ZJMS_OK)
        zjms_consumer_close(member->consumer);
    return err;
}

static zjms_err_t add_consumer(call_t *call, zjms_consumer_t *handle)
{
    member_t *member;
    zjms_err_t err = shell_add_consumer(call->shell, call->session, handle, call->words[0], &member);
    return err != ZJMS_OK ? err : command_answer_made("consumer", member->label);
}

static zjms_err_t create_consumer(call_t *call)
{
    zjms_consumer_t *handle;
    zjms_err_t err = zjms_consumer_new(call->session->session, call->destination, call->rest.data, &handle);
    return err != ZJMS_OK ? err : add_consumer(call, handle);
}

static zjms_err_t create_subscriber(call_t *call, subscription_kind_t kind)
{
    zjms_consumer_t *handle;
    zjms_err_t err = subscription_open(call->session->session, call->destination,
                                       criteria_stored(kind, call->words[0], call->rest.data, false),
                                       call->shell->may_replace, &handle);
    return err != ZJMS_OK ? err : add_consumer(call, handle);
}

static zjms_err_t create_durable_consumer(call_t *call)
{
    return create_subscriber(call, SUBSCRIPTION_DURABLE);
}

static zjms_err_t create_shared_consumer(call_t *call)
{
    return create_subscriber(call, SUBSCRIPTION_SHARED);
}

static zjms_err_t create_shared_durable_consumer(call_t *call)
{
    return create_subscriber(call, SUBSCRIPTION_SHARED_DURABLE);
}

static zjms_err_t unsubscribe(call_t *call)
{
    return zjms_session_unsubscribe(call->session->session, call->words[0]);
}

static zjms_err_t listen_to(member_t *member, bool has_listener)
{
    zjms_err_t err = zjms_consumer_set_listener(member->consumer, has_listener ? on_message : NULL, member);
    if (err == ZJMS_OK)
        member->has_listener = has_listener;
    return err;
}

static zjms_err_t set_listener(call_t *call)
{
    return listen_to(call->member, true);
}

static zjms_err_t remove_listener(call_t *call)
{
    return listen_to(call->member, false);
}

static zjms_err_t receive_and_show(member_t *member, int64_t timeout_ms)
{
    zjms_message_t *message;
    zjms_err_t err = zjms_consumer_receive(member->consumer, timeout_ms, &message);
    if (err == ZJMS_OK)
        err = on_message(message, member);
    zjms_message_destroy(&message);
    return err;
}

static zjms_err_t receive(call_t *call)
{
    if (!call->shell->is_started && call->duration_ms == ZJMS_FOREVER)
        return error_set(ZJMS_ESTATE, "the connection is stopped, so nothing would ever come; start it first");

    int64_t end_ms = time_after(clock_boot_ms(), call->duration_ms);
    zjms_err_t err;
    do {
        int64_t left_ms = time_left_ms(end_ms);
        err = receive_and_show(call->member, MIN(left_ms, RECEIVE_SLICE_MS));
    } while (err == ZJMS_ETIMEDOUT && clock_boot_ms() < end_ms && !interrupt_signal());
    if (err != ZJMS_ETIMEDOUT)
        return err;
    return terminal_printf("no message%s", call->shell->is_started ? "" : ": the connection is stopped");
}

static zjms_err_t receive_no_wait(call_t *call)
{
    call->duration_ms = ZJMS_NO_WAIT;
    return receive(call);
}

static void catch_up(member_t *member)
{
    /* The message may be one of our own that is still on its way. Closing reports what cannot be confirmed. */
    LIST_EACH (shell_session_t, session, &member->shell->sessions, link)
        zjms_session_flush(session->session, NULL);

    listen_to(member, false);
    int64_t end_ms = clock_boot_ms() + CATCH_UP_MS;
    while (receive_and_show(member, ZJMS_NO_WAIT) == ZJMS_OK && clock_boot_ms() < end_ms)
        continue;
    listen_to(member, true);
}

void receiving_catch_up(shell_t *shell)
{
    LIST_EACH (shell_session_t, session, &shell->sessions, link)
        LIST_EACH (member_t, member, &session->consumers, link)
            if (member->has_listener && shell->is_started)
                catch_up(member);
}

static zjms_err_t acknowledge(call_t *call)
{
    return call->words[0] ? individual_acknowledge(call)
                          : individual_settle_all(call->session, zjms_session_acknowledge);
}

static zjms_err_t recover(call_t *call)
{
    return individual_settle_all(call->session, zjms_session_recover);
}

/* Print and count what the browser lists, and destroy it. */
static zjms_err_t list(call_t *call, zjms_browser_t *browser, const char *adjective)
{
    zjms_message_t *message;
    uint64_t count = 0;
    zjms_err_t err = ZJMS_OK;
    while (err == ZJMS_OK && !interrupt_signal() && (err = zjms_browser_next(browser, &message)) == ZJMS_OK) {
        err = receiving_show(call->shell, "Browser", call->session->label, message);
        zjms_message_destroy(&message);
        count++;
    }
    zjms_browser_destroy(&browser);
    return err != ZJMS_EEOF ? err : terminal_printf("%" PRIu64 " %s", count, adjective);
}

static zjms_err_t browse_queue(call_t *call, zjms_browse_t which, const char *adjective)
{
    zjms_browser_t *browser;
    zjms_err_t err = zjms_browser_new_with(call->session->session, call->destination, call->rest.data, which, &browser);
    return err != ZJMS_OK ? err : list(call, browser, adjective);
}

static zjms_err_t browse(call_t *call)
{
    return browse_queue(call, ZJMS_BROWSE_WAITING, "waiting");
}

static zjms_err_t browse_delayed(call_t *call)
{
    return browse_queue(call, ZJMS_BROWSE_DELAYED, "delayed");
}

static zjms_err_t browse_outgoing(call_t *call)
{
    return browse_queue(call, ZJMS_BROWSE_OUTGOING, "outgoing");
}

/* The name alone will do, unless several subscriptions have it. Then the connection's client id decides. */
static zjms_err_t browse_subscription(call_t *call)
{
    zjms_session_t *session = call->session->session;
    zjms_browser_t *browser;
    const char *client_id = NULL;
    zjms_err_t err =
        zjms_browser_new_subscription(session, call->words[0], NULL, call->rest.data, ZJMS_BROWSE_ALL, &browser);
    if (err == ZJMS_EINVAL && (err = zjms_connection_get_client_id(call->shell->connection, &client_id)) == ZJMS_OK)
        err = zjms_browser_new_subscription(session, call->words[0], client_id ? client_id : "", call->rest.data,
                                            ZJMS_BROWSE_ALL, &browser);
    return err != ZJMS_OK ? err : list(call, browser, "waiting or delayed");
}

static zjms_err_t close_consumer(call_t *call)
{
    receiving_catch_up(call->shell);
    return shell_remove_member(call->member);
}

const shell_command_t receiving_commands[] = {
    {"createConsumer", "SESSION DEST [SELECTOR...]", "make a consumer", create_consumer, COMMAND_CONNECTED_PRINTS},
    {"createDurableConsumer", "SESSION TOPIC NAME [SELECTOR...]", "needs setClientID", create_durable_consumer,
     COMMAND_CONNECTED_PRINTS},
    {"createSharedConsumer", "SESSION TOPIC NAME [SELECTOR...]", "share a topic's messages with others",
     create_shared_consumer, COMMAND_CONNECTED_PRINTS},
    {"createSharedDurableConsumer", "SESSION TOPIC NAME [SELECTOR...]", "the same, as a durable subscription",
     create_shared_durable_consumer, COMMAND_CONNECTED_PRINTS},
    {"unsubscribe", "SESSION NAME", "delete a durable subscription", unsubscribe, COMMAND_CONNECTED},
    {"setMessageListener", "CONSUMER", "print its messages as they come", set_listener, COMMAND_CONNECTED},
    {"removeMessageListener", "CONSUMER", "remove its listener", remove_listener, COMMAND_CONNECTED},
    {"receive", "CONSUMER [DUR]", "wait for a message and print it", receive, COMMAND_CONNECTED_PRINTS},
    {"receiveNoWait", "CONSUMER", "print a message if one is waiting", receive_no_wait, COMMAND_CONNECTED_PRINTS},
    {"acknowledge", "SESSION [N]", "all that it has received, or message #N", acknowledge, COMMAND_CONNECTED},
    {"release", "SESSION N [DELAY]", "have message #N delivered again", individual_release, COMMAND_CONNECTED},
    {"reject", "SESSION N [REASON...]", "make message #N a dead letter", individual_reject, COMMAND_CONNECTED},
    {"recover", "SESSION", "redeliver unacknowledged messages", recover, COMMAND_CONNECTED},
    {"browse", "SESSION QUEUE [SELECTOR...]", "list what waits, consuming nothing", browse, COMMAND_CONNECTED_PRINTS},
    {"browseDelayed", "SESSION QUEUE [SELECTOR...]", "list what waits for its time or a retry", browse_delayed,
     COMMAND_CONNECTED_PRINTS},
    {"browseOutgoing", "SESSION QUEUE [SELECTOR...]", "list what this host has yet to forward", browse_outgoing,
     COMMAND_CONNECTED_PRINTS},
    {"browseSubscription", "SESSION NAME [SELECTOR...]", "list a stored subscription", browse_subscription,
     COMMAND_CONNECTED_PRINTS},
    {"closeConsumer", "CONSUMER", "close a consumer", close_consumer, COMMAND_CONNECTED},
    {0},
};
