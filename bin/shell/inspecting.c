/* The commands that inspect objects, and those that control the shell itself. */
#include <inttypes.h>
#include <strings.h>

#include "client/util/factory.h"
#include "common/delivery.h"
#include "common/interrupt.h"
#include "shell/grammar.h"
#include "shell/terminal.h"

static zjms_err_t help(call_t *call)
{
    return grammar_help(call->words[0]);
}

static void describe_consumer(const member_t *member, buffer_t *text)
{
    const zjms_destination_t *destination = NULL;
    const char *selector = NULL;
    zjms_consumer_get_destination(member->consumer, &destination);
    zjms_consumer_get_selector(member->consumer, &selector);
    buffer_printf(text, "\n    Consumer %s on %s", member->label,
                  destination ? zjms_destination_text(destination) : "?");
    if (member->subscription)
        buffer_printf(text, ", subscription %s", member->subscription);
    if (member->has_listener)
        buffer_printf(text, ", listening");
    if (zjms_consumer_missed(member->consumer) > 0)
        buffer_printf(text, ", missed %" PRIu64, zjms_consumer_missed(member->consumer));
    if (selector)
        buffer_printf(text, ", selector %s", selector);
}

static void describe_properties(zjms_producer_t *producer, buffer_t *text)
{
    zjms_message_t *overrides;
    const char *name;
    zjms_value_t value;
    if (zjms_producer_get_overrides(producer, &overrides) != ZJMS_OK)
        return;
    for (size_t i = 0; zjms_message_get_property_at(overrides, i, &name, &value) == ZJMS_OK; i++) {
        char spelling[ZJMS_VALUE_TEXT_SIZE];
        zjms_value_t spelled;
        zjms_value_convert(value, ZJMS_STRING, spelling, &spelled);
        buffer_printf(text, ", %s:%s=", name, zjms_type_name(value.type));
        buffer_append(text, spelled.data, spelled.size);
    }
}

static void describe_producer(const member_t *member, buffer_t *text)
{
    const zjms_destination_t *destination;
    delivery_t delivery;
    if (zjms_producer_get_destination(member->producer, &destination) != ZJMS_OK ||
        delivery_of(member->producer, &delivery) != ZJMS_OK)
        return;
    buffer_printf(text, "\n    %s %s to %s, %s, priority %" PRId64, member->requestor ? "Requestor" : "Producer",
                  member->label, zjms_destination_text(destination),
                  delivery.mode == ZJMS_PERSISTENT ? "PERSISTENT" : "NON_PERSISTENT", delivery.priority);
    if (delivery.ttl_ms > 0)
        buffer_printf(text, ", time to live %" PRId64 "ms", delivery.ttl_ms);
    if (delivery.delay_ms > 0)
        buffer_printf(text, ", delay %" PRId64 "ms", delivery.delay_ms);
    describe_properties(member->producer, text);
}

static void describe_connection(shell_t *shell, buffer_t *text)
{
    const char *client_id = NULL;
    zjms_connection_get_client_id(shell->connection, &client_id);
    buffer_printf(text, "Connection: %s", shell->is_started ? "started" : "stopped");
    if (client_id)
        buffer_printf(text, ", client id %s", client_id);
    LIST_EACH (shell_session_t, session, &shell->sessions, link) {
        zjms_session_mode_t mode = ZJMS_AUTO_ACKNOWLEDGE;
        zjms_session_get_mode(session->session, &mode);
        zjms_xa_t *xa;
        bool is_xa = zjms_session_get_xa(session->session, &xa) == ZJMS_OK;
        buffer_printf(text, "\n  Session %s: %s", session->label, is_xa ? "XA" : session_mode_names[mode]);
        LIST_EACH (member_t, member, &session->consumers, link)
            describe_consumer(member, text);
        LIST_EACH (member_t, member, &session->producers, link)
            describe_producer(member, text);
    }
    LIST_EACH (temporary_t, temporary, &shell->temporaries, link)
        buffer_printf(text, "\n  Temporary %s is %s", temporary->label, zjms_destination_text(temporary->destination));
}

static zjms_err_t runtime(call_t *call)
{
    shell_t *shell = call->shell;
    buffer_t text = {0};
    if (shell->factory && factory_settings(shell->factory)->url[0])
        buffer_printf(&text, "Factory: url %s\n", factory_settings(shell->factory)->url[0]);
    else if (shell->factory)
        buffer_printf(&text, "Factory: home %s\n", zjms_factory_home(shell->factory));
    if (shell->connection)
        describe_connection(shell, &text);
    else
        buffer_printf(&text, "No connection");
    zjms_err_t err = text.failed ? error_no_memory() : terminal_print(buffer_slice(&text));
    buffer_free(&text);
    return err;
}

static zjms_err_t lookup(call_t *call)
{
    return terminal_printf("%s", zjms_destination_text(call->destination));
}

static void print_name(const char *name, zjms_binding_kind_t kind, const char *target, zjms_binding_source_t source,
                       void *user)
{
    (void)source;
    (void)user;
    terminal_printf("%s is %s", name, kind == ZJMS_BINDING_FACTORY ? "a connection factory" : target);
}

static zjms_err_t names(call_t *call)
{
    return zjms_directory_list(call->shell->directory, NULL, print_name, NULL);
}

static zjms_err_t format(call_t *call)
{
    bool is_json = strcasecmp(call->words[0], "json") == 0;
    if (!is_json && strcasecmp(call->words[0], "text") != 0)
        return error_set(ZJMS_EINVAL, "a format is text or json, not '%s'", call->words[0]);
    call->shell->shows_json = is_json;
    return ZJMS_OK;
}

static zjms_err_t sleep_for(call_t *call)
{
    interrupt_sleep(call->duration_ms);
    return ZJMS_OK;
}

static zjms_err_t quit(call_t *call)
{
    call->shell->wants_to_quit = true;
    return ZJMS_OK;
}

const shell_command_t inspecting_commands[] = {
    {"help", "[COMMAND]", "list the commands, or explain one", help, COMMAND_PRINTS},
    {"runtime", "", "print the live objects", runtime, COMMAND_PRINTS},
    {"names", "", "list the directory", names, COMMAND_PRINTS},
    {"lookup", "DEST", "print what a name stands for", lookup, COMMAND_PRINTS},
    {"format", "FORMAT", "show messages as text, or whole as json", format, 0},
    {"sleep", "DUR", "wait, while listeners go on", sleep_for, 0},
    {"quit", "", "close everything and leave", quit, COMMAND_PRINTS},
    {"exit", "", "the same as quit", quit, COMMAND_PRINTS},
    {0},
};
