/* Verifies a backup without changing it or making any file beside it. */
#include "store/admin.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "store/db/schema.h"
#include "store/integrity_check.h"

#define SQLITE_MAGIC "SQLite format 3"

/* The start of an SQLite file, whose numbers are big-endian. */
typedef struct {
    char magic[sizeof SQLITE_MAGIC];
    uint16_t page_size;
    uint8_t unused_after_page_size[10];
    uint32_t page_count;
    uint8_t unused_after_page_count[36];
    uint32_t application_id;
} header_t;

static zjms_err_t check_header(const char *file, const header_t *header, uint64_t size)
{
    if (size == 0)
        return error_set(ZJMS_ECORRUPT, "%s is empty, so it is not a backup", file);
    if (memcmp(header->magic, SQLITE_MAGIC, MIN(size, sizeof header->magic)) != 0)
        return error_set(ZJMS_ECORRUPT, "%s is not a backup of a zjms store; if it is compressed, unpack it first",
                         file);
    if (size < sizeof *header)
        return error_set(ZJMS_ECORRUPT, "%s is truncated: it has only %" PRIu64 " bytes", file, size);
    if (be32toh(header->application_id) != SCHEMA_APPLICATION_ID)
        return error_set(ZJMS_ECORRUPT, "%s is not a backup of a zjms store, but another program's SQLite database",
                         file);
    uint64_t page_size = be16toh(header->page_size) == 1 ? 65536 : be16toh(header->page_size);
    uint64_t whole_size = page_size * be32toh(header->page_count);
    if (size < whole_size)
        return error_set(ZJMS_ECORRUPT, "%s is truncated: it has %" PRIu64 " of its %" PRIu64 " bytes", file, size,
                         whole_size);
    return ZJMS_OK;
}

static zjms_err_t check_file(const char *file)
{
    int fd = open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
        bool is_missing = errno == ENOENT;
        zjms_err_t err = error_from_errno(errno, "cannot open the backup %s", file);
        return is_missing ? ZJMS_ENOTFOUND : err;
    }
    header_t header = {0};
    struct stat status;
    zjms_err_t err;
    if (fstat(fd, &status) != 0 || (S_ISREG(status.st_mode) && read(fd, &header, sizeof header) < 0))
        err = error_from_errno(errno, "cannot read the backup %s", file);
    else if (!S_ISREG(status.st_mode))
        err = error_set(ZJMS_EINVAL, "%s is %s, but a backup is one regular file", file,
                        S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device");
    else
        err = check_header(file, &header, (uint64_t)status.st_size);
    close(fd);
    return err;
}

static bool has_wal(const char *file)
{
    path_t wal;
    struct stat status;
    return snprintf(wal.text, sizeof wal.text, "%s" SUFFIX_WAL, file) < FOLDER_PATH_SIZE &&
           stat(wal.text, &status) == 0 && status.st_size > 0;
}

zjms_err_t store_check_backup(const char *file, store_report_t *report)
{
    if (has_wal(file))
        return error_set(ZJMS_EINVAL,
                         "%s is not a backup, since part of it is in %s" SUFFIX_WAL
                         "; to check a home's store, name no file",
                         file, file);
    zjms_err_t err = check_file(file);
    if (err != ZJMS_OK)
        return err;
    err = integrity_check_run(&(integrity_plan_t){.database = file}, report);
    if (err == ZJMS_ECORRUPT || (err == ZJMS_OK && report->findings > 0))
        return error_set(ZJMS_ECORRUPT, "the backup %s is damaged, and cannot be restored", file);
    return err;
}
