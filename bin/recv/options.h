/* The command line of zjms-recv. */
#ifndef RECV_OPTIONS_H
#define RECV_OPTIONS_H

#include <zjms.h>

#include "base/slice.h"

#define NO_COUNT UINT64_MAX

enum { MOST_JOBS = 256 };

typedef struct {
    const char *destination;
    uint64_t count;
    int64_t idle_timeout_ms;
    bool drain;
    int64_t connect_timeout_ms; /* the setting */

    const char *selector;
    bool browse;
    zjms_browse_t browse_which;
    const char *durable;
    const char *shared;
    const char *client_id;
    bool subscribe_only;
    bool replace;
    const char *ready_file;
    bool has_on_slow;
    zjms_on_slow_t on_slow;

    bool json;
    slice_t separator; /* what follows each message */

    const char *command;
    size_t jobs;
    const char *exec_timeout; /* as typed */
    int64_t exec_timeout_ms;
    bool has_reject_status;
    bool rejects_status[UINT8_MAX + 1];
    bool has_retry_delay;
    int64_t retry_delay_ms;
    bool reply;
} recv_options_t;

extern const char recv_help[];

/* Exits on a mistake. */
void recv_options_read(recv_options_t *self, int argc, char **argv);
/* Find the mistakes that depend on the kind of destination. */
zjms_err_t recv_options_check(const recv_options_t *self, const zjms_destination_t *destination);

#endif
