#include "support/home.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "support/postgresql.h"

enum { LIVENESS_CHECK_MS = 20 };

struct test_home {
    const char *path;
    const char *store; /* with TEST_STORE=postgresql */
    process_t *dispatcher;
    bool should_run;
};

static void destroy(void *object)
{
    test_home_t *self = object;
    if (self->should_run) {
        process_resume(self->dispatcher);
        test_dispatcher_stop(self);
    }
    free(self);
}

test_home_t *test_home_new(const char *settings)
{
    static int count;
    test_home_t *self = calloc(1, sizeof *self);
    ck_assert_ptr_nonnull(self);
    self->path = test_path(++count == 1 ? "home" : test_format("home%d", count));
    ck_assert_msg(mkdir(self->path, 0700) == 0 || errno == EEXIST, "cannot make %s", self->path);
    test_home_configure(self, settings ? settings : "");
    test_defer(destroy, self);
    return self;
}

test_home_t *test_home_start(const char *settings)
{
    test_home_t *self = test_home_new(settings);
    test_dispatcher_start(self);
    return self;
}

/* The lease is long, since a busy machine must not end it. A restart in the same home never waits for it. */
static const char *add_store(test_home_t *self, const char *settings)
{
    if (!test_store_is_postgresql() || strstr(test_format("\n%s", settings), "\nstore ="))
        return settings;
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    if (!self->store)
        self->store = test_store_new();
    if (!strstr(test_format("\n%s", settings), "\nhost ="))
        settings = test_format("%s\nhost = %s", settings, host);
    return test_format("%s\nstore = %s\nlease_timeout = 60s\n", settings, self->store);
}

void test_home_configure(test_home_t *self, const char *settings)
{
    static const char *const timeouts[] = {"connect_timeout", "send_timeout", "close_timeout"};
    for (size_t i = 0; i < COUNT_OF(timeouts); i++)
        if (!strstr(settings, timeouts[i]))
            settings = test_format("%s\n%s = %dms\n", settings, timeouts[i], WAIT_LIMIT_MS * 2 / 3);
    test_write_file(test_format("%s/zjms.conf", self->path), add_store(self, settings));
}

const char *test_home_path(const test_home_t *self)
{
    return self->path;
}

void test_home_use(const test_home_t *self)
{
    setenv("ZJMS_HOME", self->path, 1);
}

/* Binding with no name makes the kernel choose an unused abstract one. */
static int open_notify_socket(const char **name_p)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address.sun_family) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) != 0)
        ck_abort_msg("cannot make a socket: %s", strerror(errno));
    *name_p = test_format("@%s", address.sun_path + 1);
    return fd;
}

static bool hears_ready(int fd)
{
    char notice[512] = "";
    struct pollfd readable = {.fd = fd, .events = POLLIN};
    return poll(&readable, 1, LIVENESS_CHECK_MS) == 1 && recv(fd, notice, sizeof notice - 1, 0) > 0 &&
           strstr(notice, "READY=1");
}

void test_dispatcher_start_with(test_home_t *home, const char *prefix)
{
    const char *notify_name;
    int notify_fd = open_notify_socket(&notify_name);
    home->dispatcher = process_start("%s ZJMS_HOME=%s NOTIFY_SOCKET=%s exec %s", prefix, quoted(home->path),
                                     notify_name, quoted(test_build_path("bin/zjms-dispatcher")));
    for (int64_t deadline_ms = clock_boot_ms() + WAIT_LIMIT_MS; !hears_ready(notify_fd);)
        if (!process_is_running(home->dispatcher) || clock_boot_ms() > deadline_ms)
            ck_abort_msg("the dispatcher did not become ready: %.1500s", process_errors(home->dispatcher));
    close(notify_fd);
    home->should_run = true;
}

void test_dispatcher_start(test_home_t *home)
{
    test_dispatcher_start_with(home, "");
}

void test_dispatcher_stop(test_home_t *home)
{
    home->should_run = false;
    process_signal(home->dispatcher, SIGTERM);
    assert_exit(home->dispatcher, 0);
}

void test_dispatcher_kill(test_home_t *home)
{
    home->should_run = false;
    process_kill(home->dispatcher);
}

void test_dispatcher_crash(test_home_t *home)
{
    test_dispatcher_kill(home);
    assert_exit(home->dispatcher, 128 + SIGKILL);
    test_dispatcher_start(home);
}

process_t *test_dispatcher(const test_home_t *home)
{
    return home->dispatcher;
}
