/* The HTTP server: it checks a request, finds its route, and sends what the handler replies. */
#ifndef CONSOLE_HTTP_H
#define CONSOLE_HTTP_H

#include "console/call.h"
#include "console/origin.h"

/* Set the members before `daemon`, and keep the struct in place until http_stop. */
typedef struct {
    console_t *console;
    origin_policy_t policy;
    listener_t listener;
    buffer_t certificate; /* both in PEM, if the policy has TLS */
    buffer_t private_key;

    struct MHD_Daemon *daemon;
    atomic_int sends_in_progress; /* bounded, since each holds a large body */
} http_t;

/* Each connection gets a thread, since a handler may wait for the dispatcher. */
zjms_err_t http_start(http_t *self);
/* Waits for the handlers that are running. */
void http_stop(http_t *self);

#endif
