/* Opens the embedded store, which includes crash recovery, and closes it. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/overwrite.h"
#include "store/state.h"

/*
 * SQLite's WAL may hold a commit that is only in the page cache, because its sync failed or never began. Recovery would
 * treat it as durable, so write the WAL again and sync it.
 */
static zjms_err_t sync_wal(embedded_t *self)
{
    if (folder_size_of(&self->folder, FILE_DATABASE SUFFIX_WAL) == 0)
        return ZJMS_OK;
    int fd = openat(self->folder.fd, FILE_DATABASE SUFFIX_WAL, O_RDWR | O_CLOEXEC);
    int cause = fd < 0 ? errno : file_copy(fd, fd);
    if (fd >= 0)
        close(fd);
    return cause == 0 ? ZJMS_OK : error_from_errno(cause, "cannot sync the WAL in %s", self->folder.path);
}

/* Creating the database under a temporary name takes one sync instead of SQLite's five. */
static zjms_err_t make_database(embedded_t *self)
{
    path_t incoming = folder_path(&self->folder, FILE_INCOMING), path = folder_path(&self->folder, FILE_DATABASE);
    progress_t fresh = {.clock_anchor = clock_anchor_of_this_boot()};
    tier_t tier = {0};
    zjms_err_t err = uid_random(&fresh.host);
    if (err == ZJMS_OK)
        err = folder_reset_database(&self->folder, FILE_INCOMING);
    if (err == ZJMS_OK)
        err = tier_open(&tier, incoming.text, DATABASE_UNSYNCED, self->reporter, &fresh);
    tier_close(&tier);
    if (err == ZJMS_OK)
        err = sync_path(incoming.text);
    if (err == ZJMS_OK && rename(incoming.text, path.text) != 0)
        err = error_from_errno(errno, "cannot make %s", path.text);
    remove_database(incoming.text);
    return err == ZJMS_OK ? folder_sync(&self->folder) : err;
}

/*
 * SQLite maps the WAL's index, so on a full btrfs a write to it would raise SIGBUS. The index is rebuilt by whoever
 * opens the database first, so it can be emptied while nobody holds SQLite's lock on this byte.
 */
static void prepare_wal_index(const folder_t *folder)
{
    enum { IN_USE_BYTE = 128 };
    int fd;
    if (folder_open_file(folder, FILE_DATABASE SUFFIX_SHM, &fd) != ZJMS_OK)
        return;
    if (fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK, .l_start = IN_USE_BYTE, .l_len = 1}) == 0 &&
        ftruncate(fd, 0) == 0)
        overwrite_in_place(fd);
    close(fd);
}

static zjms_err_t open_database(embedded_t *self)
{
    path_t path = folder_path(&self->folder, FILE_DATABASE);
    zjms_err_t err;
    /* The journal is made after the database, so a journal alone is a store that has lost its database. */
    if (folder_has(&self->folder, FILE_DATABASE))
        err = sync_wal(self);
    else if (journal_files_in(&self->folder) == 0 && !folder_has(&self->folder, FILE_DATABASE SUFFIX_WAL))
        err = make_database(self);
    else
        err = error_set(ZJMS_ECORRUPT, "%s is missing; restore a backup with 'zjms-admin store restore'", path.text);
    if (err != ZJMS_OK)
        return err;
    prepare_wal_index(&self->folder);
    return tier_open(&self->tiers[TIER_DURABLE], path.text, DATABASE_SYNCED, self->reporter, NULL);
}

static zjms_err_t recover_journal(embedded_t *self)
{
    tier_t *durable = &self->tiers[TIER_DURABLE];
    if (durable->progress.confirmed_sequence > 0 && journal_files_in(&self->folder) < JOURNAL_FILES)
        return error_set(ZJMS_ECORRUPT, "a journal file is missing from %s; " SALVAGE_ADVICE, self->folder.path);
    durable->journal = &self->journal;
    journal_contents_t contents = {0};
    zjms_err_t err = journal_open(&self->journal);
    if (err == ZJMS_OK)
        err = journal_load(&self->journal, durable->sequence, durable->progress.confirmed_sequence, &contents);
    if (err == ZJMS_OK && contents.missing > 0)
        err = error_set(ZJMS_ECORRUPT, "%" PRIu64 " confirmed writes in the journal of %s are damaged; " SALVAGE_ADVICE,
                        contents.missing, self->folder.path);
    for (size_t i = 0; i < contents.count && err == ZJMS_OK; i++)
        err = tier_add_entry(durable, &contents.entries[i]);
    if (err == ZJMS_OK)
        err = journal_resume(&self->journal, durable->progress.sequence, &contents);
    if (err == ZJMS_OK && contents.torn)
        reporter_printf(self->reporter, "the last write to the journal of %s is incomplete, and was discarded",
                        self->folder.path);
    self->file_operations = tier_waiting(durable);
    journal_contents_free(&contents);
    return err;
}

zjms_err_t embedded_open_scratch(embedded_t *self)
{
    tier_t *scratch = &self->tiers[TIER_SCRATCH];
    zjms_err_t err = folder_reset_database(&self->folder, FILE_SCRATCH);
    if (err == ZJMS_OK)
        err = tier_open(scratch, folder_path(&self->folder, FILE_SCRATCH).text, DATABASE_UNSYNCED, self->reporter,
                        &(progress_t){.clock_anchor = self->clock_anchor});
    if (err != ZJMS_OK)
        tier_close(scratch);
    return err;
}

static void close_files(embedded_t *self)
{
    for (int tier = 0; tier < TIER_COUNT; tier++)
        tier_close(&self->tiers[tier]);
    journal_close(&self->journal);
}

static zjms_err_t open_files(embedded_t *self)
{
    journal_prepare(&self->journal, &self->folder);
    zjms_err_t err = open_database(self);
    if (err == ZJMS_OK)
        err = recover_journal(self);
    if (err != ZJMS_OK)
        return err;
    /* The new anchor is stored with the first write batch, so a reboot is reported until the engine has handled it. */
    const clock_anchor_t *last = &self->tiers[TIER_DURABLE].progress.clock_anchor;
    clock_anchor_t now = clock_anchor_of_this_boot();
    self->base.saw_reboot = !clock_anchor_is_same_boot(last, &now);
    self->clock_anchor = clock_anchor_resume(last, &now);
    self->tiers[TIER_DURABLE].clock_anchor = &self->clock_anchor;
    remove_database(folder_path(&self->folder, FILE_SCRATCH).text);
    return ZJMS_OK;
}

bool store_exists(const char *folder)
{
    path_t path;
    snprintf(path.text, sizeof path.text, "%s/" FILE_DATABASE, folder);
    return access(path.text, F_OK) == 0 || errno != ENOENT;
}

zjms_err_t store_check_version(const char *path)
{
    folder_t folder;
    zjms_err_t err = folder_open(&folder, path, false);
    if (err == ZJMS_OK)
        err = schema_check_file(&folder);
    folder_close(&folder);
    return err;
}

/* Moves everything into the main database file, so that a copy of that file alone is complete. */
static void finish(embedded_t *self)
{
    tier_t *durable = &self->tiers[TIER_DURABLE];
    bool has_older_backup = self->removal.was_noticed;
    if (removal_check(self) != ZJMS_OK) {
        if (has_older_backup && removal_save(self) != ZJMS_OK)
            reporter_printf(self->reporter, "the rescued store could not be brought up to date: %s",
                            zjms_error_detail());
        return;
    }
    if (!self->base.saw_reboot) {
        clock_anchor_refresh(&self->clock_anchor);
        durable->progress.clock_anchor = self->clock_anchor;
    }
    if (upkeep_commit(self, TIER_DURABLE, durable->sequence, false) && !self->space.exhausted) {
        tier_trim(durable);
        for (int file = 0; file < JOURNAL_FILES; file++)
            journal_rotate(&self->journal, durable->progress.sequence, 0);
    }
    tier_close(&self->tiers[TIER_SCRATCH]);
    remove_database(folder_path(&self->folder, FILE_SCRATCH).text);
}

static void embedded_close(store_t *base)
{
    embedded_t *self = (embedded_t *)base;
    if (self->opened)
        finish(self);
    close_files(self);
    space_close(&self->space);
    folder_close(&self->folder);
    buffer_free(&self->write_batch);
    buffer_free(&self->persistent);
    free(self);
}

static store_stats_t embedded_stats(const store_t *base)
{
    const embedded_t *self = (const embedded_t *)base;
    store_stats_t stats = self->stats;
    stats.sequence = self->tiers[TIER_DURABLE].sequence;
    stats.syncs = self->journal.syncs + self->tiers[TIER_DURABLE].commits;
    stats.disk_bytes = journal_size(&self->journal) + self->space.reserved;
    for (int tier = 0; tier < TIER_COUNT; tier++)
        stats.disk_bytes += self->files[tier].database + self->files[tier].wal;
    return stats;
}

static void embedded_set_max_disk(store_t *base, uint64_t bytes)
{
    embedded_t *self = (embedded_t *)base;
    space_set_limit(&self->space, bytes);
    upkeep_wanted_within(self, 0);
}

static const store_ops_t operations = {
    .close = embedded_close,
    .each_record = embedded_each_record,
    .each_totals = embedded_each_totals,
    .apply = embedded_apply,
    .read = embedded_read,
    .free_space = embedded_free_space,
    .returning_space = embedded_returning_space,
    .set_max_disk = embedded_set_max_disk,
    .spare_disk = embedded_spare_disk,
    .check_files = embedded_check_files,
    .rescue = embedded_rescue,
    .deadline = embedded_deadline,
    .upkeep = embedded_upkeep,
    .stats = embedded_stats,
};

zjms_err_t store_open(const store_config_t *config, store_t **self_p)
{
    *self_p = NULL;
    embedded_t *self = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    self->reporter = (reporter_t){config->warn, config->user};
    self->upkeep_ms = NEVER;
    journal_prepare(&self->journal, &self->folder);
    zjms_err_t err = folder_open(&self->folder, config->folder, true);
    if (err == ZJMS_OK)
        err = folder_lock(&self->folder);
    if (err == ZJMS_OK)
        err = schema_check_file(&self->folder);
    if (err == ZJMS_OK) {
        space_init(&self->space, &self->folder, config->max_disk);
        err = open_files(self);
    }
    if (err == ZJMS_EFULL && space_release(&self->space)) {
        close_files(self);
        err = open_files(self);
    }
    if (err != ZJMS_OK) {
        embedded_close(&self->base);
        return err;
    }
    self->opened = true;
    self->base.ops = &operations;
    self->base.host = self->tiers[TIER_DURABLE].progress.host;
    self->base.clock_offset_ms = self->clock_anchor.offset_ms;
    removal_init(self);
    upkeep_measure(self, TIER_DURABLE);
    space_reserve(&self->space, journal_size(&self->journal));
    upkeep_note_traffic(self, 0);
    /* On a full disk this releases the reserve, because the rest of start-up needs a little space. */
    embedded_free_space(&self->base, &(uint64_t){0});
    *self_p = &self->base;
    return ZJMS_OK;
}
