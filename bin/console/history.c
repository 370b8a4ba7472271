#include "console/history.h"

#include <czmq.h>
#include <math.h>

#include "base/clock.h"
#include "base/numbers.h"

/* Rates are not taken over less than MIN_ELAPSED_MS, which would make them jump. */
enum { SLOT_COUNT = 150, SPAN_COUNT = 3, MIN_ELAPSED_MS = 400, KEY_SIZE = 1024 };
/* DEPTH is a level, and the others are rates. Those before LOSS are kept over time. */
enum { DEPTH, IN, OUT, LOSS, FIGURE_COUNT };

static const char *const FIGURE_NAMES[FIGURE_COUNT] = {"depth", "in_rate", "out_rate", "loss_rate"};
static const char *const COLUMNS[TABLE_COUNT][FIGURE_COUNT] = {
    [TABLE_QUEUES] = {"depth", "enqueued", "dequeued", "dropped"},
    [TABLE_SUBSCRIPTIONS] = {"depth", "enqueued", "dequeued", "dropped"},
    [TABLE_TOPICS] = {"waiting", NULL, "received", "missed"},
};

static const struct {
    const char *name;
    int64_t step_ms;
} SPANS[SPAN_COUNT] = {{"5m", 2000}, {"1h", 24000}, {"24h", 576000}};

typedef struct {
    float averages[SPAN_COUNT][SLOT_COUNT][LOSS];
} rings_t;

typedef struct {
    double columns[FIGURE_COUNT]; /* as last seen, or NAN where they were unknown */
    double figures[FIGURE_COUNT];
    int64_t first_ms;
    int64_t last_ms;
    rings_t *rings;
} series_t;

typedef struct {
    int64_t number;     /* its start, in steps of the boot clock */
    int64_t covered_ms; /* how much of it was sampled */
} slot_t;

/* What one recording adds to one slot. */
typedef struct {
    int span;
    int index;
    float weight;
} share_t;

struct history {
    pthread_mutex_t mutex;
    zhashx_t *series;
    series_t total;
    slot_t slots[SPAN_COUNT][SLOT_COUNT];
    int64_t recorded_ms; /* 0 before the first snapshot, and while the dispatcher is away */
    share_t shares[SPAN_COUNT * SLOT_COUNT];
    size_t share_count;
};

typedef struct {
    char text[KEY_SIZE];
} series_key_t;

json_t *table_rows(const snapshot_t *snapshot, table_t table)
{
    json_t *const tables[] = {snapshot->queues, snapshot->subscriptions, snapshot->topics};
    return tables[table];
}

static series_key_t key_of(table_t table, const json_t *row)
{
    series_key_t key;
    snprintf(key.text, sizeof key.text, "%d%s\n%s\n%s", table, row_text(row, "name"), row_text(row, "client_id"),
             row_text(row, "kind"));
    return key;
}

static void series_destroy(void **series_p)
{
    series_t *series = *series_p;
    free(series->rings);
    free(series);
    *series_p = NULL;
}

history_t *history_new(void)
{
    history_t *self = rows_allocate(sizeof *self);
    pthread_mutex_init(&self->mutex, NULL);
    self->series = zhashx_new();
    zhashx_set_destructor(self->series, series_destroy);
    return self;
}

void history_destroy(history_t **self_p)
{
    history_t *self = *self_p;
    if (!self)
        return;
    zhashx_destroy(&self->series);
    free(self->total.rings);
    pthread_mutex_destroy(&self->mutex);
    free(self);
    *self_p = NULL;
}

/* Spreads the time since the last recording over the slots that it overlaps. */
static void share_out(history_t *self, int64_t now_ms)
{
    self->share_count = 0;
    for (int span = 0; span < SPAN_COUNT && self->recorded_ms != 0; span++) {
        int64_t step_ms = SPANS[span].step_ms;
        int64_t last = (now_ms - 1) / step_ms;
        for (int64_t number = MAX(self->recorded_ms / step_ms, last - SLOT_COUNT + 1); number <= last; number++) {
            slot_t *slot = &self->slots[span][number % SLOT_COUNT];
            int64_t overlap_ms = MIN(now_ms, (number + 1) * step_ms) - MAX(self->recorded_ms, number * step_ms);
            *slot = (slot_t){number, (slot->number == number ? slot->covered_ms : 0) + overlap_ms};
            self->shares[self->share_count++] =
                (share_t){span, (int)(number % SLOT_COUNT), (float)overlap_ms / (float)slot->covered_ms};
        }
    }
}

static void series_add(const history_t *history, series_t *self, const double figures[FIGURE_COUNT])
{
    bool is_level = figures[DEPTH] == self->figures[DEPTH] || (isnan(figures[DEPTH]) && isnan(self->figures[DEPTH]));
    if (!self->rings && (!is_level || figures[IN] > 0 || figures[OUT] > 0)) {
        self->rings = rows_allocate(sizeof *self->rings);
        for (int span = 0; span < SPAN_COUNT; span++)
            for (int i = 0; i < SLOT_COUNT; i++)
                self->rings->averages[span][i][DEPTH] = (float)self->figures[DEPTH];
    }
    memcpy(self->figures, figures, sizeof self->figures);
    for (size_t i = 0; self->rings && i < history->share_count; i++) {
        share_t share = history->shares[i];
        float *averages = self->rings->averages[share.span][share.index];
        for (int figure = 0; figure < LOSS; figure++) {
            float earlier = isnan(averages[figure]) ? (float)figures[figure] : averages[figure];
            averages[figure] = earlier * (1 - share.weight) + (float)figures[figure] * share.weight;
        }
    }
}

/* The figures of a queue whose owner is cut off are not known. */
static double number_of(const json_t *row, const char *column)
{
    const json_t *value = json_object_get(row, column);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static double or_zero(double figure)
{
    return isnan(figure) ? 0 : figure;
}

static series_t *record_row(history_t *self, table_t table, const json_t *row, int64_t now_ms)
{
    series_key_t key = key_of(table, row);
    series_t *series = zhashx_lookup(self->series, key.text);
    double figures[FIGURE_COUNT] = {number_of(row, COLUMNS[table][DEPTH])};
    if (!series) {
        series = rows_allocate(sizeof *series);
        *series = (series_t){.columns = {NAN, NAN, NAN, NAN}, .figures = {figures[DEPTH]}, .first_ms = now_ms};
        zhashx_insert(self->series, key.text, series);
    }
    for (int figure = IN; figure < FIGURE_COUNT; figure++) {
        double count = number_of(row, COLUMNS[table][figure]);
        /* A total that fell has been reset, or has lost a subscriber. */
        if (self->recorded_ms != 0 && count > series->columns[figure])
            figures[figure] = (count - series->columns[figure]) * 1000 / (double)(now_ms - self->recorded_ms);
        series->columns[figure] = count;
    }
    series->last_ms = now_ms;
    series_add(self, series, figures);
    return series;
}

static void forget_series_before(history_t *self, int64_t now_ms)
{
    zlistx_t *gone = zlistx_new();
    for (const series_t *series = zhashx_first(self->series); series; series = zhashx_next(self->series))
        if (series->last_ms != now_ms)
            zlistx_add_end(gone, (void *)zhashx_cursor(self->series));
    for (const char *key = zlistx_first(gone); key; key = zlistx_next(gone))
        zhashx_delete(self->series, key);
    zlistx_destroy(&gone);
}

static void record(history_t *self, const snapshot_t *snapshot)
{
    double total[FIGURE_COUNT] = {0};
    share_out(self, snapshot->taken_ms);
    for (table_t table = 0; table < TABLE_COUNT; table++) {
        const json_t *row;
        ROWS_EACH (row, table_rows(snapshot, table)) {
            const series_t *series = record_row(self, table, row, snapshot->taken_ms);
            for (int figure = 0; figure < FIGURE_COUNT && table != TABLE_TOPICS; figure++)
                total[figure] += or_zero(series->figures[figure]);
        }
    }
    series_add(self, &self->total, total);
    forget_series_before(self, snapshot->taken_ms);
    self->recorded_ms = snapshot->taken_ms;
}

void history_record(history_t *self, const snapshot_t *snapshot)
{
    pthread_mutex_lock(&self->mutex);
    if (!snapshot->queues)
        self->recorded_ms = 0;
    else if (snapshot->taken_ms - self->recorded_ms >= MIN_ELAPSED_MS)
        record(self, snapshot);
    pthread_mutex_unlock(&self->mutex);
}

static json_t *json_of_figure(double figure)
{
    return figure == 0 ? json_integer(0) : json_real(round(figure * 100) / 100);
}

void history_add_rates(history_t *self, const snapshot_t *snapshot)
{
    pthread_mutex_lock(&self->mutex);
    for (table_t table = 0; table < TABLE_COUNT; table++) {
        json_t *row;
        ROWS_EACH (row, table_rows(snapshot, table)) {
            const series_t *series = self->recorded_ms ? zhashx_lookup(self->series, key_of(table, row).text) : NULL;
            for (int figure = IN; figure < FIGURE_COUNT; figure++)
                if (COLUMNS[table][figure])
                    json_object_set_new(row, FIGURE_NAMES[figure],
                                        json_of_figure(series ? series->figures[figure] : 0));
        }
    }
    pthread_mutex_unlock(&self->mutex);
}

typedef struct {
    int span;
    int64_t first;   /* the number of the oldest slot */
    bool is_one_row; /* a sum passes over what is not known, but one row's series shows the gap */
    double sums[SLOT_COUNT][LOSS];
} reading_t;

static void reading_add(reading_t *self, const series_t *series)
{
    if (!series || (!series->rings && series->figures[DEPTH] == 0))
        return;
    for (int64_t i = MAX(series->first_ms / SPANS[self->span].step_ms - self->first, 0); i < SLOT_COUNT; i++) {
        for (int figure = 0; figure < LOSS; figure++) {
            double value = series->rings ? series->rings->averages[self->span][(self->first + i) % SLOT_COUNT][figure]
                                         : series->figures[figure];
            self->sums[i][figure] += self->is_one_row ? value : or_zero(value);
        }
    }
}

static json_t *reading_result(const reading_t *self, const history_t *history)
{
    int64_t step_ms = SPANS[self->span].step_ms;
    json_int_t start_ms = clock_wall_ms() - clock_boot_ms() + self->first * step_ms;
    json_t *result = json_pack("{sI sI}", "start_ms", start_ms, "step_ms", (json_int_t)step_ms);
    for (int figure = 0; figure < LOSS; figure++) {
        json_t *points = json_array();
        for (int64_t i = 0; i < SLOT_COUNT; i++) {
            int64_t number = self->first + i;
            const slot_t *slot = &history->slots[self->span][MAX(number, 0) % SLOT_COUNT];
            bool is_known = slot->number == number && slot->covered_ms > 0 && !isnan(self->sums[i][DEPTH]);
            json_array_append_new(points, is_known ? json_of_figure(self->sums[i][figure]) : json_null());
        }
        json_object_set_new(result, FIGURE_NAMES[figure], points);
    }
    return result;
}

zjms_err_t history_read(history_t *self, json_t *const rows[TABLE_COUNT], const char *span, json_t **result_p)
{
    reading_t reading = {
        .is_one_row = rows && json_array_size(rows[TABLE_QUEUES]) + json_array_size(rows[TABLE_SUBSCRIPTIONS]) == 1};
    while (strcmp(SPANS[reading.span].name, span) != 0)
        if (++reading.span == SPAN_COUNT)
            return error_set(ZJMS_EINVAL, "span is 5m, 1h or 24h");
    pthread_mutex_lock(&self->mutex);
    int64_t end_ms = self->recorded_ms ? self->recorded_ms - 1 : clock_boot_ms();
    reading.first = end_ms / SPANS[reading.span].step_ms - SLOT_COUNT + 1;
    if (!rows)
        reading_add(&reading, &self->total);
    for (table_t table = 0; rows && table < TABLE_COUNT; table++) {
        const json_t *row;
        ROWS_EACH (row, rows[table])
            reading_add(&reading, zhashx_lookup(self->series, key_of(table, row).text));
    }
    *result_p = reading_result(&reading, self);
    pthread_mutex_unlock(&self->mutex);
    return ZJMS_OK;
}
