/* A dispatcher with a client port on loopback, and users of it. A build without libsodium skips the test. */
#ifndef SUPPORT_USERS_H
#define SUPPORT_USERS_H

#include "support/wire_link.h"
#include "wire/command.h"

#define TEST_PASSWORD "a-long-password"

typedef struct {
    test_home_t *home;
    int port;
    const char *server_key;
    wire_link_t *admin; /* local, so it may do anything */
} server_t;

/* `settings` may be NULL. */
server_t *server_start(const char *settings);
/* Call it after the dispatcher was started again. */
void server_reopen(server_t *self);
/* An admin request that must succeed. Gives its rows as JSON. */
const char *server_admin(server_t *self, const char *action, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* `grants` is a list such as "send queue:a, receive topic:b.>", or empty. */
void server_add_user(server_t *self, const char *name, const char *grants);
void server_change_grants(server_t *self, const char *action, const char *name, const char *grants);
/* A link that has logged in. The second has also said HELLO. */
wire_link_t *server_log_in(const server_t *self, const char *name);
wire_link_t *server_connect(const server_t *self, const char *name);
/* Add the user, and connect as it. */
wire_link_t *server_new_user(server_t *self, const char *name, const char *grants);

/* A persistent send, outside any transaction. */
zjms_err_t wire_send(wire_link_t *link, const char *destination, const char *message);
/* Pull one message for an open consumer, and give its batch. */
json_t *wire_pull(wire_link_t *link, int consumer);
/* A temporary queue's name for that link. */
const char *wire_temporary(const server_t *server, const wire_link_t *link, int number);

#endif
