/*
 * The key pair of the client port. With `key_file` it is derived, one way, from the group's key, so that every member
 * has the same one. Otherwise it is derived from a secret in the store, so that a standby or a restored backup has it.
 */
#ifndef DISPATCHER_ACCESS_SERVER_KEY_H
#define DISPATCHER_ACCESS_SERVER_KEY_H

#include "base/uid.h"
#include "link/os/curve.h"

/* `stored_secret` counts only if `key_file` is NULL. */
zjms_err_t server_key_derive(const char *key_file, uid128_t stored_secret, curve_key_t *key);

#endif
