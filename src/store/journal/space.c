#include "store/journal/space.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/numbers.h"
#include "store/journal/journal.h"

#define MAX_ROTATION_SIZE (8 * MIB)
#define BASE_RESERVE MIB
#define RESERVE_STEP (256 * KIB)
/* This much of the disk stays free, so that filling it with messages does not use up the reserve too. */
#define DISK_MARGIN MIB
#define MIN_FREE_SPACE (4 * KIB)

/* On its way in, a message is in the journal, the reserve, the WAL and the database at once. */
enum { COPIES_IN_TRANSIT = 4 };

static uint64_t free_on_disk(const space_t *self)
{
    struct statvfs status;
    /* Some file systems do not count their blocks. */
    if (fstatvfs(self->folder->fd, &status) != 0 || status.f_blocks == 0)
        return UINT64_MAX;
    return (uint64_t)status.f_bavail * status.f_frsize;
}

static uint64_t reserve_for(const space_t *self, uint64_t journal_size)
{
    uint64_t base = self->max_disk ? MIN(BASE_RESERVE, self->max_disk / 8) : BASE_RESERVE;
    return base + (journal_size + journal_size / 2) / RESERVE_STEP * RESERVE_STEP;
}

void space_init(space_t *self, const folder_t *folder, uint64_t max_disk)
{
    *self = (space_t){.folder = folder, .reserve_fd = -1};
    self->reserved = folder_size_of(folder, FILE_RESERVE);
    space_set_limit(self, max_disk);
}

void space_set_limit(space_t *self, uint64_t max_disk)
{
    self->max_disk = max_disk;
    uint64_t budget = free_on_disk(self);
    if (max_disk)
        budget = MIN(budget, max_disk);
    self->rotation_size = MAX(MIN(budget / 32, MAX_ROTATION_SIZE), JOURNAL_LEAST_SIZE);
}

void space_close(space_t *self)
{
    if (self->folder && self->reserve_fd >= 0)
        close(self->reserve_fd);
    self->folder = NULL;
}

static bool open_reserve(space_t *self)
{
    return self->reserve_fd >= 0 || folder_open_file(self->folder, FILE_RESERVE, &self->reserve_fd) == ZJMS_OK;
}

void space_reserve(space_t *self, uint64_t journal_size)
{
    uint64_t wanted = reserve_for(self, journal_size);
    if (folder_size_of(self->folder, FILE_RESERVE) < self->reserved)
        space_release(self);
    if (wanted == self->reserved && !self->exhausted)
        return;
    if (self->exhausted && free_on_disk(self) < wanted + DISK_MARGIN)
        return;
    if (open_reserve(self) && (wanted < self->reserved ? ftruncate(self->reserve_fd, (off_t)wanted)
                                                       : posix_fallocate(self->reserve_fd, 0, (off_t)wanted)) == 0) {
        self->reserved = wanted;
        self->exhausted = false;
    } else {
        space_release(self);
    }
}

bool space_empty_reserve(const folder_t *folder)
{
    if (folder_size_of(folder, FILE_RESERVE) == 0)
        return false;
    int fd = openat(folder->fd, FILE_RESERVE, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool freed = ftruncate(fd, 0) == 0;
    /* Freed blocks cannot be used again until the file system has recorded that they are free. */
    fsync(fd);
    close(fd);
    return freed;
}

bool space_release(space_t *self)
{
    self->reserved = 0;
    self->exhausted = true;
    return space_empty_reserve(self->folder);
}

bool space_would_recover(const space_t *self, uint64_t held)
{
    uint64_t journal_size = (uint64_t)JOURNAL_FILES * JOURNAL_LEAST_SIZE;
    return free_on_disk(self) >= less_or_zero(journal_size + reserve_for(self, journal_size) + DISK_MARGIN, held);
}

zjms_err_t space_available(space_t *self, uint64_t stored, uint64_t waiting, uint64_t *bytes)
{
    *bytes = 0;
    uint64_t free_bytes = free_on_disk(self);
    bool may_be_gone = !self->exhausted && free_bytes < self->reserved + DISK_MARGIN;
    if (may_be_gone && (free_bytes < RESERVE_STEP || folder_size_of(self->folder, FILE_RESERVE) < self->reserved))
        space_release(self);
    uint64_t available = less_or_zero(free_bytes, DISK_MARGIN + 2 * waiting) / COPIES_IN_TRANSIT;
    if (self->exhausted || available < MIN_FREE_SPACE) {
        error_record(0, "the disk that holds %s is full; consume messages or free some space", self->folder->path);
        return ZJMS_EFULL;
    }
    if (self->max_disk) {
        uint64_t journal_size = JOURNAL_FILES * self->rotation_size;
        uint64_t working = journal_size + reserve_for(self, journal_size) + self->rotation_size;
        uint64_t allowed = less_or_zero(self->max_disk, MIN(working, self->max_disk / 2) + stored + waiting);
        if (allowed < MIN_FREE_SPACE)
            return error_set(ZJMS_EFULL,
                             "the store has reached max_disk (%" PRIu64 " bytes); consume messages or raise the limit",
                             self->max_disk);
        available = MIN(available, allowed);
    }
    *bytes = available;
    return ZJMS_OK;
}
