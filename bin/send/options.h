/* The command line of zjms-send. */
#ifndef SEND_OPTIONS_H
#define SEND_OPTIONS_H

#include "base/buffer.h"
#include "common/draft.h"

typedef struct {
    const char *destination;
    char **texts; /* ends with NULL */
    const char *file;
    bool json;
    bool text;
    bool nul_separated;

    zjms_message_t *overrides; /* holds the properties, type and correlation id */
    const char *reply_to;
    delivery_t delivery;

    bool transaction;
    bool print_ids;
    bool request;
    bool require_consumer;
    size_t in_flight;
    const char *timeout; /* as typed; NULL for the settings */
    int64_t reply_timeout_ms;
} send_options_t;

extern const char send_help[];

/* Exits on a mistake. */
void send_options_read(send_options_t *self, int argc, char **argv);
void send_options_free(send_options_t *self);

#endif
