/*
 * CURVE encryption and authentication on tcp links, for the library and the dispatcher. The side that dials proves that
 * it holds the cluster's key. These functions work on plain ZeroMQ sockets and need no mutex.
 *
 * A serving socket's ZAP domain is the one client key that it admits, so one handler serves any number of clusters.
 */
#ifndef LINK_OS_CURVE_H
#define LINK_OS_CURVE_H

#include "base/error.h"

enum { CURVE_KEY_TEXT_SIZE = 40 };

/* A key pair, in Z85. */
typedef struct {
    char public_text[CURVE_KEY_TEXT_SIZE + 1];
    char secret_text[CURVE_KEY_TEXT_SIZE + 1];
} curve_key_t;

/* Read what `zjms-admin keygen` wrote. `path` is the key_file setting; NULL, like a bad file, gives ZJMS_ECONFIG. */
zjms_err_t curve_key_load(const char *path, curve_key_t *key);
zjms_err_t curve_key_new(curve_key_t *key);
void curve_key_wipe(curve_key_t *key);

/*
 * Call before binding; earlier binds stay as they were. `own` may be the cluster's key. The context's ZAP handler must
 * be running for as long as the socket is, since without one libzmq admits anyone. With no `cluster_key`, anyone
 * who knows the public half of `own` is admitted, and no handler is needed.
 */
zjms_err_t curve_serve(void *socket, const curve_key_t *own, const curve_key_t *cluster_key);
/* Call before connecting. `server_public_text` is the public half of the server's `own`. */
zjms_err_t curve_dial(void *socket, const char *server_public_text, const curve_key_t *cluster_key);

typedef struct zap zap_t;

/* Start a context's ZAP handler, on a thread of its own. */
zjms_err_t zap_start(void *zmq_context, zap_t **self_p);
/* Call once the serving sockets are closed, before or after zmq_ctx_term. Accepts NULL. */
void zap_stop(zap_t **self_p);

#endif
