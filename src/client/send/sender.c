#include "client/send/sender.h"

#include <stdlib.h>

void session_sender_init(session_sender_t *self, send_routes_t *routes, close_guard_t *guard, uint64_t number)
{
    *self = (session_sender_t){.scope = routes->scope, .guard = guard, .routes = routes, .number = number};
    list_init(&self->pending_sends.list);
}

void session_sender_free(session_sender_t *self)
{
    free(self->confirms.error);
    free(self->pending_sends.spare);
}
