/* The options of one send, which override the producer's settings. */
#ifndef CLIENT_UTIL_SEND_OPTIONS_H
#define CLIENT_UTIL_SEND_OPTIONS_H

#include <zjms/send_options.h>

/* The producer's settings that options can override. */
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

/* Return `delivery` with the options applied. */
delivery_t send_options_apply(const zjms_send_options_t *self, delivery_t delivery);

#endif
