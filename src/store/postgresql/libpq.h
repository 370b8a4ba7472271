/* libpq is loaded on first use, so that a dispatcher on the embedded store neither needs it nor waits for it. */
#ifndef STORE_POSTGRESQL_LIBPQ_H
#define STORE_POSTGRESQL_LIBPQ_H

#include <libpq-fe.h>

#include "base/error.h"

// clang-format off
#define LIBPQ_FUNCTIONS(X) \
    X(clear) X(connectdbParams) X(conninfoFree) X(conninfoParse) X(consumeInput) X(enterPipelineMode) X(errorMessage) \
    X(finish) X(flush) X(freemem) X(getResult) X(getisnull) X(getlength) X(getvalue) X(host) X(hostaddr) X(isBusy) \
    X(notifies) X(ntuples) X(pingParams) X(pipelineSync) X(port) X(resultErrorField) X(resultErrorMessage) \
    X(resultStatus) X(sendPrepare) X(sendQueryPrepared) X(setNoticeReceiver) X(setnonblocking) X(socket) X(status)
// clang-format on

/* Each member is the function of that name with PQ in front. */
typedef struct {
#define LIBPQ_MEMBER(name) __typeof__(PQ##name) *name; /* NOLINT(bugprone-macro-parentheses) */
    LIBPQ_FUNCTIONS(LIBPQ_MEMBER)
} libpq_t;

extern libpq_t pq;

/* Fills in `pq`. The first call must come before any other thread uses it. */
zjms_err_t libpq_load(void);

#endif
