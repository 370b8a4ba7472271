#include "support/faults.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/numbers.h"
#include "registry/home.h"
#include "store/store.h"
#include "store/util/folder.h"
#include "support/faults_state.h"
#include "support/files.h"
#include "support/sandbox.h"

enum { SECTOR_SIZE = 512 };

struct faults {
    faults_state_t *state;
    buffer_t variables;
    char delivery_logs[PATH_MAX];
    unsigned boots;
};

static int open_in(const char *folder, const char *name, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return open(path, flags | O_CLOEXEC, 0600);
}

static bool begin_boot(faults_t *self)
{
    int fd = open_in(self->state->folder, FAULTS_BOOT_ID_FILE, O_WRONLY | O_CREAT | O_TRUNC);
    return fd >= 0 && dprintf(fd, "%08x-0000-4000-8000-000000000000\n", ++self->boots) > 0 && close(fd) == 0;
}

static void append_quoted(buffer_t *out, const char *text)
{
    buffer_printf(out, "'");
    for (; *text; text++)
        buffer_printf(out, *text == '\'' ? "'\\'%c" : "%c", *text);
    buffer_printf(out, "'");
}

static void compose_variables(faults_t *self)
{
    buffer_printf(&self->variables, "ASAN_OPTIONS=\"${ASAN_OPTIONS-}:verify_asan_link_order=0\" " FAULTS_VARIABLE "=");
    append_quoted(&self->variables, self->state->folder);
    /* LD_PRELOAD cannot hold a path with a space, so the loader is left to find the shim. */
    buffer_printf(&self->variables, " LD_PRELOAD=faults_shim.so LD_LIBRARY_PATH=");
    append_quoted(&self->variables, build_tree);
    buffer_printf(&self->variables, "/tests/support${LD_LIBRARY_PATH:+\":$LD_LIBRARY_PATH\"}");
}

static faults_state_t *map_state(const char *home)
{
    char folder[PATH_MAX / 2];
    snprintf(folder, sizeof folder, "%.2000s.faults", home);
    int fd = mkdir(folder, 0700) == 0 ? open_in(folder, FAULTS_STATE_FILE, O_RDWR | O_CREAT) : -1;
    if (fd < 0)
        return NULL;
    faults_state_t *state = MAP_FAILED;
    if (ftruncate(fd, sizeof *state) == 0)
        state = mmap(NULL, sizeof *state, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (state == MAP_FAILED)
        return NULL;
    memcpy(state->folder, folder, sizeof folder);
    snprintf(state->store, sizeof state->store, "%.2000s/" STORE_FOLDER, home);
    return state;
}

faults_t *faults_new(const char *home)
{
    char path[PATH_MAX];
    faults_t *self = calloc(1, sizeof *self);
    if (!self || !realpath(home, path) || !(self->state = map_state(path)) || !begin_boot(self)) {
        faults_destroy(&self);
        return NULL;
    }
    snprintf(self->delivery_logs, sizeof self->delivery_logs, "%.2000s/" HOME_DELIVERY_LOGS, path);
    compose_variables(self);
    return self;
}

void faults_destroy(faults_t **self_p)
{
    faults_t *self = *self_p;
    if (!self)
        return;
    if (self->state)
        munmap(self->state, sizeof *self->state);
    buffer_free(&self->variables);
    free(self);
    *self_p = NULL;
}

const char *faults_variables(const faults_t *self)
{
    return self->variables.data;
}

void faults_fail_syncs(faults_t *self, int passing, int count)
{
    self->state->syncs_to_pass = passing;
    self->state->syncs_to_fail = count;
}

void faults_kill_on_failed_sync(faults_t *self, bool kills)
{
    self->state->failed_sync_kills = kills;
}

int faults_syncs_to_fail(const faults_t *self)
{
    return self->state->syncs_to_fail;
}

void faults_ignore_syncs(faults_t *self, bool ignore)
{
    self->state->ignore_syncs = ignore;
}

void faults_hold_syncs(faults_t *self, bool hold)
{
    self->state->held_syncs = 0;
    self->state->hold_syncs = hold;
}

int faults_held_syncs(const faults_t *self)
{
    return self->state->held_syncs;
}

void faults_kill_at(faults_t *self, int count)
{
    self->state->calls_until_kill = count;
}

void faults_fill_disk(faults_t *self, uint64_t free_bytes)
{
    uint64_t size = faults_disk_used(self->state) + free_bytes;
    self->state->disk_size = MAX(size, 1);
}

void faults_free_disk(faults_t *self)
{
    self->state->disk_size = 0;
}

void faults_shift_wall_clock(faults_t *self, int64_t shift_ms)
{
    self->state->wall_shift_ms = shift_ms;
}

/* Let some of the dirty pages reach the image, a few of them only in part. */
static int leak_pages(const faults_file_t *pages, int fd, int image, unsigned *seed)
{
    buffer_t bytes = {0};
    int cause = 0, percent = rand_r(seed) % 101;
    for (uint64_t page = 0; page < pages->dirty_end && cause == 0; page++) {
        if (!(pages->dirty[page / 64] >> page % 64 & 1) || rand_r(seed) % 100 >= percent)
            continue;
        size_t sectors = FAULTS_PAGE_SIZE / SECTOR_SIZE;
        if (rand_r(seed) % 4 == 0)
            sectors = 1 + (size_t)rand_r(seed) % sectors;
        buffer_clear(&bytes);
        cause = file_read(fd, page * FAULTS_PAGE_SIZE, sectors * SECTOR_SIZE, &bytes);
        if (cause == 0)
            cause = file_write(image, page * FAULTS_PAGE_SIZE, buffer_slice(&bytes));
    }
    buffer_free(&bytes);
    return cause;
}

static int revert_file(faults_state_t *state, int file, unsigned *seed)
{
    static const char *const names[FAULTS_FILES] = FAULTS_FILE_NAMES;
    int fd = open_in(state->store, names[file], O_RDWR);
    if (fd < 0)
        return errno == ENOENT ? 0 : errno;
    faults_file_t *pages = &state->files[file];
    int image = open_in(state->folder, names[file], O_RDWR | O_CREAT);
    int cause = image < 0 ? errno : 0;
    if (cause == 0 && seed)
        cause = leak_pages(pages, fd, image, seed);
    if (cause == 0)
        cause = ftruncate(fd, 0) == 0 ? file_copy(image, fd) : errno;
    for (uint64_t word = 0; word * 64 < pages->dirty_end; word++)
        pages->dirty[word] = 0;
    if (image >= 0)
        close(image);
    close(fd);
    return cause;
}

bool faults_cut_power(faults_t *self, unsigned seed)
{
    unsigned *leaks = seed ? &seed : NULL;
    uint64_t used_before = faults_disk_used(self->state);
    for (int file = 0; file < FAULTS_FILES; file++) {
        int cause = revert_file(self->state, file, leaks);
        if (cause != 0) {
            errno = cause;
            return false;
        }
    }
    /* An unsynced truncation is undone, and a real disk would not have given those blocks to anything else. */
    uint64_t used = faults_disk_used(self->state);
    if (self->state->disk_size && used > used_before)
        self->state->disk_size += used - used_before;
    files_remove_tree(self->delivery_logs);
    return begin_boot(self);
}
