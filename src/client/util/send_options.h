/* How one message is to be sent. */
#ifndef CLIENT_UTIL_SEND_OPTIONS_H
#define CLIENT_UTIL_SEND_OPTIONS_H

#include <zjms/send_options.h>

/* What a producer has settings for, and options can replace. */
typedef struct {
    bool persistent;
    uint8_t priority;
    int64_t ttl_ms;
    int64_t delay_ms;
} delivery_t;

struct zjms_send_options {
    zjms_destination_t *destination;
    zjms_completion_t completion;
    void *user;
    delivery_t delivery;
    bool has_mode;
    bool has_priority;
    bool has_ttl;
    bool has_delay;
};

/* `delivery`, with what the options set in its place. */
delivery_t send_options_apply(const zjms_send_options_t *self, delivery_t delivery);

#endif
