/* Keeps other sites from driving the console through the operator's browser. */
#ifndef CONSOLE_ORIGIN_H
#define CONSOLE_ORIGIN_H

#include "console/address.h"

enum { MAX_ALLOWED_HOSTS = 16 };

typedef struct {
    bool has_tls;
    address_t allowed[MAX_ALLOWED_HOSTS]; /* names besides localhost; their ports do not count */
    size_t allowed_count;
} origin_policy_t;

/* The arguments are a request's Host and Origin headers, which may be absent. Gives ZJMS_ESECURITY. */
zjms_err_t origin_check(const origin_policy_t *policy, slice_t host, slice_t origin);

#endif
