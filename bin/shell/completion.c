#include "shell/completion.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "shell/grammar.h"

static void offer(buffer_t *words, const char *word)
{
    buffer_append(words, word, strlen(word) + 1);
}

static void offer_destination(const char *name, zjms_binding_kind_t kind, const char *target,
                              zjms_binding_source_t source, void *words)
{
    (void)target;
    (void)source;
    if (kind == ZJMS_BINDING_DESTINATION)
        offer(words, name);
}

static void offer_factory(const char *name, zjms_binding_kind_t kind, const char *target, zjms_binding_source_t source,
                          void *words)
{
    (void)target;
    (void)source;
    if (kind == ZJMS_BINDING_FACTORY)
        offer(words, name);
}

static void offer_objects(shell_t *shell, slice_t name, buffer_t *words)
{
    LIST_EACH (shell_session_t, session, &shell->sessions, link) {
        if (slice_is(name, "SESSION"))
            offer(words, session->label);
        list_t *members = slice_is(name, "CONSUMER") ? &session->consumers : &session->producers;
        LIST_EACH (member_t, member, members, link)
            if (slice_is(name, "CONSUMER") || slice_is(name, "PRODUCER"))
                offer(words, member->label);
    }
}

static void offer_values(shell_t *shell, slice_t name, buffer_t *words)
{
    static const char *const choices[][6] = {
        {"TRANSACTED", "true", "false"},
        {"MODE", "AUTO_ACKNOWLEDGE", "CLIENT_ACKNOWLEDGE", "DUPS_OK_ACKNOWLEDGE", "INDIVIDUAL_ACKNOWLEDGE",
         "SESSION_TRANSACTED"},
        {"DELIVERY", "PERSISTENT", "NON_PERSISTENT"},
        {"FORMAT", "text", "json"},
        {"HOW", "JOIN", "RESUME"},
        {"RESULT", "SUCCESS", "SUSPEND", "FAIL"},
        {"REQUIRE", "true", "false"},
        {"ONE_PHASE", "true", "false"},
    };
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        for (size_t j = 1; slice_is(name, choices[i][0]) && j < COUNT_OF(choices[i]) && choices[i][j]; j++)
            offer(words, choices[i][j]);
    for (size_t i = 0; slice_is(name, "COMMAND") && grammar_command_at(i); i++)
        offer(words, grammar_command_at(i)->name);
    if (grammar_is_destination(name) || slice_is(name, "FACTORY"))
        zjms_directory_list(shell->directory, NULL, grammar_is_destination(name) ? offer_destination : offer_factory,
                            words);
    offer_objects(shell, name, words);
}

void completion_offer(slice_t before, buffer_t *words, void *user)
{
    char *text = strndup(before.data, before.size);
    if (!text)
        return;
    char *at = text;
    const char *name = grammar_next_word(&at);
    const shell_command_t *command;
    if (!name) {
        offer_values(user, slice_of("COMMAND"), words);
    } else if (grammar_find_command(name, &command) == ZJMS_OK) {
        const char *parameters = command->parameters;
        parameter_t parameter;
        while (grammar_next_parameter(&parameters, &parameter) && grammar_next_word(&at))
            continue;
        offer_values(user, parameter.name, words);
    }
    free(text);
}
