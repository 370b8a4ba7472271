#include "registry/delivery_log_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

enum { DELIVERY_LOG_PATH_SIZE = 160 };

/* The name may have come over a socket, so it must not be able to leave the folder. */
static zjms_err_t path_of(const char *name, char path[DELIVERY_LOG_PATH_SIZE])
{
    if (name[0] == '\0' || name[0] == '.' || strchr(name, '/') ||
        snprintf(path, DELIVERY_LOG_PATH_SIZE, HOME_DELIVERY_LOGS "/%s", name) >= DELIVERY_LOG_PATH_SIZE)
        return error_set(ZJMS_EPROTOCOL, "a delivery log's name must be a short, plain file name");
    return ZJMS_OK;
}

static zjms_err_t map(const home_t *home, const char *name, int flags, delivery_log_t **delivery_log_p)
{
    char path[DELIVERY_LOG_PATH_SIZE];
    void *memory = NULL;
    zjms_err_t err = path_of(name, path);
    if (err == ZJMS_OK)
        err = home_map_file(home, path, flags, sizeof(delivery_log_t), &memory);
    *delivery_log_p = memory;
    return err;
}

zjms_err_t delivery_log_file_create(const home_t *home, const char *name, delivery_log_t **delivery_log_p)
{
    delivery_log_file_remove(home, name);
    zjms_err_t err = map(home, name, O_CREAT | O_EXCL, delivery_log_p);
    if (err != ZJMS_OK)
        delivery_log_file_remove(home, name);
    return err;
}

zjms_err_t delivery_log_file_map(const home_t *home, const char *name, delivery_log_t **delivery_log_p)
{
    return map(home, name, 0, delivery_log_p);
}

void delivery_log_file_unmap(delivery_log_t **delivery_log_p)
{
    if (*delivery_log_p)
        munmap(*delivery_log_p, sizeof(delivery_log_t));
    *delivery_log_p = NULL;
}

zjms_err_t delivery_log_file_extend(const home_t *home, const char *name, size_t size, bool may_grow,
                                    delivery_log_extension_t *extension)
{
    /* A page may be larger than a delivery_log_t, so the mapping starts with the file. */
    char path[DELIVERY_LOG_PATH_SIZE];
    void *memory = NULL;
    zjms_err_t err = size > 0 ? path_of(name, path) : ZJMS_OK;
    if (err == ZJMS_OK && size > 0)
        err = home_map_file(home, path, may_grow ? O_CREAT : 0, sizeof(delivery_log_t) + size, &memory);
    if (err != ZJMS_OK)
        return err;
    if (extension->memory)
        munmap(extension->memory - sizeof(delivery_log_t), sizeof(delivery_log_t) + extension->size);
    *extension = (delivery_log_extension_t){memory ? (char *)memory + sizeof(delivery_log_t) : NULL, size};
    return ZJMS_OK;
}

void delivery_log_file_remove(const home_t *home, const char *name)
{
    char path[DELIVERY_LOG_PATH_SIZE];
    if (path_of(name, path) == ZJMS_OK)
        home_remove_file(home, path, false);
}
