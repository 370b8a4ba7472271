#include "common/output.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

#include "base/numbers.h"
#include "common/interrupt.h"

enum { STOPPING_GRACE_MS = 500 };

static bool wait_for_room(int timeout_ms)
{
    return poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, timeout_ms) != 0;
}

zjms_err_t output_flush(buffer_t *pending)
{
    if (pending->failed)
        return error_no_memory();

    int cause = 0;
    for (size_t done = 0; done < pending->size && cause == 0;) {
        /* After a stop request, write only what cannot block. A writable pipe accepts at least PIPE_BUF bytes. */
        bool stopping = interrupt_signal() != 0;
        if (stopping && !wait_for_room(STOPPING_GRACE_MS)) {
            cause = EINTR;
            break;
        }
        size_t left = pending->size - done;
        ssize_t written = write(STDOUT_FILENO, pending->data + done, stopping ? MIN(left, PIPE_BUF) : left);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            wait_for_room(STOPPING_GRACE_MS);
        else if (errno != EINTR)
            cause = errno;
    }
    buffer_clear(pending);
    if (cause == 0)
        return ZJMS_OK;
    error_record(cause, "cannot write the output");
    return ZJMS_EIO;
}
