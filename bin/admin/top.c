/* The live view. Where stdout is no terminal, it prints one view after another. */
#include "admin/commands.h"
#include "admin/screen.h"
#include "admin/snapshot.h"
#include "admin/table.h"
#include "admin/text.h"
#include "base/clock.h"
#include "base/numbers.h"
#include "common/interrupt.h"

enum { HEADER_LINES = 2, LINES_AROUND_TABLE = 2 };
enum { QUEUES, SUBSCRIPTIONS, TOPICS, PEERS, SECTION_COUNT };

typedef struct {
    const char *shown;
    const char *column; /* the snapshot's column, or NULL if it has the same name */
    bool is_rate;
} figure_t;

typedef struct {
    const char *title;
    const figure_t *stats;
} section_t;

static const figure_t QUEUE_STATS[] = {
    {"depth", NULL, false},           {"in_flight", NULL, false},
    {"in/s", "enqueued", true},       {"out/s", "dequeued", true},
    {"consumers", NULL, false},       {"oldest_ms", "oldest_age_ms", false},
    {"dead", "dead_lettered", false}, {0},
};
static const figure_t TOPIC_STATS[] = {
    {"subscribers", NULL, false}, {"waiting", NULL, false}, {"out/s", "received", true},
    {"missed", NULL, false},      {"gaps", NULL, false},    {0},
};
static const section_t SECTIONS[] = {
    [QUEUES] = {"queue", QUEUE_STATS},
    [SUBSCRIPTIONS] = {"subscription", QUEUE_STATS},
    [TOPICS] = {"topic", TOPIC_STATS},
};

typedef struct {
    char key;
    const char *name;
    const char *column;
} ordering_t;

static const ordering_t ORDERINGS[] = {{'d', "depth", "held"}, {'r', "rate", "traffic"}, {'n', "name", "none"}};

typedef struct {
    snapshot_t snapshot;
    json_t *tables[SECTION_COUNT];
    json_t *earlier; /* the previous snapshot's rows, by identity */
    int64_t earlier_ms;
    const ordering_t *ordering;
} top_t;

static json_t *identity_of(const section_t *section, const json_t *row)
{
    return json_sprintf("%s\n%s\n%s\n%s\n%s", section->title, row_text(row, "name"), row_text(row, "owner"),
                        row_text(row, "client_id"), row_text(row, "kind"));
}

/* A total that fell has been reset, or has lost a subscriber. */
static json_t *rate_of(const top_t *self, const char *column, const json_t *row, const json_t *earlier)
{
    double growth = row_number(row, column) - row_number(earlier, column);
    int64_t elapsed_ms = self->snapshot.taken_ms - self->earlier_ms;
    return earlier && growth >= 0 && elapsed_ms > 0 ? json_real(growth * 1000 / (double)elapsed_ms) : json_null();
}

static json_t *view_of(const top_t *self, const section_t *section, const json_t *row, const json_t *earlier)
{
    const char *client_id = row_text(row, "client_id");
    json_t *name = json_sprintf(*client_id ? "%s (%s)" : "%s%s", row_text(row, "name"), client_id);
    json_t *view = json_pack("{so}", section->title, name);
    for (const figure_t *figure = section->stats; figure->shown; figure++) {
        const char *column = figure->column ? figure->column : figure->shown;
        json_t *value =
            figure->is_rate ? rate_of(self, column, row, earlier) : json_incref(json_object_get(row, column));
        json_object_set_new(view, figure->shown, value ? value : json_null());
    }
    /* Only to sort by. */
    json_object_set(view, "name", name);
    json_object_set_new(view, "held", json_real(row_number(row, "depth") + row_number(row, "waiting")));
    json_object_set_new(view, "traffic", json_real(row_number(view, "in/s") + row_number(view, "out/s")));
    return view;
}

static void forget_snapshot(top_t *self)
{
    for (int i = 0; i < SECTION_COUNT; i++) {
        json_decref(self->tables[i]);
        self->tables[i] = NULL;
    }
    snapshot_free(&self->snapshot);
}

static zjms_err_t refresh(top_t *self, admin_t *admin)
{
    forget_snapshot(self);
    zjms_err_t err = snapshot_take(&self->snapshot, admin, SNAPSHOT_OF_GROUP);
    const json_t *sampled[] = {self->snapshot.queues, self->snapshot.subscriptions, self->snapshot.topics};
    json_t *latest = json_object();
    for (size_t i = 0; i < COUNT_OF(SECTIONS); i++) {
        json_t *row;
        self->tables[i] = json_array();
        ROWS_EACH (row, sampled[i]) {
            json_t *identity = identity_of(&SECTIONS[i], row);
            const json_t *earlier = json_object_get(self->earlier, json_string_value(identity));
            json_array_append_new(self->tables[i], view_of(self, &SECTIONS[i], row, earlier));
            json_object_set(latest, json_string_value(identity), row);
            json_decref(identity);
        }
    }
    self->tables[PEERS] = json_incref(self->snapshot.peers);
    json_decref(self->earlier);
    self->earlier = latest;
    self->earlier_ms = self->snapshot.taken_ms;
    return err;
}

static void write_header(buffer_t *out, const snapshot_t *snapshot)
{
    static const char *const parts[][2] = {
        {"", "host"},           {"  up ", "uptime_ms"},     {"  clients ", "clients"}, {"  memory ", "resident_bytes"},
        {" of ", "max_memory"}, {"  store ", "disk_bytes"},
    };
    const json_t *status = json_array_get(snapshot->status, 0);
    if (!status) {
        text_append(out, slice_of(snapshot->absence.detail), 0);
    } else if (*row_text(status, "store_problem")) {
        buffer_printf(out, "SENDS ARE REFUSED: ");
        text_append(out, slice_of(row_text(status, "store_problem")), 0);
    } else {
        for (size_t i = 0; i < COUNT_OF(parts); i++) {
            buffer_printf(out, "%s", parts[i][0]);
            text_append_value(out, parts[i][1], json_object_get(status, parts[i][1]));
        }
    }
    buffer_printf(out, "\n");
}

/* The tables take the screen's lines in turn, so that a short one leaves its share to the others. */
static void share_lines(const top_t *self, size_t lines, size_t shares[SECTION_COUNT])
{
    lines = less_or_zero(lines, HEADER_LINES);
    for (int i = 0; i < SECTION_COUNT; i++) {
        shares[i] = 1;
        lines = less_or_zero(lines, json_array_size(self->tables[i]) ? LINES_AROUND_TABLE + 1 : 0);
    }
    for (bool is_wanted = true; is_wanted;) {
        is_wanted = false;
        for (int i = 0; i < SECTION_COUNT && lines > 0; i++) {
            if (shares[i] < json_array_size(self->tables[i])) {
                shares[i]++;
                lines--;
                is_wanted = true;
            }
        }
    }
}

static void write_tables(const top_t *self, buffer_t *out, const screen_size_t *size)
{
    size_t shares[SECTION_COUNT] = {0};
    bool is_empty = true;
    if (size)
        share_lines(self, size->lines, shares);
    for (int i = 0; i < SECTION_COUNT; i++) {
        if (json_array_size(self->tables[i]) == 0)
            continue;
        table_style_t style = {.wide = true, .max_width = size ? size->columns : 0, .max_rows = shares[i]};
        if (i != PEERS) {
            rows_sort(self->tables[i], self->ordering->column, true);
            style.hidden = "name held traffic ";
        }
        buffer_printf(out, size ? "\n\t" : "\n");
        table_write(out, self->tables[i], &style);
        is_empty = false;
    }
    if (is_empty)
        buffer_printf(out, "\nThere are no queues, subscriptions or subscribers to show.\n");
}

static zjms_err_t draw(const top_t *self)
{
    screen_size_t size = screen_size();
    buffer_t out = {0};
    write_header(&out, &self->snapshot);
    buffer_printf(&out, "by %s; keys: d depth, r rate, n name, q quit\n", self->ordering->name);
    write_tables(self, &out, &size);
    zjms_err_t err = out.failed ? error_no_memory() : screen_show(buffer_slice(&out));
    buffer_free(&out);
    return err;
}

/* Each shows the snapshot until the next is due, and sets `is_over` if the user quits. */
static zjms_err_t show_on_screen(top_t *self, int64_t interval_ms, bool *is_over)
{
    for (int key = SCREEN_STALE; key != SCREEN_TIMED_OUT && !*is_over;) {
        zjms_err_t err = draw(self);
        if (err != ZJMS_OK)
            return err;
        key = screen_await_key(time_after(self->snapshot.taken_ms, interval_ms));
        *is_over = key == 'q' || key == SCREEN_INTERRUPTED;
        for (size_t i = 0; i < COUNT_OF(ORDERINGS); i++) {
            if (key == ORDERINGS[i].key)
                self->ordering = &ORDERINGS[i];
        }
    }
    return ZJMS_OK;
}

static zjms_err_t show_in_stream(top_t *self, int64_t interval_ms, bool *is_over)
{
    buffer_t out = {0};
    write_header(&out, &self->snapshot);
    write_tables(self, &out, NULL);
    buffer_printf(&out, "\n");
    zjms_err_t err = text_print(&out);
    *is_over = err != ZJMS_OK || *is_over || !interrupt_sleep(interval_ms);
    return err;
}

zjms_err_t run_top(admin_t *admin)
{
    top_t top = {.ordering = ORDERINGS};
    zjms_err_t err = interrupt_catch();
    bool has_screen = err == ZJMS_OK && admin->count == 0 && screen_open();
    bool is_over = false;
    for (int64_t shown = 1; err == ZJMS_OK && !is_over; shown++) {
        is_over = shown == admin->count;
        err = refresh(&top, admin);
        if (err == ZJMS_OK)
            err = (has_screen ? show_on_screen : show_in_stream)(&top, admin->interval_ms, &is_over);
    }
    if (has_screen)
        screen_close();
    forget_snapshot(&top);
    json_decref(top.earlier);
    return err;
}
