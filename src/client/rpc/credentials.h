/* Who a connection says that it is. These need no mutex. */
#ifndef CLIENT_RPC_CREDENTIALS_H
#define CLIENT_RPC_CREDENTIALS_H

#include "client/rpc/scope.h"

/*
 * Set the scope's id, and its user if it must log in. `user` and `password` may be NULL or empty, and over the network
 * the settings then give them.
 */
zjms_err_t credentials_choose(scope_t *scope, const char *user, const char *password);
void credentials_free(scope_t *scope);

#endif
