#include "registry/ledger_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

enum { LEDGER_PATH_SIZE = 160 };

/* The name may have come over a socket. */
static zjms_err_t path_of(const char *name, char path[LEDGER_PATH_SIZE])
{
    if (name[0] == '\0' || name[0] == '.' || strchr(name, '/') ||
        snprintf(path, LEDGER_PATH_SIZE, HOME_LEDGERS "/%s", name) >= LEDGER_PATH_SIZE)
        return error_set(ZJMS_EPROTOCOL, "a ledger's name must be a short, plain file name");
    return ZJMS_OK;
}

static zjms_err_t map(const home_t *home, const char *name, int flags, ledger_t **ledger_p)
{
    char path[LEDGER_PATH_SIZE];
    void *memory = NULL;
    zjms_err_t err = path_of(name, path);
    if (err == ZJMS_OK)
        err = home_map_file(home, path, flags, sizeof(ledger_t), &memory);
    *ledger_p = memory;
    return err;
}

zjms_err_t ledger_file_create(const home_t *home, const char *name, ledger_t **ledger_p)
{
    ledger_file_remove(home, name);
    zjms_err_t err = map(home, name, O_CREAT | O_EXCL, ledger_p);
    if (err != ZJMS_OK)
        ledger_file_remove(home, name);
    return err;
}

zjms_err_t ledger_file_map(const home_t *home, const char *name, ledger_t **ledger_p)
{
    return map(home, name, 0, ledger_p);
}

void ledger_file_unmap(ledger_t **ledger_p)
{
    if (*ledger_p)
        munmap(*ledger_p, sizeof(ledger_t));
    *ledger_p = NULL;
}

zjms_err_t ledger_file_extend(const home_t *home, const char *name, size_t size, bool may_grow,
                              ledger_extension_t *extension)
{
    /* A page may be larger than a ledger_t, so the mapping starts with the file. */
    char path[LEDGER_PATH_SIZE];
    void *memory = NULL;
    zjms_err_t err = size > 0 ? path_of(name, path) : ZJMS_OK;
    if (err == ZJMS_OK && size > 0)
        err = home_map_file(home, path, may_grow ? O_CREAT : 0, sizeof(ledger_t) + size, &memory);
    if (err != ZJMS_OK)
        return err;
    if (extension->memory)
        munmap(extension->memory - sizeof(ledger_t), sizeof(ledger_t) + extension->size);
    *extension = (ledger_extension_t){memory ? (char *)memory + sizeof(ledger_t) : NULL, size};
    return ZJMS_OK;
}

void ledger_file_remove(const home_t *home, const char *name)
{
    char path[LEDGER_PATH_SIZE];
    if (path_of(name, path) == ZJMS_OK)
        home_remove_file(home, path, false);
}
