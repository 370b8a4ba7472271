/*
 * Tells who is alive. Each connection, client id and dispatcher holds an OFD lock on one byte of the home's locks file.
 * The kernel releases it when the process dies, so nothing is left to clean up. Neither exec nor fork passes a lock on.
 */
#ifndef REGISTRY_LOCK_H
#define REGISTRY_LOCK_H

#include "registry/home.h"

typedef struct home_lock home_lock_t;

zjms_err_t lock_connection(const home_t *home, uid128_t connection, home_lock_t **self_p);
/* ZJMS_ECLIENTID when another connection has it. */
zjms_err_t lock_client_id(const home_t *home, const char *client_id, home_lock_t **self_p);
/* ZJMS_EBUSY when another dispatcher has it. A daemon takes it after its last fork. */
zjms_err_t lock_dispatcher(const home_t *home, home_lock_t **self_p);
/* In a forked child this only frees the memory. */
void lock_release(home_lock_t **self_p);

/* Each costs one system call, and sees this process's own locks too. */
bool connection_is_alive(const home_t *home, uid128_t connection);
bool dispatcher_is_running(const home_t *home);

#endif
