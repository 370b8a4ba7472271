/* The shell's live objects. Numbers count from 0 in the order of making, and are not used again in a connection. */
#ifndef SHELL_OBJECTS_H
#define SHELL_OBJECTS_H

#include <stdatomic.h>

#include <zjms.h>

#include "base/list.h"

typedef struct shell shell_t;
typedef struct shell_session shell_session_t;

/* A consumer, a producer or a requestor. */
typedef struct {
    list_t link;
    shell_t *shell;
    shell_session_t *session;
    char label[24]; /* "0.1" */
    zjms_consumer_t *consumer;
    zjms_producer_t *producer; /* the requestor's, if there is one */
    zjms_requestor_t *requestor;
    char *subscription; /* its name, for a stored one */
    bool has_listener;
    unsigned requests_made;
    atomic_uint requests_in_flight;
} member_t;

struct shell_session {
    list_t link;
    char label[12];
    zjms_session_t *session;
    list_t consumers;
    list_t producers;
    list_t held; /* see individual.h */
    unsigned consumers_made;
    unsigned producers_made;
};

typedef struct {
    list_t link;
    char label[12]; /* "@0" */
    zjms_destination_t *destination;
} temporary_t;

struct shell {
    zjms_directory_t *directory;
    zjms_factory_t *factory; /* NULL for the default one */
    zjms_connection_t *connection;
    bool is_started;
    list_t sessions;
    list_t temporaries;
    unsigned sessions_made;
    unsigned temporaries_made;
    atomic_bool shows_json;
    bool may_replace; /* a subscription that differs */
    bool wants_to_quit;
};

extern const char *const session_mode_names[];

zjms_err_t shell_open(shell_t *self);
/* Close the connection, and forget all that was made from it. */
zjms_err_t shell_disconnect(shell_t *self);
void shell_free(shell_t *self);

/* Each takes the handle over, and destroys it if it fails. */
zjms_err_t shell_add_session(shell_t *self, zjms_session_t *handle, shell_session_t **session);
zjms_err_t shell_add_consumer(shell_t *self, shell_session_t *session, zjms_consumer_t *handle,
                              const char *subscription, member_t **member);
zjms_err_t shell_add_producer(shell_t *self, shell_session_t *session, zjms_producer_t *handle, member_t **member);
zjms_err_t shell_add_requestor(shell_t *self, shell_session_t *session, zjms_requestor_t *handle, member_t **member);
zjms_err_t shell_add_temporary(shell_t *self, zjms_destination_t *handle, temporary_t **temporary);

/* Each closes and frees, whatever it returns. A requestor goes only with its session. */
zjms_err_t shell_remove_session(shell_session_t *session);
zjms_err_t shell_remove_member(member_t *member);
void shell_remove_temporary(temporary_t *temporary);

zjms_err_t shell_find_session(shell_t *self, const char *label, shell_session_t **session);
zjms_err_t shell_find_member(shell_t *self, const char *label, bool is_consumer, member_t **member);
/* A temporary's label, or any name that the directory resolves. The destination is yours to destroy. */
zjms_err_t shell_find_destination(shell_t *self, const char *name, zjms_destination_t **destination);

#endif
