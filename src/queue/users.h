/*
 * The part of the engine's interface that concerns users. The driver checks each of a user's commands first. The engine
 * sets JMSXUserID, and keeps each subscription and XA branch to the user who made it.
 */
#ifndef QUEUE_USERS_H
#define QUEUE_USERS_H

#include "queue/core/user.h"
#include "queue/engine.h"

typedef struct {
    uint64_t consumers;
    uint64_t transactions;
} client_usage_t;

/* Call it before VERB_HELLO. The user must last until it is replaced by NULL. */
void engine_client_set_user(client_t *client, const client_user_t *user);
client_usage_t engine_client_usage(const client_t *client);
/* In place of engine_command: fail the command with this thread's error. A send also fails its transaction. */
void engine_refuse(engine_t *self, client_t *client, command_t *command, zjms_err_t err);
/* Its user has lost a right. End the consumers, and fail the open transactions, that needed it. */
void engine_review_rights(client_t *client);

/* The consumer's deliveries below this number are settled. UINT64_MAX if there is no such consumer. */
uint64_t engine_first_unsettled(const client_t *client, uint64_t consumer);
bool engine_has_queue(engine_t *self, slice_t name);
/* The topic of the one subscription with this name, and this client id if one is given. Otherwise NULL. */
const char *engine_subscription_topic(engine_t *self, slice_t name, slice_t client_id);
/* Whether the client's user made that subscription. `client_id` may be absent. */
bool engine_client_made_subscription(const client_t *client, slice_t name, slice_t client_id, bool is_durable);
/* Fail if the client id has a subscription that the client's user may not use. */
zjms_err_t engine_check_client_id(engine_t *self, const client_t *client, slice_t client_id);

#endif
