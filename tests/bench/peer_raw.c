/* The machine's limits: a blocking unix socket, and a zero-filled file that is overwritten and synced. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "bench/peer.h"

enum { LOG_SIZE = 64 << 20, PAGE = 4096 };

typedef struct {
    int fd;
    off_t end;
} raw_log_t;

/* A page at a time: large writes make large cache pages, which each sync would then write whole. */
static raw_log_t open_log(void)
{
    static const char zeros[PAGE];
    int fd = open("log", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    require(fd >= 0);
    for (off_t size = lseek(fd, 0, SEEK_END); size < LOG_SIZE; size += PAGE)
        require(write(fd, zeros, PAGE) == PAGE);
    require(fsync(fd) == 0);
    return (raw_log_t){fd, 0};
}

static void append_and_sync(raw_log_t *log, const char *data, size_t size)
{
    if (log->end + (off_t)size > LOG_SIZE)
        log->end = 0;
    require(pwrite(log->fd, data, size, log->end) == (ssize_t)size && fdatasync(log->fd) == 0);
    log->end += (off_t)size;
}

static void write_log(role_t *role)
{
    size_t size = role->load->body_size;
    size_t batch_size = size * (size_t)role->venue->variant;
    size_t filled = 0;
    raw_log_t log = open_log();
    char *batch = malloc(batch_size);
    require(batch);
    role->allowed = UINT64_MAX; /* nobody consumes */
    while (role_next(role)) {
        memcpy(batch + filled, role->body, size);
        filled += size;
        if (filled == batch_size) {
            append_and_sync(&log, batch, filled);
            filled = 0;
        }
    }
    free(batch);
}

static void prepare_log(role_t *role)
{
    (void)role;
    close(open_log().fd);
}

void raw_disturb(role_t *role)
{
    int fd = open("disturbance", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    require(fd >= 0);
    while (!role_is_stopping(role))
        require(pwrite(fd, role->body, role->load->body_size, 0) > 0 && fdatasync(fd) == 0);
}

static const struct sockaddr_un ADDRESS = {AF_UNIX, "socket"};

static void send_body(int fd, const role_t *role)
{
    require(write(fd, role->body, role->load->body_size) == (ssize_t)role->load->body_size);
}

static size_t receive_body(int fd, role_t *role)
{
    return (size_t)recv(fd, role->body, role->load->body_size, MSG_WAITALL);
}

static void request(role_t *role)
{
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    require(connect(fd, (const struct sockaddr *)&ADDRESS, sizeof ADDRESS) == 0);
    while (role_next(role)) {
        send_body(fd, role);
        role_take_reply(role, role->body, receive_body(fd, role));
    }
}

static void respond(role_t *role)
{
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    unlink(ADDRESS.sun_path);
    require(bind(listener, (const struct sockaddr *)&ADDRESS, sizeof ADDRESS) == 0 && listen(listener, 1) == 0);
    role_ready(role);
    int fd = accept(listener, NULL, NULL);
    for (bool more = true; more;) {
        more = role_take(role, role->body, receive_body(fd, role));
        send_body(fd, role);
    }
}

/* A log's variant is its messages a sync. */
const peer_t raw_peers[] = {
    {.name = "raw-socket", .produce = request, .consume = respond},
    {.name = "raw-fdatasync", .variant = 1, .prepare = prepare_log, .produce = write_log},
    {.name = "raw-log", .variant = 100, .prepare = prepare_log, .produce = write_log},
    {.name = "raw-log-1000", .variant = TRANSACTION_SIZE, .prepare = prepare_log, .produce = write_log},
    {0},
};
