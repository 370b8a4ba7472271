/* Checks, backs up and restores one host of a PostgreSQL store. store/admin.h describes the calls and the file. */
#ifndef STORE_POSTGRESQL_ADMIN_H
#define STORE_POSTGRESQL_ADMIN_H

#include "store/admin.h"

typedef struct {
    const char *conninfo;
    const char *host;
    const char *home; /* a folder for a restore's working copy, and for a backup of what it replaces */
} postgresql_host_t;

zjms_err_t postgresql_check(const postgresql_host_t *host, store_report_t *report);
zjms_err_t postgresql_backup(const postgresql_host_t *host, const char *file, store_report_t *report);
/* It is one transaction. ZJMS_EBUSY while the host has an active dispatcher. An embedded store in the home is moved
 * aside. */
zjms_err_t postgresql_restore(const postgresql_host_t *host, const char *file, store_report_t *report);

#endif
