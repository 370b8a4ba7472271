/* The commands for factories, the connection, sessions and temporary destinations. */
#include <strings.h>

#include "base/error.h"
#include "common/typed.h"
#include "shell/command.h"
#include "shell/terminal.h"

static zjms_err_t lookup_factory(call_t *call)
{
    zjms_factory_t *factory;
    zjms_err_t err = zjms_directory_lookup_factory(call->shell->directory, call->words[0], &factory);
    if (err != ZJMS_OK)
        return err;
    zjms_factory_destroy(&call->shell->factory);
    call->shell->factory = factory;
    return ZJMS_OK;
}

static void on_exception(zjms_err_t err, const char *detail, void *user)
{
    (void)user;
    terminal_complain(*detail ? detail : zjms_strerror(err));
}

static zjms_err_t create_connection(call_t *call)
{
    shell_t *shell = call->shell;
    if (shell->connection)
        return error_set(ZJMS_ESTATE, "there is a connection already; close ends it");
    return zjms_connection_new(shell->factory, &shell->connection);
}

static zjms_err_t set_client_id(call_t *call)
{
    return zjms_connection_set_client_id(call->shell->connection, call->words[0]);
}

static zjms_err_t start(call_t *call)
{
    zjms_err_t err = zjms_connection_start(call->shell->connection);
    call->shell->is_started |= err == ZJMS_OK;
    return err;
}

static zjms_err_t stop(call_t *call)
{
    receiving_catch_up(call->shell);
    zjms_err_t err = zjms_connection_stop(call->shell->connection);
    call->shell->is_started &= err != ZJMS_OK;
    return err;
}

static zjms_err_t close_session_or_connection(call_t *call)
{
    receiving_catch_up(call->shell);
    return call->session ? shell_remove_session(call->session) : shell_disconnect(call->shell);
}

static zjms_err_t parse_mode(const char *word, zjms_session_mode_t *mode)
{
    for (*mode = ZJMS_SESSION_TRANSACTED; *mode <= ZJMS_INDIVIDUAL_ACKNOWLEDGE; ++*mode)
        if (strcasecmp(word, session_mode_names[*mode]) == 0)
            return ZJMS_OK;
    return error_set(ZJMS_EINVAL,
                     "a mode is AUTO_ACKNOWLEDGE, CLIENT_ACKNOWLEDGE, DUPS_OK_ACKNOWLEDGE, INDIVIDUAL_ACKNOWLEDGE or "
                     "SESSION_TRANSACTED, not '%s'",
                     word);
}

zjms_err_t connecting_add_session(shell_t *shell, zjms_session_t *handle)
{
    shell_session_t *session;
    zjms_err_t err = shell_add_session(shell, handle, &session);
    /* Not at createConnection, where it would be the first action and so rule out setClientID. */
    if (err == ZJMS_OK)
        err = zjms_connection_set_exception_listener(shell->connection, on_exception, NULL);
    return err != ZJMS_OK ? err : command_answer_made("session", session->label);
}

/* As in Java, it takes no argument, a mode alone, or both. */
static zjms_err_t create_session(call_t *call)
{
    const char *const *words = call->words;
    zjms_value_t transacted = zjms_bool(false);
    zjms_session_mode_t mode = ZJMS_AUTO_ACKNOWLEDGE;
    zjms_err_t err = words[0] ? typed_parse(slice_of(words[0]), ZJMS_BOOL, &transacted) : ZJMS_OK;
    if (err != ZJMS_OK && !words[1])
        err = parse_mode(words[0], &mode);
    else if (err == ZJMS_OK && words[1])
        err = parse_mode(words[1], &mode);

    zjms_session_t *handle;
    if (err == ZJMS_OK)
        err = words[1] ? zjms_session_new_classic(call->shell->connection, transacted.integer, mode, &handle)
                       : zjms_session_new(call->shell->connection, transacted.integer ? ZJMS_SESSION_TRANSACTED : mode,
                                          &handle);
    return err != ZJMS_OK ? err : connecting_add_session(call->shell, handle);
}

static zjms_err_t commit(call_t *call)
{
    return zjms_session_commit(call->session->session);
}

static zjms_err_t rollback(call_t *call)
{
    return zjms_session_rollback(call->session->session);
}

static zjms_err_t set_on_slow(call_t *call)
{
    static const char *const policies[] = {"block", "drop", "conflate"};
    for (zjms_on_slow_t policy = ZJMS_ON_SLOW_BLOCK; policy <= ZJMS_ON_SLOW_CONFLATE; policy++)
        if (strcasecmp(call->words[0], policies[policy]) == 0)
            return zjms_session_set_on_slow(call->session->session, policy);
    return error_set(ZJMS_EINVAL, "the policy is block, drop or conflate, not '%s'", call->words[0]);
}

static zjms_err_t create_temporary(call_t *call, zjms_err_t (*make)(zjms_session_t *, zjms_destination_t **))
{
    zjms_destination_t *handle;
    temporary_t *temporary;
    zjms_err_t err = make(call->session->session, &handle);
    if (err == ZJMS_OK)
        err = shell_add_temporary(call->shell, handle, &temporary);
    return err != ZJMS_OK ? err : terminal_printf("%s is %s", temporary->label, zjms_destination_text(handle));
}

static zjms_err_t create_temporary_queue(call_t *call)
{
    return create_temporary(call, zjms_session_new_temporary_queue);
}

static zjms_err_t create_temporary_topic(call_t *call)
{
    return create_temporary(call, zjms_session_new_temporary_topic);
}

static zjms_err_t delete_temporary(call_t *call)
{
    zjms_err_t err = zjms_connection_delete_temporary(call->shell->connection, call->destination);
    LIST_EACH (temporary_t, temporary, &call->shell->temporaries, link)
        if (err == ZJMS_OK && zjms_destination_equals(temporary->destination, call->destination))
            shell_remove_temporary(temporary);
    return err;
}

const shell_command_t connection_commands[] = {
    {"lookupConnectionFactory", "FACTORY", "choose the next connection's factory", lookup_factory, 0},
    {"createConnection", "", "connect; it starts out stopped", create_connection, 0},
    {"setClientID", "ID", "name the connection, as its first action", set_client_id, COMMAND_CONNECTED},
    {"start", "", "start delivery", start, COMMAND_CONNECTED},
    {"stop", "", "pause delivery", stop, COMMAND_CONNECTED},
    {"createSession", "[TRANSACTED,] [MODE]", "as in: false, AUTO_ACKNOWLEDGE", create_session,
     COMMAND_CONNECTED_PRINTS},
    {"commit", "SESSION", "commit its transaction", commit, COMMAND_CONNECTED},
    {"rollback", "SESSION", "roll its transaction back", rollback, COMMAND_CONNECTED},
    {"setOnSlow", "SESSION, POLICY", "block, drop or conflate", set_on_slow, COMMAND_CONNECTED},
    {"createTemporaryQueue", "SESSION", "create one, named @0, @1...", create_temporary_queue,
     COMMAND_CONNECTED_PRINTS},
    {"createTemporaryTopic", "SESSION", "create one, named @0, @1...", create_temporary_topic,
     COMMAND_CONNECTED_PRINTS},
    {"deleteTemporary", "DEST", "delete a temporary queue or topic", delete_temporary, COMMAND_CONNECTED},
    {"close", "[SESSION]", "close a session, or the connection", close_session_or_connection, COMMAND_CONNECTED},
    {0},
};
