#include "registry/home.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

#define GENERATIONS_FILE "generations"
#define GENERATIONS_SIZE (HOME_GENERATIONS * sizeof(uint64_t))

/* Make each missing folder of `path`, which is left as it was. */
static zjms_err_t make_path(char *path)
{
    for (char *end = path + 1;; end++) {
        if (*end != '/' && *end != '\0')
            continue;
        char separator = *end;
        *end = '\0';
        struct stat status;
        int cause = stat(path, &status) == 0 || mkdir(path, S_IRWXU) == 0 || errno == EEXIST ? 0 : errno;
        *end = separator;
        if (cause != 0)
            return error_from_errno(cause, "cannot make the home %s (ZJMS_HOME chooses another)", path);
        if (separator == '\0')
            return ZJMS_OK;
    }
}

static zjms_err_t open_folder(home_t *self, const char *path)
{
    if (!path || path[0] == '\0')
        return error_set(ZJMS_ECONFIG, "the home's path is empty; set ZJMS_HOME");
    self->path = realpath(path, NULL);
    if (!self->path && errno == ENOENT) {
        char *copy = strdup(path);
        zjms_err_t err = copy ? make_path(copy) : error_no_memory();
        free(copy);
        if (err != ZJMS_OK)
            return err;
        self->path = realpath(path, NULL);
    }
    if (self->path)
        self->fd = open(self->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (self->fd < 0 || fstat(self->fd, &status) != 0)
        return error_from_errno(errno, "cannot open the home %s (ZJMS_HOME chooses another)", path);
    mode_t group = status.st_mode & S_ISGID ? status.st_mode & (S_ISGID | S_IRWXG) : 0;
    self->group = status.st_gid;
    self->folder_mode = S_IRWXU | group;
    self->file_mode = self->folder_mode & (S_IRUSR | S_IWUSR | S_IRGRP | S_IWGRP);
    return ZJMS_OK;
}

/* Returns 0 for a missing file. */
static ino_t inode_of(const home_t *self, const char *name)
{
    struct stat status;
    return fstatat(self->fd, name, &status, 0) == 0 ? status.st_ino : 0;
}

zjms_err_t home_open(const char *path, home_t **self_p)
{
    *self_p = NULL;
    home_t *self = malloc(sizeof *self);
    if (!self)
        return error_no_memory();
    *self = (home_t){.fd = -1, .probe_fd = -1};
    void *generations = NULL;
    zjms_err_t err = open_folder(self, path);
    if (err == ZJMS_OK)
        err = home_open_file(self, HOME_LOCKS, O_RDWR | O_CREAT, &self->probe_fd);
    if (err == ZJMS_OK)
        err = home_map_file(self, GENERATIONS_FILE, O_CREAT, GENERATIONS_SIZE, &generations);
    self->generations = generations;
    self->generations_inode = inode_of(self, GENERATIONS_FILE);
    if (err != ZJMS_OK) {
        home_destroy(&self);
        return err;
    }
    *self_p = self;
    return ZJMS_OK;
}

void home_destroy(home_t **self_p)
{
    home_t *self = *self_p;
    if (!self)
        return;
    if (self->generations)
        munmap((void *)self->generations, GENERATIONS_SIZE);
    if (self->probe_fd >= 0)
        close(self->probe_fd);
    if (self->fd >= 0)
        close(self->fd);
    free(self->path);
    free(self);
    *self_p = NULL;
}

char *home_path(const home_t *self, const char *name)
{
    char *path = NULL;
    return asprintf(&path, "%s/%s", self->path, name) < 0 ? NULL : path;
}

void home_endpoint(const home_t *self, const char *name, char endpoint[HOME_ENDPOINT_SIZE])
{
    /* A socket's address holds 107 bytes, but may go through a descriptor. */
    int size = snprintf(endpoint, HOME_ENDPOINT_SIZE, "ipc://%s/%s", self->path, name);
    if ((size_t)size - strlen("ipc://") >= sizeof((struct sockaddr_un){0}.sun_path))
        snprintf(endpoint, HOME_ENDPOINT_SIZE, "ipc:///proc/self/fd/%d/%s", self->fd, name);
}

zjms_err_t home_check_shared_files(const home_t *self)
{
    struct stat locks;
    bool has_locks = fstat(self->probe_fd, &locks) != 0 || locks.st_ino == inode_of(self, HOME_LOCKS);
    if (has_locks && self->generations_inode == inode_of(self, GENERATIONS_FILE))
        return ZJMS_OK;
    return error_set(ZJMS_EIO,
                     "%s/%s was removed or replaced while it was in use; restart the dispatcher and its programs",
                     self->path, has_locks ? GENERATIONS_FILE : HOME_LOCKS);
}

static zjms_err_t prepare_generations(const home_t *self)
{
    /* This fails where the write would raise SIGBUS. Before Linux 5.14 it does nothing. */
    if (madvise((void *)self->generations, GENERATIONS_SIZE, MADV_POPULATE_WRITE) != 0 && errno == EFAULT)
        return error_from_errno(ENOSPC, "cannot write %s/" GENERATIONS_FILE, self->path);
    return ZJMS_OK;
}

zjms_err_t home_set_generation(const home_t *self, size_t index, uint64_t value)
{
    zjms_err_t err = prepare_generations(self);
    if (err == ZJMS_OK)
        atomic_store(&self->generations[index], value);
    return err;
}

zjms_err_t home_raise_generation(const home_t *self, size_t index)
{
    zjms_err_t err = prepare_generations(self);
    if (err == ZJMS_OK)
        atomic_fetch_add(&self->generations[index], 1);
    return err;
}

static uid128_t read_host(int folder_fd, const char *path)
{
    uid128_t host = {0};
    char text[UID_TEXT_SIZE];
    int fd = openat(folder_fd, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return host;
    bool known = read(fd, text, sizeof text) == sizeof text && uid_parse((slice_t){text, sizeof text}, &host);
    close(fd);
    return known ? host : (uid128_t){0};
}

uid128_t home_host(const home_t *self)
{
    return read_host(self->fd, HOME_HOST_ID);
}

uid128_t home_host_at(const char *path)
{
    char file[PATH_MAX];
    snprintf(file, sizeof file, "%s/" HOME_HOST_ID, path);
    return read_host(AT_FDCWD, file);
}

zjms_err_t home_set_host(const home_t *self, uid128_t host)
{
    if (uid_equals(home_host(self), host))
        return ZJMS_OK;
    uid_text_t line = uid_text(host);
    line.text[UID_TEXT_SIZE] = '\n';
    /* It needs no sync: a file that is lost or torn reads as none until the dispatcher next starts. */
    return home_write_file(self, HOME_HOST_ID, (slice_t){line.text, sizeof line.text}, false);
}
