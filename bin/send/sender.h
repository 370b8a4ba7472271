/* Sends drafts without waiting for each, and keeps count of how many are safe. */
#ifndef SEND_SENDER_H
#define SEND_SENDER_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"
#include "common/tool.h"
#include "send/requester.h"

typedef struct {
    const send_options_t *options;
    zjms_context_t *context;
    zjms_producer_t *producer; /* the requester's, if there is one */
    requester_t *requester;
    delivery_t delivery; /* what the producer is set to */
    uint64_t sent;
    uint64_t accepted;
    uint64_t printed;
    buffer_t output;

    /* Written by the completion callback. */
    pthread_mutex_t mutex;
    buffer_t ids;
    atomic_bool has_failed;
    failure_t failure;
} sender_t;

/* Follow it with sender_close, even if it fails. */
zjms_err_t sender_open(sender_t *self, const send_options_t *options, const zjms_factory_t *factory,
                       zjms_directory_t *directory);
/* With --request, the reply is printed when it comes. */
zjms_err_t sender_send(sender_t *self, const draft_t *draft);
/* Whether an earlier send has turned out to fail, which sender_close will report. */
bool sender_has_failed(const sender_t *self);
/* With --print-ids, wait until all that was sent is safe and print the ids. */
zjms_err_t sender_catch_up(sender_t *self);
/* Confirm what was sent, or end the transaction as `status` says. Reports failures and returns the final status. */
exit_status_t sender_close(sender_t *self, exit_status_t status);

#endif
