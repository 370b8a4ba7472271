/*
 * A subscription belongs to the user who made it. Another user may use it only with the right to manage its topic. A
 * client that has not logged in may use any, and those that it makes belong to no user.
 */
#ifndef QUEUE_BINDING_OWNERSHIP_H
#define QUEUE_BINDING_OWNERSHIP_H

#include "queue/binding/subscription.h"

/* `subscription` may be NULL. */
zjms_err_t ownership_check(const client_t *client, const subscription_t *subscription);
/* Check what a consumer asks for, and set its `user` to the one who has, or will have, that subscription. */
zjms_err_t ownership_claim(const client_t *client, definition_t *wants);
/* Check again just before binding, since another user may have made the subscription meanwhile. */
zjms_err_t ownership_confirm(engine_t *engine, const definition_t *wants);

#endif
