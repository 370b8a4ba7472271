#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

static _Thread_local failure_t last;

static const char *const names[] = {
    [ZJMS_OK] = "success",
    [ZJMS_EINVAL] = "invalid argument",
    [ZJMS_ENOMEM] = "out of memory",
    [ZJMS_ETIMEDOUT] = "timed out",
    [ZJMS_ECLOSED] = "closed",
    [ZJMS_ESTATE] = "illegal state",
    [ZJMS_ESECURITY] = "access denied",
    [ZJMS_ECLIENTID] = "invalid client id",
    [ZJMS_EDESTINATION] = "invalid destination",
    [ZJMS_ESELECTOR] = "invalid selector",
    [ZJMS_EEOF] = "end of data",
    [ZJMS_EFORMAT] = "wrong message format",
    [ZJMS_ENOTREADABLE] = "message not readable",
    [ZJMS_ENOTWRITEABLE] = "message not writeable",
    [ZJMS_ETXINPROGRESS] = "transaction in progress",
    [ZJMS_EROLLEDBACK] = "rolled back",
    [ZJMS_ERESOURCE] = "out of resources",
    [ZJMS_ENUMBERFORMAT] = "not a number",
    [ZJMS_ENULLVALUE] = "null value",
    [ZJMS_EUNSUPPORTED] = "unsupported operation",
    [ZJMS_EINDOUBT] = "outcome in doubt",
    [ZJMS_ENODISPATCHER] = "no dispatcher",
    [ZJMS_EFULL] = "full",
    [ZJMS_ETOOLARGE] = "too large",
    [ZJMS_ENOTFOUND] = "not found",
    [ZJMS_EEXISTS] = "already exists",
    [ZJMS_EBUSY] = "in use",
    [ZJMS_ECONFIG] = "bad setting",
    [ZJMS_EIO] = "input/output error",
    [ZJMS_EPROTOCOL] = "protocol error",
    [ZJMS_ECORRUPT] = "damaged data",
    [ZJMS_EUNREACHABLE] = "host unreachable",
    [ZJMS_EHEURCOM] = "heuristically committed",
    [ZJMS_EHEURRB] = "heuristically rolled back",
    [ZJMS_ENOCONSUMER] = "no consumer",
    [ZJMS_EGAP] = "messages missed",
};

const char *zjms_strerror(zjms_err_t err)
{
    return (size_t)err < COUNT_OF(names) ? names[err] : "unknown error";
}

const char *zjms_error_detail(void)
{
    return last.detail;
}

int zjms_error_cause(void)
{
    return last.cause;
}

bool zjms_err_is_retriable(zjms_err_t err)
{
    switch (err) {
    case ZJMS_ENOMEM:
    case ZJMS_ETIMEDOUT:
    case ZJMS_EROLLEDBACK:
    case ZJMS_ERESOURCE:
    case ZJMS_ENODISPATCHER:
    case ZJMS_EFULL:
    case ZJMS_EBUSY:
    case ZJMS_EUNREACHABLE:
    case ZJMS_ENOCONSUMER:
        return true;
    default:
        return false;
    }
}

__attribute__((format(printf, 2, 0))) static void record(int cause, const char *format, va_list arguments)
{
    char detail[ERROR_DETAIL_SIZE];
    vsnprintf(detail, sizeof detail, format, arguments);
    size_t size = strlen(detail);
    /*
     * This avoids strerror_r, on which glibc and musl disagree. In both, strerror returns a constant for a known error.
     */
    if (cause != 0)
        snprintf(detail + size, sizeof detail - size, ": %s", strerror(cause));
    memcpy(last.detail, detail, strlen(detail) + 1);
    last.cause = cause;
}

void error_record(int cause, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(cause, format, arguments);
    va_end(arguments);
}

zjms_err_t error_from_errno(int cause, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(cause, format, arguments);
    va_end(arguments);
    switch (cause) {
    case ENOMEM:
        return ZJMS_ENOMEM;
    case EACCES:
    case EPERM:
        return ZJMS_ESECURITY;
    case EMFILE:
    case ENFILE:
    case EAGAIN:
        return ZJMS_ERESOURCE;
    case ENOSPC:
    case EDQUOT:
        return ZJMS_EFULL;
    default:
        return ZJMS_EIO;
    }
}

void error_save(failure_t *failure, zjms_err_t code)
{
    failure->code = code;
    failure->cause = last.cause;
    memcpy(failure->detail, last.detail, strlen(last.detail) + 1);
}

zjms_err_t error_restore(const failure_t *failure)
{
    last.cause = failure->cause;
    memcpy(last.detail, failure->detail, strlen(failure->detail) + 1);
    return failure->code;
}
