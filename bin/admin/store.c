/* The commands that work on the store's files, without the dispatcher. */
#include <stdlib.h>

#include "admin/commands.h"
#include "admin/table.h"
#include "admin/text.h"
#include "common/tool.h"
#include "store/admin.h"

typedef zjms_err_t operation_fn(const char *folder, const char *file, store_report_t *report);

static void note_finding(void *findings, const char *sentence)
{
    tool_say("%s", sentence);
    json_array_append_new(findings, json_of_text(slice_of(sentence)));
}

static zjms_err_t print_report(const admin_t *admin, const store_report_t *report)
{
    json_t *row = json_pack("{sI sI sI sI sI sI so}", "version", (json_int_t)report->version, "queues",
                            (json_int_t)report->queues, "messages", (json_int_t)report->messages, "records",
                            (json_int_t)report->records, "damaged_messages", (json_int_t)report->damaged_messages,
                            "findings", (json_int_t)report->findings, "old_store",
                            json_of_text(slice_of(report->kept[0] ? report->kept : NULL)));
    if (admin->json) {
        json_object_set(row, "damage", report->user);
        return admin_print(admin, json_pack("[o]", row), NULL);
    }
    buffer_t out = {0};
    if (!report->kept[0])
        json_object_del(row, "old_store");
    table_write_record(&out, row);
    json_decref(row);
    return text_print(&out);
}

static zjms_err_t operate_on(admin_t *admin, operation_fn *operation, const char *folder)
{
    store_report_t report = {.finding = note_finding, .user = json_array()};
    zjms_err_t err = operation(folder, admin->operands[0], &report);
    if (err == ZJMS_OK || (err == ZJMS_ECORRUPT && report.findings > 0)) {
        zjms_err_t printed = print_report(admin, &report);
        err = printed == ZJMS_OK ? err : printed;
    }
    json_decref(report.user);
    return err;
}

static zjms_err_t operate(admin_t *admin, operation_fn *operation)
{
    zjms_err_t err = admin_open_home(admin);
    if (err != ZJMS_OK)
        return err;
    char *folder = home_path(admin->home, STORE_FOLDER);
    err = folder ? operate_on(admin, operation, folder) : error_no_memory();
    free(folder);
    return err;
}

static zjms_err_t check(const char *folder, const char *file, store_report_t *report)
{
    return file ? store_check_backup(file, report) : store_check(folder, report);
}

static zjms_err_t salvage(const char *folder, const char *file, store_report_t *report)
{
    (void)file;
    return store_salvage(folder, report);
}

zjms_err_t check_store(admin_t *admin)
{
    return admin->operands[0] ? operate_on(admin, check, NULL) : operate(admin, check);
}

zjms_err_t back_up_store(admin_t *admin)
{
    return operate(admin, store_backup);
}

zjms_err_t restore_store(admin_t *admin)
{
    return operate(admin, store_restore);
}

zjms_err_t salvage_store(admin_t *admin)
{
    return operate(admin, salvage);
}
