/* The preloaded half of faults.h. It stands before the calls that the store and SQLite make. */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "support/faults_state.h"

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

enum { ELSEWHERE = -2, UNSYNCED_FILE = -1, SYNC_NS = 100000 };

static const char *const file_names[FAULTS_FILES] = FAULTS_FILE_NAMES;
static faults_state_t *state;

static int open_beside_state(const char *name, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", state ? state->folder : getenv(FAULTS_VARIABLE), name);
    return openat(AT_FDCWD, path, flags | O_CLOEXEC, 0600);
}

__attribute__((constructor)) static void map_state(void)
{
    if (!getenv(FAULTS_VARIABLE))
        return;
    int fd = open_beside_state(FAULTS_STATE_FILE, O_RDWR);
    state = mmap(NULL, sizeof *state, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (state == MAP_FAILED)
        abort();
    close(fd);
}

/* The part of a descriptor's path after the store's folder, or NULL if it is elsewhere. */
static const char *path_in_store(int fd, char path[PATH_MAX])
{
    if (!state)
        return NULL;
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t size = readlink(link, path, PATH_MAX - 1);
    path[size > 0 ? size : 0] = '\0';
    size_t prefix = strlen(state->store);
    return strncmp(path, state->store, prefix) == 0 ? path + prefix : NULL;
}

static bool count_down(atomic_int *counter, int *before)
{
    *before = *counter;
    while (*before > 0 && !atomic_compare_exchange_weak(counter, before, *before - 1))
        continue;
    return *before > 0;
}

/* Which file a call that writes or syncs is about. This is where faults_kill_at strikes. */
static int begin_call(int fd)
{
    char path[PATH_MAX];
    const char *name = path_in_store(fd, path);
    if (!name || *name != '/')
        return ELSEWHERE;
    /* A new database is written and synced under this name. */
    if (strcmp(name, "/incoming.db") == 0)
        name = "/store.db";
    for (int file = 0, left; file < FAULTS_FILES; file++)
        if (strcmp(name + 1, file_names[file]) == 0) {
            if (count_down(&state->calls_until_kill, &left) && left == 1)
                raise(SIGKILL);
            return file;
        }
    return UNSYNCED_FILE;
}

static uint64_t size_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

/* Note a change to the bytes [from, to), unless the disk has no room for it. */
static bool admit(int fd, uint64_t from, uint64_t to)
{
    int file = begin_call(fd);
    if (file == ELSEWHERE)
        return true;
    uint64_t disk_size = state->disk_size, size = size_of(fd);
    if (disk_size && to > size && faults_disk_used(state) + to - size > disk_size) {
        errno = ENOSPC;
        return false;
    }
    if (file == UNSYNCED_FILE)
        return true;
    faults_file_t *pages = &state->files[file];
    uint64_t end = (to + FAULTS_PAGE_SIZE - 1) / FAULTS_PAGE_SIZE;
    if (end > FAULTS_MOST_PAGES)
        abort();
    if (end > pages->dirty_end)
        pages->dirty_end = end;
    for (uint64_t page = from / FAULTS_PAGE_SIZE; page < end; page++)
        pages->dirty[page / 64] |= (uint64_t)1 << page % 64;
    return true;
}

static void copy_page(int fd, int image, uint64_t page)
{
    char bytes[FAULTS_PAGE_SIZE];
    off64_t offset = (off64_t)page * FAULTS_PAGE_SIZE;
    ssize_t size = pread64(fd, bytes, sizeof bytes, offset);
    if (size < 0 || (size > 0 && REAL(pwrite64)(image, bytes, (size_t)size, offset) != size))
        abort();
}

/* Clean the dirty pages, copying them to the image if there is one. */
static void clean_pages(faults_file_t *pages, int fd, int image)
{
    for (uint64_t word = 0; word * 64 < pages->dirty_end; word++) {
        for (uint64_t bits = pages->dirty[word]; bits && image >= 0; bits &= bits - 1)
            copy_page(fd, image, word * 64 + (uint64_t)__builtin_ctzll(bits));
        pages->dirty[word] = 0;
    }
    pages->dirty_end = 0;
}

static void wait_while_held(void)
{
    if (!state || !state->hold_syncs)
        return;
    state->held_syncs++;
    while (state->hold_syncs)
        nanosleep(&(struct timespec){.tv_nsec = 10L * SYNC_NS}, NULL);
}

static int sync_file(int fd, int (*real)(int))
{
    wait_while_held();
    int file = begin_call(fd), before;
    if (file == ELSEWHERE)
        return real(fd);
    if (file == UNSYNCED_FILE || state->ignore_syncs)
        return 0;
    if (!count_down(&state->syncs_to_pass, &before) && count_down(&state->syncs_to_fail, &before)) {
        clean_pages(&state->files[file], fd, -1);
        if (state->failed_sync_kills)
            raise(SIGKILL);
        errno = EIO;
        return -1;
    }
    /* The image is the disk, so a real sync would prove nothing. Its duration matters, as a time for faults to strike.
     */
    nanosleep(&(struct timespec){.tv_nsec = SYNC_NS}, NULL);
    int image = open_beside_state(file_names[file], O_WRONLY | O_CREAT);
    clean_pages(&state->files[file], fd, image);
    if (REAL(ftruncate64)(image, (off64_t)size_of(fd)) != 0)
        abort();
    close(image);
    return 0;
}

static uint64_t free_blocks(int fd, uint64_t block_size, uint64_t really_free)
{
    char path[PATH_MAX];
    uint64_t disk_size = state ? state->disk_size : 0;
    if (!disk_size || !path_in_store(fd, path))
        return really_free;
    uint64_t used = faults_disk_used(state);
    return disk_size > used ? (disk_size - used) / block_size : 0;
}

static int open_path(const char *path, int flags, va_list arguments)
{
    if (state && strcmp(path, "/proc/sys/kernel/random/boot_id") == 0)
        return open_beside_state(FAULTS_BOOT_ID_FILE, O_RDONLY);
    mode_t mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
    return openat(AT_FDCWD, path, flags, mode);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved
int fsync(int fd)
{
    return sync_file(fd, REAL(fsync));
}

int fdatasync(int fd)
{
    return sync_file(fd, REAL(fdatasync));
}

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset)
{
    return admit(fd, (uint64_t)offset, (uint64_t)offset + size) ? REAL(pwrite64)(fd, data, size, offset) : -1;
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    return pwrite64(fd, data, size, offset);
}

ssize_t pwritev64(int fd, const struct iovec *parts, int count, off64_t offset)
{
    uint64_t end = (uint64_t)offset;
    for (int i = 0; i < count; i++)
        end += parts[i].iov_len;
    return admit(fd, (uint64_t)offset, end) ? REAL(pwritev64)(fd, parts, count, offset) : -1;
}

ssize_t pwritev(int fd, const struct iovec *parts, int count, off_t offset)
{
    return pwritev64(fd, parts, count, offset);
}

int ftruncate64(int fd, off64_t size)
{
    uint64_t old_size = size_of(fd), new_size = (uint64_t)size;
    bool admitted = new_size < old_size ? admit(fd, new_size, old_size) : admit(fd, old_size, new_size);
    return admitted ? REAL(ftruncate64)(fd, size) : -1;
}

int ftruncate(int fd, off_t size)
{
    return ftruncate64(fd, size);
}

int posix_fallocate64(int fd, off64_t offset, off64_t size)
{
    return admit(fd, size_of(fd), (uint64_t)(offset + size)) ? REAL(posix_fallocate64)(fd, offset, size) : ENOSPC;
}

int posix_fallocate(int fd, off_t offset, off_t size)
{
    return posix_fallocate64(fd, offset, size);
}

int fstatvfs64(int fd, struct statvfs64 *status)
{
    int result = REAL(fstatvfs64)(fd, status);
    if (result == 0)
        status->f_bavail = free_blocks(fd, status->f_frsize, status->f_bavail);
    return result;
}

int fstatvfs(int fd, struct statvfs *status)
{
    int result = REAL(fstatvfs)(fd, status);
    if (result == 0)
        status->f_bavail = (fsblkcnt_t)free_blocks(fd, status->f_frsize, status->f_bavail);
    return result;
}

/* A sanitizer calls the rest while it starts, when dlsym is not safe. */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (result == 0 && state && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) {
        int64_t ns = (int64_t)now->tv_sec * 1000000000 + now->tv_nsec + state->wall_shift_ms * 1000000;
        *now = (struct timespec){(time_t)(ns / 1000000000), (long)(ns % 1000000000)};
    }
    return result;
}

int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    int fd = open_path(path, flags, arguments);
    va_end(arguments);
    return fd;
}

int open64(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    int fd = open_path(path, flags | O_LARGEFILE, arguments);
    va_end(arguments);
    return fd;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
