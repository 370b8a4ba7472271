#include "shell/objects.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "common/factory.h"
#include "shell/individual.h"

const char *const session_mode_names[] = {[ZJMS_SESSION_TRANSACTED] = "SESSION_TRANSACTED",
                                          [ZJMS_AUTO_ACKNOWLEDGE] = "AUTO_ACKNOWLEDGE",
                                          [ZJMS_CLIENT_ACKNOWLEDGE] = "CLIENT_ACKNOWLEDGE",
                                          [ZJMS_DUPS_OK_ACKNOWLEDGE] = "DUPS_OK_ACKNOWLEDGE",
                                          [ZJMS_INDIVIDUAL_ACKNOWLEDGE] = "INDIVIDUAL_ACKNOWLEDGE"};

zjms_err_t shell_open(shell_t *self)
{
    list_init(&self->sessions);
    list_init(&self->temporaries);
    zjms_factory_t *factory = NULL;
    zjms_err_t err = factory_open(SETTINGS_FOR_CLIENT, &factory);
    if (err == ZJMS_OK)
        err = zjms_directory_new_for(factory, NULL, &self->directory);
    zjms_factory_destroy(&factory);
    return err;
}

zjms_err_t shell_disconnect(shell_t *self)
{
    zjms_err_t err = self->connection ? zjms_connection_close(self->connection) : ZJMS_OK;
    LIST_EACH (shell_session_t, session, &self->sessions, link)
        shell_remove_session(session);
    LIST_EACH (temporary_t, temporary, &self->temporaries, link)
        shell_remove_temporary(temporary);
    zjms_connection_destroy(&self->connection);
    self->is_started = false;
    self->sessions_made = 0;
    self->temporaries_made = 0;
    return err;
}

void shell_free(shell_t *self)
{
    zjms_factory_destroy(&self->factory);
    zjms_directory_destroy(&self->directory);
}

zjms_err_t shell_add_session(shell_t *self, zjms_session_t *handle, shell_session_t **session)
{
    shell_session_t *added = *session = calloc(1, sizeof *added);
    if (!added) {
        zjms_session_destroy(&handle);
        return error_no_memory();
    }
    added->session = handle;
    snprintf(added->label, sizeof added->label, "%u", self->sessions_made++);
    list_init(&added->consumers);
    list_init(&added->producers);
    list_init(&added->held);
    list_append(&self->sessions, &added->link);
    return ZJMS_OK;
}

static member_t *add_member(shell_t *self, shell_session_t *session, list_t *members, unsigned *made)
{
    member_t *member = calloc(1, sizeof *member);
    if (!member)
        return NULL;
    member->shell = self;
    member->session = session;
    snprintf(member->label, sizeof member->label, "%s.%u", session->label, (*made)++);
    list_append(members, &member->link);
    return member;
}

zjms_err_t shell_add_consumer(shell_t *self, shell_session_t *session, zjms_consumer_t *handle,
                              const char *subscription, member_t **member)
{
    char *name = subscription ? strdup(subscription) : NULL;
    *member = subscription && !name ? NULL : add_member(self, session, &session->consumers, &session->consumers_made);
    if (!*member) {
        free(name);
        zjms_consumer_destroy(&handle);
        return error_no_memory();
    }
    (*member)->consumer = handle;
    (*member)->subscription = name;
    return ZJMS_OK;
}

zjms_err_t shell_add_producer(shell_t *self, shell_session_t *session, zjms_producer_t *handle, member_t **member)
{
    *member = add_member(self, session, &session->producers, &session->producers_made);
    if (!*member) {
        zjms_producer_destroy(&handle);
        return error_no_memory();
    }
    (*member)->producer = handle;
    return ZJMS_OK;
}

zjms_err_t shell_add_requestor(shell_t *self, shell_session_t *session, zjms_requestor_t *handle, member_t **member)
{
    *member = add_member(self, session, &session->producers, &session->producers_made);
    if (!*member) {
        zjms_requestor_destroy(&handle);
        return error_no_memory();
    }
    (*member)->requestor = handle;
    (*member)->producer = zjms_requestor_producer(handle);
    return ZJMS_OK;
}

zjms_err_t shell_add_temporary(shell_t *self, zjms_destination_t *handle, temporary_t **temporary)
{
    temporary_t *added = *temporary = calloc(1, sizeof *added);
    if (!added) {
        zjms_destination_destroy(&handle);
        return error_no_memory();
    }
    added->destination = handle;
    snprintf(added->label, sizeof added->label, "@%u", self->temporaries_made++);
    list_append(&self->temporaries, &added->link);
    return ZJMS_OK;
}

zjms_err_t shell_remove_session(shell_session_t *session)
{
    zjms_err_t err = zjms_session_close(session->session);
    LIST_EACH (member_t, member, &session->consumers, link)
        shell_remove_member(member);
    LIST_EACH (member_t, member, &session->producers, link)
        shell_remove_member(member);
    individual_forget_all(session);
    zjms_session_destroy(&session->session);
    list_remove(&session->link);
    free(session);
    return err;
}

zjms_err_t shell_remove_member(member_t *member)
{
    zjms_err_t err = member->consumer ? zjms_consumer_close(member->consumer) : zjms_producer_close(member->producer);
    zjms_consumer_destroy(&member->consumer);
    if (!member->requestor)
        zjms_producer_destroy(&member->producer);
    zjms_requestor_destroy(&member->requestor);
    list_remove(&member->link);
    free(member->subscription);
    free(member);
    return err;
}

void shell_remove_temporary(temporary_t *temporary)
{
    zjms_destination_destroy(&temporary->destination);
    list_remove(&temporary->link);
    free(temporary);
}

zjms_err_t shell_find_session(shell_t *self, const char *label, shell_session_t **session)
{
    LIST_EACH (shell_session_t, candidate, &self->sessions, link) {
        *session = candidate;
        if (strcmp(candidate->label, label) == 0)
            return ZJMS_OK;
    }
    return error_set(ZJMS_EINVAL, "there is no session '%s'; %s", label,
                     list_is_empty(&self->sessions) ? "createSession makes one" : "runtime lists them by number");
}

zjms_err_t shell_find_member(shell_t *self, const char *label, bool is_consumer, member_t **member)
{
    LIST_EACH (shell_session_t, session, &self->sessions, link) {
        list_t *members = is_consumer ? &session->consumers : &session->producers;
        LIST_EACH (member_t, candidate, members, link) {
            *member = candidate;
            if (strcmp(candidate->label, label) == 0)
                return ZJMS_OK;
        }
    }
    const char *kind = is_consumer ? "consumer" : "producer";
    return error_set(ZJMS_EINVAL, "there is no %s '%s'; 0.0 is session 0's first %s, and runtime lists them", kind,
                     label, kind);
}

zjms_err_t shell_find_destination(shell_t *self, const char *name, zjms_destination_t **destination)
{
    LIST_EACH (temporary_t, temporary, &self->temporaries, link)
        if (strcmp(temporary->label, name) == 0)
            return zjms_destination_copy(temporary->destination, destination);
    return zjms_directory_lookup_destination(self->directory, name, destination);
}
