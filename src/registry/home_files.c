/*
 * Creates, reads and maps files in the home. A new file is made under a draft name that starts with a dot, gets its
 * permissions, and is only then renamed into place, so that no other user sees it half made.
 */
#include "registry/home.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/libc.h"
#include "base/overwrite.h"

#define DRAFT_PREFIX ".draft-"

enum { DRAFT_NAME_SIZE = 256, DRAFT_LIFETIME_S = 3600 };

typedef struct {
    char text[DRAFT_NAME_SIZE];
} draft_name_t;

static zjms_err_t failed(const home_t *self, int cause, const char *action, const char *name)
{
    zjms_err_t err = error_from_errno(cause, "cannot %s %s/%s", action, self->path, name);
    return cause == ENOENT ? ZJMS_ENOTFOUND : err;
}

/* The length of the name's folder with its slash, or 0. */
static int folder_size(const char *name)
{
    const char *slash = strrchr(name, '/');
    return slash ? (int)(slash - name) + 1 : 0;
}

static zjms_err_t name_draft(const char *name, draft_name_t *draft)
{
    uid128_t uid;
    zjms_err_t err = uid_random(&uid);
    if (err == ZJMS_OK)
        snprintf(draft->text, sizeof draft->text, "%.*s" DRAFT_PREFIX "%s", folder_size(name), name,
                 uid_text(uid).text);
    return err;
}

/*
 * The group is set on each file, since a folder may lack the setgid bit: systemd's RestrictSUIDSGID=, which
 * DynamicUser= implies, forbids a chmod that names that bit.
 */
static bool give_access(const home_t *self, const char *name, mode_t mode)
{
    if ((mode & S_IRWXG) && fchownat(self->fd, name, (uid_t)-1, self->group, 0) != 0 && errno != EINVAL)
        return false;
    return fchmodat(self->fd, name, mode, 0) == 0 ||
           (errno == EPERM && fchmodat(self->fd, name, mode & ~(mode_t)S_ISGID, 0) == 0);
}

static zjms_err_t sync_folder_of(const home_t *self, const char *name)
{
    char folder[DRAFT_NAME_SIZE];
    snprintf(folder, sizeof folder, "%.*s.", folder_size(name), name);
    int fd = openat(self->fd, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int cause = fd >= 0 && fsync(fd) == 0 ? 0 : errno;
    if (fd >= 0)
        close(fd);
    return cause == 0 ? ZJMS_OK : failed(self, cause, "sync the folder of", name);
}

static zjms_err_t make_folder_of(const home_t *self, const char *name) // NOLINT(misc-no-recursion): one level a slash
{
    char folder[DRAFT_NAME_SIZE];
    int size = folder_size(name);
    if (size == 0)
        return ZJMS_OK;
    snprintf(folder, sizeof folder, "%.*s", size - 1, name);
    return home_make_folder(self, folder);
}

zjms_err_t home_make_folder(const home_t *self, const char *name) // NOLINT(misc-no-recursion): one level a slash
{
    struct stat status;
    if (fstatat(self->fd, name, &status, 0) == 0)
        return S_ISDIR(status.st_mode) ? ZJMS_OK : failed(self, ENOTDIR, "use", name);
    draft_name_t draft;
    zjms_err_t err = make_folder_of(self, name);
    if (err == ZJMS_OK)
        err = name_draft(name, &draft);
    if (err != ZJMS_OK)
        return err;
    if (mkdirat(self->fd, draft.text, S_IRWXU) != 0)
        return failed(self, errno, "make", name);
    if (give_access(self, draft.text, self->folder_mode) &&
        (renameat2(self->fd, draft.text, self->fd, name, RENAME_NOREPLACE) == 0 ||
         (errno == EINVAL && renameat(self->fd, draft.text, self->fd, name) == 0)))
        return ZJMS_OK;
    int cause = errno;
    unlinkat(self->fd, draft.text, AT_REMOVEDIR);
    return cause == EEXIST || cause == ENOTEMPTY ? ZJMS_OK : failed(self, cause, "make", name);
}

zjms_err_t home_share(const home_t *self, const char *name)
{
    if (give_access(self, name, self->file_mode))
        return ZJMS_OK;
    int cause = errno;
    struct stat status;
    /* Only its owner may change a file, and that user will have done so. */
    if (fstatat(self->fd, name, &status, 0) == 0 && (status.st_mode & ALLPERMS) == self->file_mode)
        return ZJMS_OK;
    return failed(self, cause, "set the access of", name);
}

static zjms_err_t open_draft(const home_t *self, const char *name, int flags, draft_name_t *draft, int *fd_p)
{
    zjms_err_t err = make_folder_of(self, name);
    if (err == ZJMS_OK)
        err = name_draft(name, draft);
    if (err != ZJMS_OK)
        return err;
    int fd = openat(self->fd, draft->text, flags | O_CREAT | O_EXCL | O_CLOEXEC, self->file_mode);
    if (fd < 0)
        return failed(self, errno, "make", name);
    if (!give_access(self, draft->text, self->file_mode)) {
        err = failed(self, errno, "set the access of", name);
        close(fd);
        unlinkat(self->fd, draft->text, 0);
        return err;
    }
    *fd_p = fd;
    return ZJMS_OK;
}

static zjms_err_t create_empty(const home_t *self, const char *name, bool must_be_new)
{
    draft_name_t draft;
    int fd = -1;
    zjms_err_t err = open_draft(self, name, O_WRONLY, &draft, &fd);
    if (err != ZJMS_OK)
        return err;
    close(fd);
    if (renameat2(self->fd, draft.text, self->fd, name, RENAME_NOREPLACE) == 0)
        return ZJMS_OK;
    int cause = errno == EINVAL && linkat(self->fd, draft.text, self->fd, name, 0) == 0 ? 0 : errno;
    unlinkat(self->fd, draft.text, 0);
    return cause == 0 || (cause == EEXIST && !must_be_new) ? ZJMS_OK : failed(self, cause, "make", name);
}

zjms_err_t home_open_file(const home_t *self, const char *name, int flags, int *fd_p)
{
    int existing = (flags & ~(O_CREAT | O_EXCL)) | O_CLOEXEC;
    *fd_p = flags & O_EXCL ? -1 : openat(self->fd, name, existing);
    if (*fd_p < 0 && (flags & O_CREAT) && ((flags & O_EXCL) || errno == ENOENT)) {
        zjms_err_t err = create_empty(self, name, flags & O_EXCL);
        if (err != ZJMS_OK)
            return err;
        *fd_p = openat(self->fd, name, existing);
    }
    return *fd_p >= 0 ? ZJMS_OK : failed(self, errno, "open", name);
}

static bool write_all(int fd, slice_t content)
{
    while (content.size > 0) {
        ssize_t written = write(fd, content.data, content.size);
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0)
            content = (slice_t){content.data + written, content.size - (size_t)written};
    }
    return true;
}

zjms_err_t home_write_file(const home_t *self, const char *name, slice_t content, bool durable)
{
    draft_name_t draft;
    int fd = -1;
    zjms_err_t err = open_draft(self, name, O_WRONLY, &draft, &fd);
    if (err != ZJMS_OK)
        return err;
    if (!write_all(fd, content) || (durable && fsync(fd) != 0) || renameat(self->fd, draft.text, self->fd, name) != 0) {
        err = failed(self, errno, "write", name);
        unlinkat(self->fd, draft.text, 0);
    }
    close(fd);
    return err == ZJMS_OK && durable ? sync_folder_of(self, name) : err;
}

static zjms_err_t read_whole(const home_t *self, const char *name, int fd, size_t most, buffer_t *out)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return failed(self, errno, "read", name);
    size_t left = (size_t)status.st_size;
    if (left > most)
        return error_set(ZJMS_ETOOLARGE, "%s/%s has %zu bytes; the limit is %zu", self->path, name, left, most);
    if (!buffer_reserve(out, left))
        return error_no_memory();
    while (left > 0) {
        ssize_t size = read(fd, out->data + out->size, left);
        if (size == 0)
            break;
        if (size < 0 && errno != EINTR)
            return failed(self, errno, "read", name);
        if (size > 0) {
            out->size += (size_t)size;
            left -= (size_t)size;
        }
    }
    return ZJMS_OK;
}

zjms_err_t home_read_file(const home_t *self, const char *name, size_t most, buffer_t *out)
{
    int fd = -1;
    zjms_err_t err = home_open_file(self, name, O_RDONLY | O_NONBLOCK, &fd);
    if (err != ZJMS_OK)
        return err;
    err = read_whole(self, name, fd, most, out);
    close(fd);
    return err;
}

zjms_err_t home_remove_file(const home_t *self, const char *name, bool durable)
{
    if (unlinkat(self->fd, name, 0) != 0)
        return errno == ENOENT ? ZJMS_OK : failed(self, errno, "remove", name);
    return durable ? sync_folder_of(self, name) : ZJMS_OK;
}

static void remove_if_abandoned_draft(int folder_fd, const char *file)
{
    struct stat status;
    if (slice_starts_with(slice_of(file), DRAFT_PREFIX) && fstatat(folder_fd, file, &status, 0) == 0 &&
        clock_wall_ms() / 1000 - status.st_mtime > DRAFT_LIFETIME_S)
        unlinkat(folder_fd, file, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0);
}

zjms_err_t home_each_file(const home_t *self, const char *folder, zjms_err_t (*visit)(void *user, const char *file),
                          void *user)
{
    int fd = openat(self->fd, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? ZJMS_OK : failed(self, errno, "list", folder);
    DIR *listing = fdopendir(fd);
    if (!listing) {
        close(fd);
        return error_no_memory();
    }
    zjms_err_t err = ZJMS_OK;
    while (err == ZJMS_OK) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (!entry) {
            err = errno == 0 ? ZJMS_OK : failed(self, errno, "list", folder);
            break;
        }
        if (entry->d_name[0] == '.')
            remove_if_abandoned_draft(fd, entry->d_name);
        else
            err = visit(user, entry->d_name);
    }
    closedir(listing);
    return err;
}

static zjms_err_t ensure_size(const home_t *self, const char *name, int fd, bool may_grow, size_t size)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return failed(self, errno, "read", name);
    if ((size_t)status.st_size >= size)
        return ZJMS_OK;
    if (!may_grow)
        return error_set(ZJMS_ECORRUPT, "%s/%s is too short", self->path, name);
    overwrite_in_place(fd);
    int cause = EINTR;
    while (cause == EINTR)
        cause = posix_fallocate(fd, 0, (off_t)size);
    return cause == 0 ? ZJMS_OK : failed(self, cause, "allocate disk space for", name);
}

zjms_err_t home_map_file(const home_t *self, const char *name, int flags, size_t size, void **memory_p)
{
    *memory_p = NULL;
    int fd = -1;
    zjms_err_t err = home_open_file(self, name, O_RDWR | (flags & ~O_ACCMODE), &fd);
    if (err != ZJMS_OK)
        return err;
    err = ensure_size(self, name, fd, flags & O_CREAT, size);
    if (err == ZJMS_OK) {
        void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (memory == MAP_FAILED)
            err = failed(self, errno, "map", name);
        else
            *memory_p = memory;
    }
    close(fd);
    return err;
}
