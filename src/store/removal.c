#include "store/removal.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "store/state.h"

static const char *file_name(int file)
{
    return file < JOURNAL_FILES    ? journal_names[file]
           : file == JOURNAL_FILES ? FILE_DATABASE
                                   : FILE_DATABASE SUFFIX_WAL;
}

/* What is needed of linux/stat.h, which not every libc ships. */
enum { STATX_INODE_ONLY = 0x100 };

typedef struct {
    char before_inode[32];
    uint64_t inode;
    char before_device[96];
    uint64_t device;
    char rest[112];
} statx_t;

_Static_assert(sizeof(statx_t) == 256, "it has the size of the kernel's struct statx");

/*
 * Looks the file up by its full path, as the next start will. Returns all zeros if it is missing. It must not ask for
 * the file's times, as stat does: Linux then gives the next write a new time, and its sync has the inode to write too.
 */
static file_id_t find_file(const embedded_t *store, int file)
{
    statx_t status;
    if (syscall(SYS_statx, AT_FDCWD, store->removal.paths[file].text, 0, STATX_INODE_ONLY, &status) != 0)
        return (file_id_t){0};
    return (file_id_t){status.device, status.inode};
}

void removal_init(embedded_t *store)
{
    for (int file = 0; file < REMOVAL_FILES; file++) {
        store->removal.paths[file] = folder_path(&store->folder, file_name(file));
        store->removal.files[file] = find_file(store, file);
    }
}

zjms_err_t embedded_check_files(const store_t *base)
{
    const embedded_t *self = (const embedded_t *)base;
    for (int file = 0; file < REMOVAL_FILES; file++) {
        file_id_t opened = self->removal.files[file], found = find_file(self, file);
        if (opened.inode != 0 && (found.inode != opened.inode || found.device != opened.device))
            return error_set(ZJMS_EIO, "%s was removed or replaced while the dispatcher ran; see its log",
                             self->removal.paths[file].text);
    }
    return ZJMS_OK;
}

static zjms_err_t copy_database(const database_t *source, const char *path)
{
    database_t target;
    zjms_err_t err = database_open(&target, path, DATABASE_UNSYNCED, (reporter_t){0});
    if (err == ZJMS_OK) {
        sqlite3_backup *backup = sqlite3_backup_init(target.handle, "main", source->handle, "main");
        int code = backup ? sqlite3_backup_step(backup, -1) : sqlite3_errcode(target.handle);
        sqlite3_backup_finish(backup);
        if (code != SQLITE_DONE)
            err = error_set(ZJMS_EIO, "cannot write %s: %s", path, sqlite3_errstr(code));
    }
    database_close(&target);
    return err == ZJMS_OK ? sync_path(path) : err;
}

/* The open descriptors still reach all the data. */
zjms_err_t removal_save(embedded_t *store)
{
    tier_t *durable = &store->tiers[TIER_DURABLE];
    zjms_err_t err = tier_commit(durable, durable->sequence, false);
    if (err != ZJMS_OK)
        return err;
    path_t draft, *copy = &store->removal.copy;
    snprintf(draft.text, sizeof draft.text, "%s-rescuing-XXXXXX", store->folder.path);
    int fd = mkostemp(draft.text, O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(errno, "cannot make a file beside %s", store->folder.path);
    close(fd);
    if (!copy->text[0])
        snprintf(copy->text, sizeof copy->text, "%s-rescued%.7s", store->folder.path, strrchr(draft.text, '-'));
    err = copy_database(&durable->database, draft.text);
    if (err == ZJMS_OK && rename(draft.text, copy->text) != 0)
        err = error_from_errno(errno, "cannot write %s", copy->text);
    remove_database(draft.text);
    if (err == ZJMS_OK)
        err = sync_path(dirname(draft.text));
    store->removal.has_unsaved_messages &= err != ZJMS_OK;
    return err;
}

zjms_err_t removal_check(embedded_t *store)
{
    failure_t failure;
    error_save(&failure, embedded_check_files(&store->base));
    bool is_new_failure = failure.code != ZJMS_OK && !store->removal.was_noticed;
    store->removal.was_noticed = failure.code != ZJMS_OK;
    if (is_new_failure && removal_save(store) == ZJMS_OK)
        reporter_printf(store->reporter,
                        "the files in %s were removed or replaced, so sends are refused; all that they held is saved "
                        "in %s: stop the dispatcher and give that file to 'zjms-admin store restore'",
                        store->folder.path, store->removal.copy.text);
    else if (is_new_failure)
        reporter_printf(store->reporter,
                        "the files in %s were removed or replaced, so sends are refused, and what they held could not "
                        "be saved: %s; consumers can still drain the queues",
                        store->folder.path, zjms_error_detail());
    return error_restore(&failure);
}

zjms_err_t embedded_rescue(store_t *base, bool checks_files)
{
    embedded_t *self = (embedded_t *)base;
    if (checks_files)
        removal_check(self);
    return self->removal.was_noticed && self->removal.has_unsaved_messages ? removal_save(self) : ZJMS_OK;
}
