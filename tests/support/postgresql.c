#include "support/postgresql.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config.h"

#include "support/relay.h"
#include "support/sandbox.h"

enum { WRAPPER_PORT_FD = 9 };

struct test_server {
    const char *folder;
    int port;
    int port_fd;
    process_t *process;
};

/* As suite:test patterns. */
static const char *const embedded_only[] = {
#include "support/embedded_only.inc"
};

static const char *script(void)
{
    return quoted(test_source_path("examples/postgresql.sh"));
}

static void insist_on_postgresql(void)
{
#ifdef HAVE_LIBPQ
    const char *missing = process_wait(process_run("%s find", script())) != 0 ? "postgresql" : NULL;
#else
    const char *missing = "libpq-dev";
#endif
    const char *ci = getenv("CI");
    ck_assert_msg(!missing || !ci || strcmp(ci, "true") != 0, "the package %s is missing", missing);
    if (missing)
        test_skip(test_format("the package %s is missing", missing));
}

void test_server_crash(test_server_t *self)
{
    process_signal(self->process, SIGQUIT);
    process_signal(self->process, SIGCONT);
    process_wait(self->process);
}

static void destroy(void *object)
{
    test_server_t *self = object;
    if (self->process)
        test_server_crash(self);
    close(self->port_fd);
    free(self);
}

static test_server_t *server_new(void)
{
    static int count;
    insist_on_postgresql();
    test_server_t *self = calloc(1, sizeof *self);
    ck_assert_ptr_nonnull(self);
    self->folder = quoted(test_path(test_format("postgresql%d", ++count)));
    ck_assert_int_ge(self->port_fd = port_reserve(&self->port), 0);
    /* Root's server runs as another user. */
    ck_assert_int_eq(chmod(sandbox_directory(), 0711), 0);
    test_defer(destroy, self);
    return self;
}

void test_server_restart(test_server_t *self)
{
    self->process = process_start("exec %s run %s %d fsync=off shared_buffers=16MB max_connections=30", script(),
                                  self->folder, self->port);
    output_of("%s await %d", script(), self->port);
}

/* Unpacking a server that was made once is several times faster than making one. */
test_server_t *test_server_start(void)
{
    test_server_t *self = server_new();
    output_of(
        "set -e; folder=%s archive=%s-$EUID-$(%s find | cksum | cut -d' ' -f1).tar; exec 9>>\"$archive.lock\"; "
        "flock 9; if [[ -f $archive ]]; then flock -u 9; mkdir \"$folder\"; tar -xpf \"$archive\" -C \"$folder\"; "
        "else %s init \"$folder\"; tar -cf \"$archive.part\" -C \"$folder\" .; mv \"$archive.part\" \"$archive\"; fi",
        self->folder, quoted(test_build_path("tests/support/postgresql-template")), script(), script());
    test_server_restart(self);
    return self;
}

test_server_t *test_server_start_standby(test_server_t *primary)
{
    test_server_t *self = server_new();
    output_of("%s standby %s %d", script(), self->folder, primary->port);
    test_server_restart(self);
    output_of("%s synchronous %d", script(), primary->port);
    return self;
}

void test_server_promote(test_server_t *self)
{
    output_of("%s promote %d", script(), self->port);
}

int test_server_port(const test_server_t *self)
{
    return self->port;
}

const char *test_server_sql(const test_server_t *self, const char *statement)
{
    const char *result = output_of("%s sql %d %s", script(), self->port, quoted(statement));
    return test_format("%.*s", (int)strlen(result) - (*result != '\0'), result);
}

const char *test_store_at(int port, int second_port)
{
    return test_format("postgresql://zjms@127.0.0.1:%d%s/postgres", port,
                       second_port ? test_format(",127.0.0.1:%d", second_port) : "");
}

bool test_store_is_postgresql(void)
{
    const char *kind = getenv("TEST_STORE");
    return kind && strcmp(kind, "postgresql") == 0;
}

const char *test_store_new(void)
{
    static int count;
    const char *port = getenv("TEST_POSTGRESQL_PORT");
    ck_assert_ptr_nonnull(port);
    const char *schema = test_format("test_%d_%d_%lld", getpid(), ++count, (long long)clock_boot_ms());
    output_of("\"$TEST_POSTGRESQL_PSQL\" -Xq -h 127.0.0.1 -p %s -U zjms -d postgres -c 'CREATE SCHEMA %s'", port,
              schema);
    return test_format("postgresql://zjms@127.0.0.1:%s/postgres?options=-csearch_path%%3D%s", port, schema);
}

void test_store_prepare(char **arguments)
{
    if (!test_store_is_postgresql() || getenv("TEST_POSTGRESQL_PORT"))
        return;
    int port;
    char wrapper[4096], port_text[16];
    snprintf(wrapper, sizeof wrapper, "%s/tests/support/with-postgresql.sh", source_tree);
    int fd = port_reserve(&port);
    /* The script holds the port while it makes the server. */
    if (fd >= 0 && dup2(fd, WRAPPER_PORT_FD) >= 0 && fcntl(WRAPPER_PORT_FD, F_SETFD, 0) == 0) {
        snprintf(port_text, sizeof port_text, "%d", port);
        execl(wrapper, wrapper, port_text, arguments[0], NULL);
    }
    perror("cannot start the shared PostgreSQL server");
    exit(EXIT_FAILURE);
}

bool test_store_excludes(const char *suite, const char *test)
{
    char name[512];
    snprintf(name, sizeof name, "%s:%s", suite, test);
    for (size_t i = 0; test_store_is_postgresql() && i < COUNT_OF(embedded_only); i++)
        if (fnmatch(embedded_only[i], name, 0) == 0)
            return true;
    return false;
}
