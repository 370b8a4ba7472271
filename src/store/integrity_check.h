/* Reading all that a store holds, around any damage and while its dispatcher runs, to check it or to copy it. */
#ifndef STORE_INTEGRITY_CHECK_H
#define STORE_INTEGRITY_CHECK_H

#include "store/admin.h"
#include "store/util/folder.h"

typedef struct {
    const char *database;
    const folder_t *folder; /* where its journal is; NULL for a backup, which has none */
    const char *copy;       /* an empty file that becomes a whole store of all that is sound; or NULL */
    bool forget_boot;       /* the copy will not find the ledgers of this moment */
} integrity_plan_t;

/* Damage is not a failure unless nothing can be read: it goes into the report. The copy is not synced. */
zjms_err_t integrity_check_run(const integrity_plan_t *plan, store_report_t *report);

#endif
