#include "store/admin.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/libc.h"
#include "store/integrity_check.h"
#include "store/tier.h"

static zjms_err_t open_existing(folder_t *folder, const char *path)
{
    zjms_err_t err = folder_open(folder, path, false);
    if (err != ZJMS_OK)
        return err;
    if (!folder_has(folder, FILE_DATABASE))
        return error_set(ZJMS_ENOTFOUND, "there is no %s", folder_path(folder, FILE_DATABASE).text);
    return schema_check_file(folder);
}

static zjms_err_t check_folder(const folder_t *folder, const char *copy, bool forget_boot, store_report_t *report)
{
    path_t database = folder_path(folder, FILE_DATABASE);
    return integrity_check_run(&(integrity_plan_t){database.text, folder, copy, forget_boot}, report);
}

zjms_err_t store_check(const char *path, store_report_t *report)
{
    folder_t folder;
    zjms_err_t err = open_existing(&folder, path);
    if (err == ZJMS_OK)
        err = check_folder(&folder, NULL, false, report);
    if (err == ZJMS_OK && report->findings > 0)
        err = error_set(ZJMS_ECORRUPT, "the store in %s is damaged; " SALVAGE_ADVICE, path);
    folder_close(&folder);
    return err;
}

/* The file gets its name last, so a backup that exists is always complete. */
zjms_err_t store_backup_with(zjms_err_t (*fill)(const void *source, const char *copy, store_report_t *report),
                             const void *source, const char *file, store_report_t *report)
{
    if (access(file, F_OK) == 0)
        return error_set(ZJMS_EEXISTS, "%s exists; remove it, or choose another name", file);
    path_t partial;
    if (snprintf(partial.text, sizeof partial.text, "%s.partial-XXXXXX", file) >= FOLDER_PATH_SIZE)
        return error_set(ZJMS_ETOOLARGE, "the backup's path is too long");
    int fd = mkostemp(partial.text, O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(errno, "cannot make %s", file);
    close(fd);
    zjms_err_t err = fill(source, partial.text, report);
    if (err == ZJMS_OK)
        err = sync_path(partial.text);
    if (err == ZJMS_OK && renameat2(AT_FDCWD, partial.text, AT_FDCWD, file, RENAME_NOREPLACE) != 0 &&
        (errno != EINVAL || link(partial.text, file) != 0))
        err = error_from_errno(errno, "cannot make %s", file);
    remove_database(partial.text);
    return err == ZJMS_OK ? sync_path(dirname(partial.text)) : err;
}

static zjms_err_t copy_folder(const void *folder, const char *copy, store_report_t *report)
{
    return check_folder(folder, copy, true, report);
}

zjms_err_t store_backup(const char *path, const char *file, store_report_t *report)
{
    folder_t folder;
    zjms_err_t err = open_existing(&folder, path);
    if (err == ZJMS_OK)
        err = store_backup_with(copy_folder, &folder, file, report);
    folder_close(&folder);
    return err;
}

/* Moves a file into the folder `kept`, and creates that folder for the first file. */
static zjms_err_t move_aside(const folder_t *folder, const char *name, char kept[PATH_MAX])
{
    if (!folder_has(folder, name))
        return ZJMS_OK;
    if (!*kept) {
        char pattern[64];
        strftime(pattern, sizeof pattern, "replaced-%Y%m%d-%H%M%S-XXXXXX",
                 gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
        path_t made = folder_path(folder, pattern);
        if (!mkdtemp(made.text) || chmod(made.text, folder->mode) != 0)
            return error_from_errno(errno, "cannot make a folder in %s", folder->path);
        memcpy(kept, made.text, PATH_MAX);
    }
    char destination[2 * PATH_MAX];
    snprintf(destination, sizeof destination, "%s/%s", kept, name);
    if (renameat(folder->fd, name, AT_FDCWD, destination) != 0)
        return error_from_errno(errno, "cannot move %s to %s", name, kept);
    return ZJMS_OK;
}

/* A crash in here leaves a journal with no database. A dispatcher refuses that, and does not start a new store. */
static zjms_err_t install_incoming(const folder_t *folder, store_report_t *report)
{
    static const char *const database_files[] = {FILE_DATABASE, FILE_DATABASE SUFFIX_WAL, FILE_DATABASE SUFFIX_SHM};
    zjms_err_t err = sync_path(folder_path(folder, FILE_INCOMING).text);
    for (size_t i = 0; i < COUNT_OF(database_files) && err == ZJMS_OK; i++)
        err = move_aside(folder, database_files[i], report->kept);
    for (int i = 0; i < JOURNAL_FILES && err == ZJMS_OK; i++) {
        err = move_aside(folder, journal_names[i], report->kept);
        if (err == ZJMS_OK)
            err = folder_reset_database(folder, journal_names[i]);
    }
    if (err == ZJMS_OK && *report->kept)
        err = sync_path(report->kept);
    if (err == ZJMS_OK)
        err = folder_sync(folder);
    if (err == ZJMS_OK && renameat(folder->fd, FILE_INCOMING, folder->fd, FILE_DATABASE) != 0)
        err = error_from_errno(errno, "cannot put the new store in %s", folder->path);
    return err == ZJMS_OK ? folder_sync(folder) : err;
}

static zjms_err_t copy_to_incoming(const folder_t *folder, int from_fd, const char *file)
{
    int fd;
    remove_database(folder_path(folder, FILE_INCOMING).text);
    zjms_err_t err = folder_open_file(folder, FILE_INCOMING, &fd);
    if (err != ZJMS_OK)
        return err;
    int cause = file_copy(from_fd, fd);
    close(fd);
    return cause == 0 ? ZJMS_OK : error_from_errno(cause, "cannot copy %s to %s", file, folder->path);
}

static zjms_err_t upgrade_and_check_incoming(const folder_t *folder, const char *file, store_report_t *report)
{
    path_t incoming = folder_path(folder, FILE_INCOMING);
    tier_t tier;
    zjms_err_t err = tier_open(&tier, incoming.text, DATABASE_UNSYNCED, (reporter_t){0}, NULL);
    if (err == ZJMS_OK)
        err = tier_trim(&tier);
    tier_close(&tier);
    if (err == ZJMS_OK)
        err = integrity_check_run(&(integrity_plan_t){.database = incoming.text}, report);
    if (err == ZJMS_ECORRUPT || (err == ZJMS_OK && report->findings > 0))
        return error_set(ZJMS_ECORRUPT, "%s is damaged, or is not a backup of a store; nothing was changed", file);
    if (err == ZJMS_EUNSUPPORTED)
        return error_set(err, "%s was made by a newer zjms, which is needed to restore it", file);
    return err;
}

zjms_err_t store_restore(const char *path, const char *file, store_report_t *report)
{
    int fd = open(file, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        bool missing = errno == ENOENT;
        zjms_err_t err = error_from_errno(errno, "cannot open the backup %s", file);
        return missing ? ZJMS_ENOTFOUND : err;
    }
    folder_t folder;
    zjms_err_t err = folder_open(&folder, path, true);
    if (err == ZJMS_OK)
        err = folder_lock(&folder);
    if (err == ZJMS_OK) {
        err = copy_to_incoming(&folder, fd, file);
        if (err == ZJMS_OK)
            err = upgrade_and_check_incoming(&folder, file, report);
        if (err == ZJMS_OK)
            err = install_incoming(&folder, report);
        remove_database(folder_path(&folder, FILE_INCOMING).text);
    }
    folder_close(&folder);
    close(fd);
    return err;
}

static zjms_err_t rebuild(const folder_t *folder, store_report_t *report)
{
    path_t incoming = folder_path(folder, FILE_INCOMING);
    zjms_err_t err = folder_reset_database(folder, FILE_INCOMING);
    if (err == ZJMS_OK)
        err = check_folder(folder, incoming.text, false, report);
    if (err == ZJMS_OK)
        err = install_incoming(folder, report);
    remove_database(incoming.text);
    return err;
}

zjms_err_t store_salvage(const char *path, store_report_t *report)
{
    folder_t folder;
    store_report_t first_look = {0};
    zjms_err_t err = open_existing(&folder, path);
    if (err == ZJMS_OK)
        err = folder_lock(&folder);
    if (err == ZJMS_OK)
        err = check_folder(&folder, NULL, false, &first_look);
    first_look.finding = report->finding;
    first_look.user = report->user;
    *report = first_look;
    if (err == ZJMS_OK && report->findings > 0)
        err = rebuild(&folder, report);
    folder_close(&folder);
    return err;
}
