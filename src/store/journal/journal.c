/*
 * An entry is a little-endian header followed by its changes:
 *
 *   magic 4 | header checksum 4 | sequence 8 | size 8 | checksum of the changes 8 | clock anchor 48
 *
 * The header's checksum covers the fields after it and is seeded with the entry's offset, so bytes inside a message
 * cannot be mistaken for an entry.
 *
 * Recovery searches for the magic instead of following sizes. That tells a torn last write, which has nothing newer
 * after it, from damage in the middle. After an entry is synced, an empty header is written behind it without a sync,
 * so that damage to the last entry is not mistaken for a torn write either.
 */
#include "store/journal/journal.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/overwrite.h"
#include "store/util/checksum.h"

#define MAGIC "\xc1zJ1"

enum { MAGIC_SIZE = 4, ZEROS_SIZE = 4096 };

typedef struct {
    char magic[MAGIC_SIZE];
    uint32_t checksum;
    uint64_t sequence;
    uint64_t size;
    uint64_t changes_checksum;
    char clock_anchor[CLOCK_ANCHOR_SIZE];
} header_t;

_Static_assert(sizeof(header_t) == 80, "the header has no padding");

const char *const journal_names[JOURNAL_FILES] = {"journal-0", "journal-1"};

static zjms_err_t fail(const journal_t *self, int cause, const char *verb, int file)
{
    zjms_err_t err = error_from_errno(cause, "cannot %s %s", verb, folder_path(self->folder, journal_names[file]).text);
    return cause == EFBIG ? ZJMS_EFULL : err;
}

static uint32_t header_checksum(const header_t *header, uint64_t offset)
{
    size_t skipped = offsetof(header_t, sequence);
    return checksum_bytes((uint32_t)offset, (slice_t){(const char *)header + skipped, sizeof *header - skipped});
}

static header_t make_header(uint64_t sequence, uint64_t offset, slice_t changes, const clock_anchor_t *clock_anchor)
{
    header_t header = {.sequence = htole64(sequence),
                       .size = htole64(changes.size),
                       .changes_checksum = htole64(checksum_bytes(0, changes))};
    memcpy(header.magic, MAGIC, MAGIC_SIZE);
    clock_anchor_encode(clock_anchor, header.clock_anchor);
    header.checksum = htole32(header_checksum(&header, offset));
    return header;
}

static uint64_t size_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

/* Preallocating only speeds up later syncs, so a full disk is not a failure here. */
static uint64_t fill_with_zeros(int fd, uint64_t from, uint64_t to)
{
    static const char zeros[ZEROS_SIZE];
    while (from < to) {
        size_t size = ZEROS_SIZE - from % ZEROS_SIZE;
        if (file_write(fd, from, (slice_t){zeros, size}) != 0)
            break;
        from += size;
    }
    return from;
}

void journal_prepare(journal_t *self, const folder_t *folder)
{
    *self = (journal_t){.folder = folder, .files = {{.fd = -1}, {.fd = -1}}};
}

int journal_files_in(const folder_t *folder)
{
    return folder_has(folder, journal_names[0]) + folder_has(folder, journal_names[1]);
}

zjms_err_t journal_open(journal_t *self)
{
    for (int i = 0; i < JOURNAL_FILES; i++) {
        journal_file_t *file = &self->files[i];
        zjms_err_t err = folder_open_file(self->folder, journal_names[i], &file->fd);
        if (err != ZJMS_OK)
            return err;
        file->size = size_of(file->fd);
        if (file->size == 0)
            overwrite_in_place(file->fd);
    }
    return ZJMS_OK;
}

zjms_err_t journal_open_pinned(journal_t *self)
{
    for (int i = 0; i < JOURNAL_FILES; i++) {
        int fd = self->files[i].fd = openat(self->folder->fd, journal_names[i], O_RDONLY | O_CLOEXEC);
        if (fd < 0 ? errno != ENOENT : fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}) != 0)
            return fail(self, errno, "open", i);
    }
    return ZJMS_OK;
}

static bool is_pinned(const journal_file_t *file)
{
    struct flock lock = {.l_type = F_WRLCK};
    return fcntl(file->fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void journal_close(journal_t *self)
{
    for (int i = 0; i < JOURNAL_FILES; i++) {
        if (self->files[i].fd >= 0)
            close(self->files[i].fd);
        self->files[i].fd = -1;
    }
}

/* The highest sequence numbers in any header, and in one that announces changes. */
typedef struct {
    uint64_t named;
    uint64_t begun;
} highest_t;

/* Lists the intact entries after `sequence`. */
static void find_entries(slice_t bytes, uint8_t file, uint64_t sequence, buffer_t *list, highest_t *highest)
{
    const char *end = bytes.data + bytes.size;
    for (const char *at = bytes.data; (at = memmem(at, (size_t)(end - at), MAGIC, MAGIC_SIZE));) {
        header_t header;
        if ((size_t)(end - at) < sizeof header)
            break;
        memcpy(&header, at, sizeof header);
        uint64_t offset = (uint64_t)(at - bytes.data);
        journal_entry_t entry = {.sequence = le64toh(header.sequence),
                                 .clock_anchor = clock_anchor_decode(header.clock_anchor),
                                 .location = {offset + sizeof header, file},
                                 .changes = {at + sizeof header, le64toh(header.size)}};
        at += MAGIC_SIZE;
        if (entry.sequence <= sequence || le32toh(header.checksum) != header_checksum(&header, offset))
            continue;
        highest->named = MAX(highest->named, entry.sequence);
        if (entry.changes.size == 0)
            continue;
        highest->begun = MAX(highest->begun, entry.sequence);
        if (entry.changes.size > (size_t)(end - entry.changes.data) ||
            checksum_bytes(0, entry.changes) != le64toh(header.changes_checksum))
            continue;
        buffer_append(list, &entry, sizeof entry);
        at = entry.changes.data + entry.changes.size;
    }
}

static int by_sequence(const void *a, const void *b)
{
    uint64_t first = ((const journal_entry_t *)a)->sequence, second = ((const journal_entry_t *)b)->sequence;
    return (first > second) - (first < second);
}

static zjms_err_t load_up_to(const journal_t *self, uint64_t sequence, uint64_t confirmed_sequence, uint64_t *limit,
                             journal_contents_t *contents)
{
    highest_t highest = {0};
    for (int i = 0; i < JOURNAL_FILES; i++) {
        int fd = self->files[i].fd;
        int cause = fd < 0 ? 0 : file_read(fd, 0, size_of(fd), &contents->files[i]);
        if (cause != 0)
            return fail(self, cause, "read", i);
        find_entries(buffer_slice(&contents->files[i]), (uint8_t)i, sequence, &contents->list, &highest);
    }
    if (contents->list.failed)
        return error_no_memory();
    journal_entry_t *entries = (journal_entry_t *)(void *)contents->list.data;
    size_t count = contents->list.size / sizeof *entries;
    if (count > 0)
        qsort(entries, count, sizeof *entries, by_sequence);
    *limit = MIN(*limit, highest.named);
    /* An entry whose sync failed may have been written again in the other file. */
    uint64_t last = sequence;
    for (size_t i = 0; i < count && entries[i].sequence <= *limit; i++)
        if (entries[i].sequence > last) {
            last = entries[i].sequence;
            entries[contents->count++] = entries[i];
        }
    contents->entries = entries;
    contents->torn = highest.begun > last;
    uint64_t confirmed = MAX(MAX(last, confirmed_sequence), less_or_zero(*limit, 1));
    contents->missing = confirmed - sequence - contents->count;
    return ZJMS_OK;
}

zjms_err_t journal_load(const journal_t *self, uint64_t sequence, uint64_t confirmed_sequence,
                        journal_contents_t *contents)
{
    *contents = (journal_contents_t){0};
    uint64_t limit = UINT64_MAX;
    zjms_err_t err = load_up_to(self, sequence, confirmed_sequence, &limit, contents);
    if (err != ZJMS_OK || contents->missing == 0)
        return err;
    /*
     * A running dispatcher may have written while we read. Entries before the highest one seen are complete now, so
     * retry.
     */
    journal_contents_free(contents);
    return load_up_to(self, sequence, confirmed_sequence, &limit, contents);
}

void journal_contents_free(journal_contents_t *contents)
{
    for (int i = 0; i < JOURNAL_FILES; i++)
        buffer_free(&contents->files[i]);
    buffer_free(&contents->list);
    *contents = (journal_contents_t){0};
}

static zjms_err_t sync_names(journal_t *self)
{
    if (self->names_are_synced)
        return ZJMS_OK;
    zjms_err_t err = folder_sync(self->folder);
    /* A second entry is written only once this has succeeded. */
    if (err == ZJMS_OK && self->sequence <= 1)
        err = folder_sync_ancestors(self->folder);
    self->names_are_synced = err == ZJMS_OK;
    return err;
}

zjms_err_t journal_resume(journal_t *self, uint64_t sequence, const journal_contents_t *contents)
{
    self->sequence = sequence;
    for (size_t i = 0; i < contents->count; i++) {
        const journal_entry_t *entry = &contents->entries[i];
        self->sequence = self->files[entry->location.file].last_sequence = entry->sequence;
        self->next = (journal_location_t){entry->location.offset + entry->changes.size, entry->location.file};
    }
    if (contents->count > 0) {
        /*
         * After a failed sync the kernel treats the pages as clean, so the last entry must be written again to reach
         * the disk.
         */
        const journal_entry_t *last = &contents->entries[contents->count - 1];
        slice_t whole = {last->changes.data - sizeof(header_t), last->changes.size + sizeof(header_t)};
        int fd = self->files[last->location.file].fd;
        int cause = file_write(fd, last->location.offset - sizeof(header_t), whole);
        if (cause != 0 || fdatasync(fd) != 0)
            return fail(self, cause ? cause : errno, "sync", last->location.file);
    }
    for (int i = 0; i < JOURNAL_FILES; i++)
        self->files[i].size = fill_with_zeros(self->files[i].fd, self->files[i].size, JOURNAL_LEAST_SIZE);
    return contents->count > 0 ? sync_names(self) : ZJMS_OK;
}

static int write_entry(int fd, uint64_t offset, header_t *header, slice_t changes)
{
    struct iovec parts[] = {{header, sizeof *header}, {(void *)changes.data, changes.size}};
    if (pwritev(fd, parts, COUNT_OF(parts), (off_t)offset) == (ssize_t)(sizeof *header + changes.size))
        return 0;
    /* Writing each part separately completes a short write, or reports its cause. */
    int cause = file_write(fd, offset, (slice_t){(const char *)header, sizeof *header});
    return cause != 0 ? cause : file_write(fd, offset + sizeof *header, changes);
}

zjms_err_t journal_write(journal_t *self, slice_t changes, const clock_anchor_t *clock_anchor)
{
    journal_file_t *file = &self->files[self->next.file];
    header_t header = make_header(self->sequence + 1, self->next.offset, changes, clock_anchor);
    int cause = write_entry(file->fd, self->next.offset, &header, changes);
    if (cause != 0)
        return fail(self, cause, "write", self->next.file);

    /* A sync that grows the file takes twice as long, so grow it ahead for small entries. Large ones hardly notice. */
    uint64_t end = self->next.offset + sizeof header + changes.size;
    uint64_t size = file->size;
    if (end > size)
        size = fill_with_zeros(file->fd, end, changes.size < JOURNAL_LEAST_SIZE / 2 ? end + JOURNAL_LEAST_SIZE : end);
    self->written.end = end;
    self->written.file_size = size;
    /* This is only a hint. The sync reports any failure to write. */
    sync_file_range(file->fd, (off_t)self->next.offset, 0, SYNC_FILE_RANGE_WRITE);
    return ZJMS_OK;
}

zjms_err_t journal_sync(journal_t *self, const clock_anchor_t *clock_anchor, journal_location_t *location)
{
    journal_file_t *file = &self->files[self->next.file];
    uint64_t end = self->written.end;
    self->syncs++;
    if (fdatasync(file->fd) != 0)
        return fail(self, errno, "sync", self->next.file);
    zjms_err_t err = sync_names(self);
    if (err != ZJMS_OK)
        return err;

    *location = (journal_location_t){self->next.offset + sizeof(header_t), self->next.file};
    file->size = self->written.file_size;
    file->last_sequence = ++self->sequence;
    self->next.offset = end;
    header_t header = make_header(self->sequence + 1, end, slice_of(""), clock_anchor);
    if (file_write(file->fd, end, (slice_t){(const char *)&header, sizeof header}) == 0)
        file->size = MAX(file->size, end + sizeof header);
    return ZJMS_OK;
}

zjms_err_t journal_fetch(const journal_t *self, journal_location_t location, size_t size, buffer_t *out)
{
    int cause = file_read(self->files[location.file].fd, location.offset, size, out);
    return cause == 0 ? ZJMS_OK : fail(self, cause, "read", location.file);
}

uint64_t journal_older_sequence(const journal_t *self)
{
    return self->files[!self->next.file].last_sequence;
}

bool journal_rotate(journal_t *self, uint64_t sequence, uint64_t most_size)
{
    journal_file_t *older = &self->files[!self->next.file];
    if (older->last_sequence > sequence || is_pinned(older))
        return false;
    if (older->size > most_size && ftruncate(older->fd, (off_t)most_size) == 0)
        older->size = most_size;
    self->next = (journal_location_t){0, !self->next.file};
    return true;
}

uint64_t journal_size(const journal_t *self)
{
    return self->files[0].size + self->files[1].size;
}
