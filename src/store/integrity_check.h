/* Reads everything in a store to check it or copy it. It skips damaged parts, and works while the dispatcher runs. */
#ifndef STORE_INTEGRITY_CHECK_H
#define STORE_INTEGRITY_CHECK_H

#include "store/admin.h"
#include "store/util/folder.h"

typedef struct {
    const char *database;
    const folder_t *folder; /* where its journal is; NULL for a backup, which has none */
    const char *copy;       /* an empty file that becomes a store with all the intact data, or NULL */
    bool forget_boot;       /* makes the copy report a reboot, since today's delivery logs will not match it */
} integrity_plan_t;

/* Damage goes into the report, and is a failure only if nothing can be read. The copy is not synced. */
zjms_err_t integrity_check_run(const integrity_plan_t *plan, store_report_t *report);

#endif
