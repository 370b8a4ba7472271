#include "store/util/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/libc.h"
#include "base/numbers.h"

enum { COPY_STEP = 64 * 1024 };

static zjms_err_t make_folder(const char *path)
{
    path_t copy;
    snprintf(copy.text, sizeof copy.text, "%s", path);
    int parent = open(dirname(copy.text), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0)
        return error_from_errno(errno, "cannot open the folder above %s", path);
    struct stat status;
    bool made = fstat(parent, &status) == 0 && mkdir(path, 0700) == 0 && chmod(path, status.st_mode & 02770) == 0;
    zjms_err_t err = ZJMS_OK;
    if ((!made && errno != EEXIST) || fsync(parent) != 0)
        err = error_from_errno(errno, "cannot make the store's folder %s", path);
    close(parent);
    return err;
}

zjms_err_t folder_open(folder_t *self, const char *path, bool make)
{
    self->fd = -1;
    if (snprintf(self->path, sizeof self->path, "%s", path) >= (int)sizeof self->path)
        return error_set(ZJMS_ETOOLARGE, "the store's path is longer than %d bytes", FOLDER_PATH_SIZE - 1);
    if (make && access(path, F_OK) != 0) {
        zjms_err_t err = make_folder(path);
        if (err != ZJMS_OK)
            return err;
    }
    self->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (self->fd < 0 && errno == ENOENT)
        return error_set(ZJMS_ENOTFOUND, "there is no store in %s; a dispatcher makes one when it first starts", path);
    struct stat status;
    if (self->fd < 0 || fstat(self->fd, &status) != 0)
        return error_from_errno(errno, "cannot open the store's folder %s", path);
    self->mode = status.st_mode & 02770;
    return ZJMS_OK;
}

void folder_close(folder_t *self)
{
    if (self->fd >= 0)
        close(self->fd);
    self->fd = -1;
}

zjms_err_t folder_lock(folder_t *self)
{
    if (flock(self->fd, LOCK_EX | LOCK_NB) == 0)
        return ZJMS_OK;
    if (errno == EWOULDBLOCK)
        return error_set(ZJMS_EBUSY, "the store in %s is in use; stop its dispatcher first", self->path);
    return error_from_errno(errno, "cannot lock the store in %s", self->path);
}

zjms_err_t folder_sync(const folder_t *self)
{
    return fsync(self->fd) == 0 ? ZJMS_OK : error_from_errno(errno, "cannot sync %s", self->path);
}

/* Returns -1 at the top of the file system, and where the parent may not be read. We made no such folder. */
static int open_parent(int fd)
{
    struct stat own, above;
    int parent = openat(fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0 || (fstat(fd, &own) == 0 && fstat(parent, &above) == 0 && above.st_dev == own.st_dev &&
                       above.st_ino != own.st_ino))
        return parent;
    close(parent);
    return -1;
}

zjms_err_t folder_sync_ancestors(const folder_t *self)
{
    zjms_err_t err = ZJMS_OK;
    for (int fd = open_parent(self->fd), parent; fd >= 0; fd = parent) {
        if (fsync(fd) != 0 && errno != EINVAL && errno != EROFS)
            err = error_from_errno(errno, "cannot sync the folders above %s", self->path);
        parent = open_parent(fd);
        close(fd);
    }
    return err;
}

path_t folder_path(const folder_t *self, const char *name)
{
    path_t path;
    snprintf(path.text, sizeof path.text, "%s/%.100s", self->path, name);
    return path;
}

bool folder_has(const folder_t *self, const char *name)
{
    return faccessat(self->fd, name, F_OK, 0) == 0;
}

uint64_t folder_size_of(const folder_t *self, const char *name)
{
    struct stat status;
    return fstatat(self->fd, name, &status, 0) == 0 ? (uint64_t)status.st_size : 0;
}

zjms_err_t folder_open_file(const folder_t *self, const char *name, int *fd_p)
{
    mode_t mode = self->mode & 0660;
    bool existed = folder_has(self, name);
    *fd_p = openat(self->fd, name, O_RDWR | O_CREAT | O_CLOEXEC, mode);
    if (*fd_p < 0)
        return error_from_errno(errno, "cannot open %s", folder_path(self, name).text);
    if (!existed)
        fchmod(*fd_p, mode); /* a file system without modes may refuse */
    return ZJMS_OK;
}

void remove_database(const char *path)
{
    static const char *const suffixes[] = {SUFFIX_WAL, SUFFIX_SHM, ""};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char name[PATH_MAX + sizeof SUFFIX_WAL];
        snprintf(name, sizeof name, "%s%s", path, suffixes[i]);
        unlink(name);
    }
}

zjms_err_t folder_reset_database(const folder_t *self, const char *name)
{
    remove_database(folder_path(self, name).text);
    int fd;
    zjms_err_t err = folder_open_file(self, name, &fd);
    if (err == ZJMS_OK)
        close(fd);
    return err;
}

zjms_err_t sync_path(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    zjms_err_t err = fd >= 0 && fsync(fd) == 0 ? ZJMS_OK : error_from_errno(errno, "cannot sync %s", path);
    if (fd >= 0)
        close(fd);
    return err;
}

int file_read(int fd, uint64_t offset, size_t size, buffer_t *out)
{
    if (!buffer_reserve(out, size))
        return ENOMEM;
    while (size > 0) {
        ssize_t done = TEMP_FAILURE_RETRY(pread(fd, out->data + out->size, size, (off_t)offset));
        if (done <= 0)
            return done < 0 ? errno : 0;
        out->size += (size_t)done;
        offset += (size_t)done;
        size -= (size_t)done;
    }
    return 0;
}

int file_write(int fd, uint64_t offset, slice_t bytes)
{
    for (size_t at = 0; at < bytes.size;) {
        ssize_t done = TEMP_FAILURE_RETRY(pwrite(fd, bytes.data + at, bytes.size - at, (off_t)(offset + at)));
        if (done <= 0)
            return done < 0 ? errno : ENOSPC;
        at += (size_t)done;
    }
    return 0;
}

int file_copy(int from_fd, int to_fd)
{
    buffer_t chunk = {0};
    uint64_t offset = 0;
    int cause;
    do {
        buffer_clear(&chunk);
        cause = file_read(from_fd, offset, COPY_STEP, &chunk);
        if (cause == 0)
            cause = file_write(to_fd, offset, buffer_slice(&chunk));
        offset += chunk.size;
    } while (cause == 0 && chunk.size > 0);
    buffer_free(&chunk);
    return cause == 0 && fdatasync(to_fd) != 0 ? errno : cause;
}
