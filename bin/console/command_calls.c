/* Runs the commands of zjms-admin. A call names a command's operands and options as its usage line does. */
#include "console/call.h"

#include <ctype.h>
#include <stdio.h>

#include "admin/command_table.h"
#include "console/listing.h"

enum { MAX_OPERANDS = 4, ARGUMENT_NAME_SIZE = 32 };

/* The commands that print for a terminal, or that work on the console's own files, are not offered. */
#define QUERIES                                                                                                   \
    " status why config.show config.diff queue.list topic.list topic.subscribers subscription.list consumer.list" \
    " topic.values names lookup factory.list peer.list xa.list user.list "
#define CHANGES                                                                                                  \
    " config.reload queue.create queue.delete queue.purge queue.move queue.requeue queue.set-owner queue.pause"  \
    " queue.resume topic.create topic.delete subscription.delete subscription.purge subscription.pause"          \
    " subscription.resume bind unbind factory.create factory.delete peer.retire xa.commit xa.rollback xa.forget" \
    " topic.clear user.add user.remove user.grant user.revoke user.passwd "

/* An option that is not listed is not offered either, since some name a file or read the standard input. */
#define OFFERED_OPTIONS " owner client-id replace selector count dry-run include-expired "

static bool is_listed(const char *list, const char *word)
{
    char spaced[ARGUMENT_NAME_SIZE];
    snprintf(spaced, sizeof spaced, " %s ", word);
    return strstr(list, spaced);
}

static const command_t *find_command(const char *action, const char *offered)
{
    for (const command_t *command = COMMANDS; command < COMMANDS_END; command++)
        if (strcmp(command->action, action) == 0 && is_listed(offered, action))
            return command;
    return NULL;
}

typedef struct {
    call_t *call;
    const command_t *command;
    json_t *unused; /* the arguments that nothing has taken yet */
    admin_t admin;
    char *operands[MAX_OPERANDS + 1];
} run_t;

typedef struct {
    char text[ARGUMENT_NAME_SIZE];
} argument_name_t;

/* [CLIENT-ID] becomes client_id. */
static argument_name_t argument_name(slice_t word)
{
    argument_name_t name = {""};
    for (size_t i = 0, size = 0; i < word.size && size < sizeof name.text - 1; i++)
        if (!slice_has_at(word, i, "[]"))
            name.text[size++] = (char)(word.data[i] == '-' ? '_' : tolower((unsigned char)word.data[i]));
    return name;
}

static const char *take(run_t *self, const char *name)
{
    json_object_del(self->unused, name);
    return call_argument(self->call, name);
}

static zjms_err_t take_operands(run_t *self)
{
    size_t count = 0;
    for (const char *at = self->command->usage; *at && !slice_starts_with(slice_of(at), "[--"); at += *at == ' ') {
        slice_t word = {at, strcspn(at, " ")};
        argument_name_t name = argument_name(word);
        const char *value = take(self, name.text);
        if (!value && *at != '[')
            return call_require(self->call, name.text, &value);
        if (value && strcmp(name.text, "file") == 0 && self->call->account->user)
            return error_set(ZJMS_ESECURITY, "only a holder of the token may name a file on the console's machine");
        if (value && count < MAX_OPERANDS)
            self->operands[count++] = (char *)value;
        at += word.size;
    }
    return ZJMS_OK;
}

static zjms_err_t take_options(run_t *self)
{
    zjms_err_t err = ZJMS_OK;
    for (const struct option *option = COMMAND_OPTIONS; err == ZJMS_OK && option->val >= OPTION_FIRST; option++) {
        argument_name_t name = argument_name(slice_of(option->name));
        bool is_offered = self->command->options & TAKES(option->val) && is_listed(OFFERED_OPTIONS, option->name);
        const char *value = is_offered ? take(self, name.text) : NULL;
        if (value && option->has_arg)
            err = command_set_option(&self->admin, option->val, value);
        else if (value && strcmp(value, "true") == 0)
            err = command_set_option(&self->admin, option->val, NULL);
        else if (value && strcmp(value, "false") != 0)
            err = error_set(ZJMS_EINVAL, "\"%s\" is true or false", name.text);
    }
    return err;
}

/* A misspelt selector must not turn into a purge of everything. */
static zjms_err_t refuse_unused(const run_t *self, bool is_listing)
{
    for (void *at = json_object_iter(self->unused); at; at = json_object_iter_next(self->unused, at))
        if (!is_listing || !listing_takes(json_object_iter_key(at)))
            return error_set(ZJMS_EINVAL, "%s takes no argument \"%.80s\"", self->command->action,
                             json_object_iter_key(at));
    return ZJMS_OK;
}

static zjms_err_t run(call_t *call, bool is_query)
{
    const command_t *command = find_command(call->tail, is_query ? QUERIES : CHANGES);
    if (!command && find_command(call->tail, is_query ? CHANGES : QUERIES))
        return error_set(ZJMS_EINVAL, "%s needs %s", call->tail, is_query ? "POST" : "GET");
    if (!command)
        return error_set(ZJMS_ENOTFOUND, "the console offers no such command");
    run_t self = {call, command, json_copy(call->arguments), call->account->admin, {0}};
    json_t *rows = json_array();
    self.admin.action = command->action;
    self.admin.operands = self.operands;
    self.admin.collected = rows;
    self.admin.on_behalf_of = is_query ? NULL : call->caller;
    if (command->run == set_user_password)
        self.admin.password = take(&self, "password");
    zjms_err_t err = take_operands(&self);
    if (err == ZJMS_OK)
        err = take_options(&self);
    if (err == ZJMS_OK)
        err = refuse_unused(&self, is_query);
    if (err == ZJMS_OK)
        err = command->run(&self.admin);
    if (!is_query && strcmp(row_text(call->arguments, "dry_run"), "true") != 0)
        account_note_change(call->account);
    json_t *reply = is_query ? NULL : json_pack("{sO}", "rows", rows);
    if (err == ZJMS_OK && is_query)
        err = listing_page(rows, self.unused, &reply);
    json_decref(rows);
    json_decref(self.unused);
    return call_reply(call, err, reply);
}

zjms_err_t run_query(call_t *call)
{
    return run(call, true);
}

zjms_err_t run_change(call_t *call)
{
    return run(call, false);
}
