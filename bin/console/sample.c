#include "console/sample.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "console/listing.h"
#include "console/problems.h"

enum { BUSIEST_SHOWN = 8 };

typedef enum {
    QUEUES,
    SUBSCRIPTIONS,
    DEAD_LETTERS,
    DEPTH,
    IN_FLIGHT,
    FORWARDING,
    BYTES,
    CONSUMERS,
    IN_RATE,
    OUT_RATE,
    SUM_COUNT
} sum_t;

/* From DEPTH on, these are columns of the rows. */
static const char *const SUM_NAMES[SUM_COUNT] = {"queues",     "subscriptions", "dead_letters", "depth",   "in_flight",
                                                 "forwarding", "bytes",         "consumers",    "in_rate", "out_rate"};

static void add_to(json_t *sums, const char *name, double amount)
{
    json_t *sum = json_object_get(sums, name);
    if (json_is_real(sum))
        json_real_set(sum, json_real_value(sum) + amount);
    else
        json_integer_set(sum, json_integer_value(sum) + (json_int_t)amount);
}

static json_t *sums_new(void)
{
    json_t *sums = json_object();
    for (sum_t sum = 0; sum < SUM_COUNT; sum++)
        json_object_set_new(sums, SUM_NAMES[sum], sum >= IN_RATE ? json_real(0) : json_integer(0));
    return sums;
}

/* An object with the sums of each owner's queues and subscriptions. */
static json_t *sum_by_owner(const snapshot_t *snapshot)
{
    json_t *owners = json_object();
    for (table_t table = TABLE_QUEUES; table <= TABLE_SUBSCRIPTIONS; table++) {
        const json_t *row;
        ROWS_EACH (row, table_rows(snapshot, table)) {
            json_t *sums = json_object_get(owners, row_text(row, "owner"));
            if (!sums)
                json_object_set_new(owners, row_text(row, "owner"), sums = sums_new());
            add_to(sums, SUM_NAMES[table == TABLE_QUEUES ? QUEUES : SUBSCRIPTIONS], 1);
            if (row_is_dead_letters(row))
                add_to(sums, SUM_NAMES[DEAD_LETTERS], row_number(row, "depth"));
            for (sum_t sum = DEPTH; sum < SUM_COUNT; sum++)
                add_to(sums, SUM_NAMES[sum], row_number(row, SUM_NAMES[sum]));
        }
    }
    return owners;
}

static json_t *sum_all(json_t *owners, const json_t *topics)
{
    json_t *totals = sums_new();
    const char *owner;
    const json_t *row;
    json_object_foreach (owners, owner, row)
        for (sum_t sum = 0; sum < SUM_COUNT; sum++)
            add_to(totals, SUM_NAMES[sum], row_number(row, SUM_NAMES[sum]));
    json_object_update_new(totals, json_pack("{sI si sf}", "topics", (json_int_t)json_array_size(topics), "subscribers",
                                             0, "live_rate", 0.0));
    ROWS_EACH (row, topics) {
        add_to(totals, "subscribers", row_number(row, "subscribers"));
        add_to(totals, "live_rate", row_number(row, "out_rate"));
    }
    return totals;
}

/* A message that waits counts as much as one that passes in a second. */
static double load_of(const json_t *row)
{
    return row_number(row, "in_rate") + row_number(row, "out_rate") + row_number(row, "depth");
}

static json_t *find_busiest(const json_t *queues)
{
    json_t *busiest = json_array();
    json_t *row;
    ROWS_EACH (row, queues) {
        double load = load_of(row);
        size_t place = json_array_size(busiest);
        while (place > 0 && load > 0 && load > load_of(json_array_get(busiest, place - 1)))
            place--;
        if (load > 0 && place < BUSIEST_SHOWN) {
            json_array_insert(busiest, place, row);
            json_array_remove(busiest, BUSIEST_SHOWN);
        }
    }
    return busiest;
}

static json_t *overview_of(const snapshot_t *snapshot, admin_t *admin)
{
    json_t *status = json_array_get(snapshot->status, 0);
    json_t *branches = NULL;
    if (row_number(status, "prepared") > 0)
        admin_ask(admin, "xa.list", NULL, &branches); /* a failure leaves it NULL, and the next sample asks again */
    json_t *owners = sum_by_owner(snapshot);
    const failure_t *absence = &snapshot->absence;
    json_t *overview = json_object();
    json_object_set_new(overview, "absence", json_of_text(slice_of(absence->code != ZJMS_OK ? absence->detail : NULL)));
    json_object_set_new(overview, "refused", json_boolean(absence->code == ZJMS_ESECURITY));
    json_object_set_new(overview, "problems", problems_find(snapshot, branches));
    json_object_set_new(overview, "status", status ? json_incref(status) : json_null());
    json_object_set_new(overview, "peers", snapshot->peers ? json_incref(snapshot->peers) : json_array());
    json_object_set_new(overview, "totals", sum_all(owners, snapshot->topics));
    json_object_set_new(overview, "owners", owners);
    json_object_set_new(overview, "busiest", find_busiest(snapshot->queues));
    json_decref(branches);
    return overview;
}

sample_t *sample_take(admin_t *admin, snapshot_scope_t scope, history_t *history, bool records)
{
    sample_t *self = rows_allocate(sizeof *self);
    int64_t start_ms = clock_boot_ms();
    atomic_init(&self->references, 1);
    zjms_err_t err = snapshot_take(&self->snapshot, admin, scope);
    const json_t *status = json_array_get(self->snapshot.status, 0);
    if (err == ZJMS_OK && status && !self->snapshot.queues)
        err = error_set(ZJMS_ENODISPATCHER, "the dispatcher of this home only stands by; the active one is %s",
                        *row_text(status, "active") ? row_text(status, "active") : "not known");
    if (err != ZJMS_OK)
        error_save(&self->snapshot.absence, err);
    if (self->snapshot.subscriptions)
        rows_sort(self->snapshot.subscriptions, "name", false);
    if (records)
        history_record(history, &self->snapshot);
    history_add_rates(history, &self->snapshot);
    self->overview = overview_of(&self->snapshot, admin);
    self->cost_ms = self->snapshot.absence.code ? 0 : clock_boot_ms() - start_ms;
    return self;
}

sample_t *sample_share(sample_t *self)
{
    if (self)
        atomic_fetch_add(&self->references, 1);
    return self;
}

void sample_release(sample_t **self_p)
{
    sample_t *self = *self_p;
    *self_p = NULL;
    if (!self || atomic_fetch_sub(&self->references, 1) > 1)
        return;
    snapshot_free(&self->snapshot);
    json_decref(self->overview);
    free(self);
}
