/* What a running test can call. */
#include "support/test.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/files.h"
#include "support/sandbox.h"

typedef struct deferred {
    struct deferred *next;
    void (*cleanup)(void *);
    void *object;
} deferred_t;

static pthread_mutex_t deferred_lock = PTHREAD_MUTEX_INITIALIZER;
static deferred_t *first_cleanups;
static deferred_t *cleanups;
static deferred_t *last_cleanups;
static deferred_t *strings; /* freed last, since a cleanup may use any of them */

void test_expect(zjms_err_t got, zjms_err_t wanted, const char *call, const char *file, int line)
{
    if (got != wanted)
        ck_abort_msg("%s:%d: %s gave \"%s\", not \"%s\": %s", file, line, call, zjms_strerror(got),
                     zjms_strerror(wanted), zjms_error_detail());
}

void test_expect_text(const char *text, const char *part, const char *file, int line)
{
    if (!text || !strstr(text, part))
        ck_abort_msg("%s:%d: \"%.300s\" is not in \"%.1500s\"", file, line, part, text ? text : "(null)");
}

void test_skip(const char *reason)
{
    test_write_file(test_path(SANDBOX_SKIPPED), reason);
    test_run_deferred();
    exit(EXIT_SUCCESS);
}

static void push(deferred_t **list, void (*cleanup)(void *), void *object)
{
    deferred_t *entry = malloc(sizeof *entry);
    if (!entry)
        abort();
    pthread_mutex_lock(&deferred_lock);
    *entry = (deferred_t){*list, cleanup, object};
    *list = entry;
    pthread_mutex_unlock(&deferred_lock);
}

static void run_all(deferred_t **list)
{
    for (;;) {
        pthread_mutex_lock(&deferred_lock);
        deferred_t *entry = *list;
        if (entry)
            *list = entry->next;
        pthread_mutex_unlock(&deferred_lock);
        if (!entry)
            return;
        entry->cleanup(entry->object);
        free(entry);
    }
}

void test_defer(void (*cleanup)(void *), void *object)
{
    push(&cleanups, cleanup, object);
}

void test_defer_first(void (*cleanup)(void *), void *object)
{
    push(&first_cleanups, cleanup, object);
}

void test_defer_last(void (*cleanup)(void *), void *object)
{
    push(&last_cleanups, cleanup, object);
}

void test_run_deferred(void)
{
    run_all(&first_cleanups);
    run_all(&cleanups);
    run_all(&last_cleanups);
    run_all(&strings);
}

char *test_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0)
        abort();
    push(&strings, free, text);
    return text;
}

const char *test_path(const char *name)
{
    return test_format("%s/%s", sandbox_directory(), name);
}

const char *test_source_path(const char *name)
{
    return test_format("%s/%s", source_tree, name);
}

const char *test_build_path(const char *name)
{
    return test_format("%s/%s", build_tree, name);
}

char *test_read_file(const char *path, size_t *size_p)
{
    char *text = files_read(path, size_p);
    if (!text)
        ck_abort_msg("cannot read %s: %s", path, strerror(errno));
    push(&strings, free, text);
    return text;
}

void test_write_bytes(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "we");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0)
        ck_abort_msg("cannot write %s: %s", path, strerror(errno));
}

void test_write_file(const char *path, const char *text)
{
    test_write_bytes(path, text, strlen(text));
}
