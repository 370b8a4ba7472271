/* The queue of failures for a connection's exception listener. Call these with the mutex held. */
#ifndef CLIENT_RPC_EXCEPTIONS_H
#define CLIENT_RPC_EXCEPTIONS_H

#include <zjms/connection.h>

#include "client/util/worker.h"

struct scope;

typedef struct {
    zjms_exception_listener_t listener;
    void *user;
    list_t reports;
    unsigned report_count;
    worker_t worker;
} exceptions_t;

/* Queue this thread's last failure for the listener. Returns false if no listener will get it. */
bool exceptions_report(struct scope *scope, zjms_err_t err);
/* The body of the listener's thread. It calls the listener for each report until exceptions_stop. */
void exceptions_run(struct scope *scope);
void exceptions_stop(struct scope *scope);

#endif
