/* The commands that work on the store's files or its database, without the dispatcher. */
#include <stdlib.h>

#include "admin/commands.h"
#include "admin/table.h"
#include "admin/text.h"
#include "client/util/factory.h"
#include "common/tool.h"
#include "store/postgresql/admin.h"

typedef struct {
    const char *folder;
    postgresql_host_t database; /* its conninfo is NULL for the embedded store */
} place_t;

typedef zjms_err_t operation_fn(const place_t *place, const char *file, store_report_t *report);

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

static zjms_err_t operate_on(admin_t *admin, operation_fn *operation, const place_t *place)
{
    store_report_t report = {.finding = note_finding, .user = json_array()};
    zjms_err_t err = operation(place, admin->operands[0], &report);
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
    const settings_t *settings = factory_settings(admin->factory);
    /* Ignoring a bad line might mean working on the wrong store. */
    const char *mistake = settings_mistake(settings);
    if (mistake && strstr(mistake, " store: "))
        return error_set(ZJMS_ECONFIG, "%s", mistake);
    if (settings->store && !settings->host)
        return error_set(ZJMS_ECONFIG, "store is set but host is not; say which host of the database is meant");
    char *folder = home_path(admin->home, STORE_FOLDER);
    place_t place = {folder, {settings->store, settings->host, admin->home->path}};
    err = folder ? operate_on(admin, operation, &place) : error_no_memory();
    free(folder);
    return err;
}

static zjms_err_t check(const place_t *place, const char *file, store_report_t *report)
{
    if (file)
        return store_check_backup(file, report);
    return place->database.conninfo ? postgresql_check(&place->database, report) : store_check(place->folder, report);
}

static zjms_err_t back_up(const place_t *place, const char *file, store_report_t *report)
{
    return place->database.conninfo ? postgresql_backup(&place->database, file, report)
                                    : store_backup(place->folder, file, report);
}

static zjms_err_t restore(const place_t *place, const char *file, store_report_t *report)
{
    return place->database.conninfo ? postgresql_restore(&place->database, file, report)
                                    : store_restore(place->folder, file, report);
}

static zjms_err_t salvage(const place_t *place, const char *file, store_report_t *report)
{
    (void)file;
    if (place->database.conninfo)
        return error_set(ZJMS_EUNSUPPORTED, "to salvage a store in PostgreSQL, back it up and restore that backup");
    return store_salvage(place->folder, report);
}

zjms_err_t check_store(admin_t *admin)
{
    return admin->operands[0] ? operate_on(admin, check, NULL) : operate(admin, check);
}

zjms_err_t back_up_store(admin_t *admin)
{
    return operate(admin, back_up);
}

zjms_err_t restore_store(admin_t *admin)
{
    return operate(admin, restore);
}

zjms_err_t salvage_store(admin_t *admin)
{
    return operate(admin, salvage);
}
