#include "link/io/dialler.h"

#include <stdlib.h>

#include "link/io/reactor_state.h"
#include "link/os/resolver.h"

enum { RETRY_MS = 500 };

struct dialler {
    reactor_socket_t *socket;
    const char *endpoint;
    resolver_t resolver;
    numeric_endpoint_t dialled; /* empty when there is none */
    reactor_timer_t timer;
};

/* libzmq dials the same address again by itself. */
static zjms_err_t move_to(dialler_t *self, const numeric_endpoint_t *address)
{
    if (strcmp(self->dialled.text, address->text) == 0)
        return ZJMS_OK;
    if (self->dialled.text[0])
        socket_disconnect(self->socket, self->dialled.text);
    socket_set_option(self->socket, ZMQ_IPV6, strchr(address->text, '[') != NULL);
    zjms_err_t err = socket_connect(self->socket, address->text);
    self->dialled = err == ZJMS_OK ? *address : (numeric_endpoint_t){0};
    return err;
}

static void dial_next(void *dialler)
{
    dialler_t *self = dialler;
    const numeric_endpoint_t *address;
    zjms_err_t err = resolver_next(&self->resolver, self->endpoint, &address);
    if (err == ZJMS_OK)
        err = move_to(self, address);
    if (err != ZJMS_OK)
        reactor_start_timer(self->socket->reactor, &self->timer,
                            err == ZJMS_ETIMEDOUT ? resolver_retry_ms(&self->resolver) : clock_boot_ms() + RETRY_MS);
}

static void on_event(void *dialler, unsigned event, int value __attribute__((unused)))
{
    dialler_t *self = dialler;
    if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED)
        reactor_stop_timer(&self->timer);
    else if (!reactor_timer_is_running(&self->timer))
        reactor_start_timer(self->socket->reactor, &self->timer,
                            resolver_has_more(&self->resolver) ? 0 : clock_boot_ms() + RETRY_MS);
}

zjms_err_t dialler_new(reactor_socket_t *socket, const char *endpoint, dialler_t **self_p)
{
    dialler_t *self = *self_p = malloc(sizeof *self);
    if (!self)
        return error_no_memory();
    *self = (dialler_t){.socket = socket, .endpoint = endpoint, .timer = {.fire = dial_next, .user = self}};
    reactor_start_timer(socket->reactor, &self->timer, 0);
    return socket_monitor(socket, ZMQ_EVENT_CONNECT_RETRIED | ZMQ_EVENT_HANDSHAKE_SUCCEEDED, on_event, self);
}

void dialler_destroy(dialler_t **self_p)
{
    dialler_t *self = *self_p;
    *self_p = NULL;
    if (!self)
        return;
    reactor_stop_timer(&self->timer);
    resolver_free(&self->resolver);
    free(self);
}
