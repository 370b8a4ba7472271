/*
 * Logs what users did or were refused. Each kind has its own limit, so that strangers cannot crowd out the refusals of
 * users, nor either of them the administrative acts.
 */
#ifndef DISPATCHER_ACCESS_AUDIT_H
#define DISPATCHER_ACCESS_AUDIT_H

#include <stdint.h>

typedef enum { AUDIT_STRANGER, AUDIT_REFUSAL, AUDIT_ACT, AUDIT_KINDS } audit_kind_t;

/* All zeros is a new one. */
typedef struct {
    int64_t window_ends_ms;
    uint64_t lines[AUDIT_KINDS]; /* in this window, whether logged or not */
} audit_t;

void audit_log(audit_t *self, audit_kind_t kind, const char *format, ...) __attribute__((format(printf, 3, 4)));
/* Say how many lines were left out, once their window is over. Returns when to call again. */
int64_t audit_tick(audit_t *self, int64_t now_ms);

#endif
