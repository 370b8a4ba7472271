/* An administrator's request: its arguments, and the queue or subscription that they name. */
#ifndef QUEUE_ADMIN_REQUEST_H
#define QUEUE_ADMIN_REQUEST_H

#include "queue/backlog/queue.h"
#include "queue/core/client.h"

enum { WHO_SIZE = 768 };

typedef struct {
    client_t *client;
    engine_t *engine;
    command_t *command;
    reply_address_t reply_to;
    slice_t fields;
    slice_t arguments;
    char who[WHO_SIZE]; /* This is who asked, for the log. */
} admin_request_t;

typedef zjms_err_t admin_action_fn(const admin_request_t *request);

/* Read a VERB_ADMIN command. */
zjms_err_t request_scan(admin_request_t *self, client_t *client, command_t *command, slice_t *action_p);
/* The result is absent if the argument is, or if it is not text. */
slice_t request_argument(const admin_request_t *self, const char *key);
/* Fail if any argument is neither text nor nil, so that none is taken for absent. */
zjms_err_t request_check_texts(const admin_request_t *self);
/* Read the argument as a full destination name. A name with no prefix means a queue. */
zjms_err_t request_destination_name(const admin_request_t *self, const char *key, char name[NAME_BUFFER_SIZE]);
zjms_err_t request_queue_name(const admin_request_t *self, const char *key, char name[NAME_BUFFER_SIZE]);

/* These find a queue on this host. If one succeeds with no queue, the request was relayed to the owner. */
zjms_err_t request_find_named(const admin_request_t *self, const char *name, queue_t **queue_p);
zjms_err_t request_find_queue(const admin_request_t *self, const char *key, queue_t **queue_p);
/* The arguments `name` and `client_id` say which subscription. */
zjms_err_t request_find_subscription(const admin_request_t *self, bool must_be_durable, queue_t **queue_p);

/*
 * Find the one subscription with this name on any host. An absent client id matches any, and an empty one only a
 * subscription that has none. A durable subscription is preferred to a non-durable one that differs in nothing else.
 */
zjms_err_t subscription_look_up(engine_t *engine, slice_t name, slice_t client_id, bool must_be_durable,
                                subscription_t **subscription_p);

#endif
