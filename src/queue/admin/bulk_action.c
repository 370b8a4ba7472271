#include "queue/admin/bulk_action.h"

#include "base/config/quantity.h"
#include "queue/backlog/backlog.h"
#include "queue/backlog/dead_letter.h"
#include "queue/delivery/job.h"
#include "queue/delivery/prefetch.h"
#include "queue/delivery/redelivery.h"
#include "queue/hosts/host.h"

/* An action on a queue this deep also logs its start, since a crash could come before its end. */
enum { DEEP_QUEUE = 10000, SELECTOR_SHOWN = 1000 };

typedef enum { ACTION_PURGE, ACTION_MOVE, ACTION_REQUEUE } action_t;

/* The job's `count` is how many messages it has purged or moved. */
typedef struct {
    action_t action;
    bool is_dry_run;
    bool includes_expired;
    uint64_t most;
    uint64_t expired; /* These dead letters stay, since their time to live has passed. */
    char target[NAME_BUFFER_SIZE];
    buffer_t terms; /* This is what the log says after the counts: the selector, and who asked. */
} bulk_t;

static void start(job_t *job)
{
    const bulk_t *self = job->state;
    if (self->is_dry_run)
        prefetch_add_positions(job->queue, &job->noted);
    job_start_with_all(job);
}

/* A dead letter goes back to its original queue, or only to the subscription in which it failed. */
static slice_t narrow_to_one_target(const bulk_t *self, page_slice_t *slice)
{
    if (self->action != ACTION_REQUEUE)
        return slice_of(self->target);
    slice_t subscription = dead_letter_subscription(*slice);
    uint32_t count = 1;
    while (count < slice->count &&
           slice_equals(subscription, dead_letter_subscription((page_slice_t){slice->page, slice->index + count, 1})))
        count++;
    slice->count = count;
    return slice_starts_with(subscription, NAME_SUBSCRIPTION) ? subscription : slice_of(self->target);
}

/* A plain queue is made when it is needed, but a subscription or temporary queue that has gone is not. */
static bool can_take_messages(engine_t *engine, slice_t name)
{
    return (name_is_queue(name) && !name_is_temporary(name)) || queue_newest(engine, name) || host_owning(engine, name);
}

/* Copy the slice's first messages to their target, and narrow it to those. Returns false if they stay instead. */
static bool copy_to_target(bulk_t *self, engine_t *engine, page_slice_t *slice)
{
    slice_t name = narrow_to_one_target(self, slice);
    bool stays_dead = name_is_dead_letters(name);
    int64_t expires_ms = stays_dead ? slice->page->batch.expires_ms : dead_letter_expiry(*slice);
    bool has_expired = expires_ms <= engine->now_ms;
    if (has_expired && !self->includes_expired) {
        self->expired += slice->count;
        return false;
    }
    queue_t *target;
    if (self->is_dry_run)
        return can_take_messages(engine, name);
    if (queue_route(engine, name, true, &target) != ZJMS_OK)
        return false;
    page_t *page = self->action == ACTION_REQUEUE ? dead_letter_revive(*slice) : page_slice_copy(*slice, 0);
    page->batch.expires_ms = has_expired ? NEVER : expires_ms;
    if (has_expired)
        page->batch.envelope.expiration_ms = 0;
    /* Otherwise the target's max_age could discard it on arrival. A dead letter's expiry counts from its birth. */
    if (!stays_dead || dead_letter_expiry(*slice) == slice->page->batch.expires_ms)
        page->batch.born_ms = engine->now_ms;
    target->counters.enqueued += slice->count;
    backlog_append(target, page, false);
    return true;
}

static bool take(job_t *job, page_slice_t slice)
{
    bulk_t *self = job->state;
    queue_t *queue = job->queue;
    slice.count = (uint32_t)MIN(slice.count, self->most - job->count);
    bool is_taken = job_narrow_to_one_state(job, &slice) != MESSAGE_HELD &&
                    (self->action == ACTION_PURGE || copy_to_target(self, queue->engine, &slice));
    queue_scan_pass(&job->unscanned, slice);
    job->count += is_taken ? slice.count : 0;
    if (is_taken && !self->is_dry_run) {
        redelivery_end_for(queue, (range_t){page_slice_position(slice), page_slice_position(slice) + slice.count});
        backlog_remove_slice(queue, slice);
    }
    return job->count < self->most;
}

static void log_action(const job_t *job, const char *outcome)
{
    static const char *const names[] = {"purge", "move", "requeue"};
    const bulk_t *self = job->state;
    engine_log(job->queue->engine, false, "%s of %s%s%s: %s%.*s", names[self->action], queue_title(job->queue).text,
               self->action == ACTION_MOVE ? " to " : "", self->action == ACTION_MOVE ? self->target : "", outcome,
               SLICE_ARGS(buffer_slice(&self->terms)));
}

static void reply_counts(const job_t *job)
{
    const bulk_t *self = job->state;
    buffer_t *out = reply_when_synced(job->queue->engine, job->reply_to, 1);
    pack_array(out, 1);
    pack_map(out, self->expired > 0 ? 2 : 1);
    pack_uint_column(out, "count", job->count);
    if (self->expired > 0)
        pack_uint_column(out, "expired", self->expired);
}

static void finish(job_t *job, bool is_abandoned)
{
    bulk_t *self = job->state;
    char outcome[80];
    snprintf(outcome, sizeof outcome, "%" PRIu64 " message%s %s%s", job->count, job->count == 1 ? "" : "s",
             self->action == ACTION_PURGE ? "purged" : "moved", is_abandoned ? " before it was cut short" : "");
    if (!self->is_dry_run)
        log_action(job, outcome);
    if (is_abandoned)
        job_reply_abandoned(job);
    else
        reply_counts(job);
    buffer_free(&self->terms);
    free(self);
}

static zjms_err_t read_switch(const admin_request_t *request, const char *key, bool *is_on_p)
{
    slice_t value = request_argument(request, key);
    *is_on_p = slice_is(value, "true");
    if (value.data && !*is_on_p && !slice_is(value, "false"))
        return error_set(ZJMS_EINVAL, "the argument \"%s\" must be true or false", key);
    return ZJMS_OK;
}

static zjms_err_t read_count(const admin_request_t *request, uint64_t *most_p)
{
    char *text = text_copy(request_argument(request, "count"));
    *most_p = UINT64_MAX;
    bool is_sound = !text || (quantity_parse_count(text, INT64_MAX, most_p) == ZJMS_OK && *most_p > 0);
    free(text);
    return is_sound ? ZJMS_OK : error_set(ZJMS_EINVAL, "the count must be a whole number above 0");
}

static zjms_err_t read_selector(const admin_request_t *request, selector_t **selector_p)
{
    slice_t text = request_argument(request, "selector");
    zjms_err_t err = selector_compile(text, selector_p);
    /* An unset variable in a script must not select everything. */
    if (err == ZJMS_OK && text.data && !*selector_p)
        return error_set(ZJMS_ESELECTOR, "the selector is empty; leave it out to take every message");
    if (err == ZJMS_OK && *selector_p && (err = selector_check_delivery_mode(*selector_p)) != ZJMS_OK)
        selector_destroy(selector_p);
    return err;
}

static zjms_err_t check_target(engine_t *engine, const queue_t *queue, const bulk_t *self)
{
    queue_t *target;
    if (self->action != ACTION_MOVE)
        return ZJMS_OK;
    if (strcmp(queue->name, self->target) == 0)
        return error_set(ZJMS_EINVAL, "%s cannot be moved to itself", self->target);
    return self->is_dry_run ? ZJMS_OK : queue_route(engine, slice_of(self->target), false, &target);
}

static zjms_err_t begin(const admin_request_t *request, queue_t *queue, action_t action, const char *target)
{
    static const job_kind_t changing = {start, take, finish, BUSY_FIND, true};
    static const job_kind_t counting = {start, take, finish, BUSY_FIND, false};
    bulk_t bulk = {.action = action};
    selector_t *selector = NULL;
    zjms_err_t err;
    snprintf(bulk.target, sizeof bulk.target, "%s", target);
    if ((err = request_check_texts(request)) != ZJMS_OK || (err = read_count(request, &bulk.most)) != ZJMS_OK ||
        (err = read_switch(request, "dry_run", &bulk.is_dry_run)) != ZJMS_OK ||
        (err = read_switch(request, "include_expired", &bulk.includes_expired)) != ZJMS_OK ||
        (err = read_selector(request, &selector)) != ZJMS_OK ||
        (err = check_target(request->engine, queue, &bulk)) != ZJMS_OK) {
        selector_destroy(&selector);
        return err;
    }
    slice_t text = request_argument(request, "selector");
    buffer_printf(&bulk.terms, ", at the request of %s", request->who);
    if (selector)
        buffer_printf(&bulk.terms, ", with the selector %.*s", (int)MIN(text.size, SELECTOR_SHOWN), text.data);
    job_t *job = job_new(queue, bulk.is_dry_run ? &counting : &changing, request->reply_to);
    job->selector = selector;
    job->follows_delayed = true;
    job->state = memcpy(NEW(bulk_t), &bulk, sizeof bulk);
    if (!bulk.is_dry_run && queue->count >= DEEP_QUEUE)
        log_action(job, "begun");
    return ZJMS_OK;
}

zjms_err_t bulk_purge_queue(const admin_request_t *request)
{
    queue_t *queue;
    zjms_err_t err = request_find_queue(request, "name", &queue);
    return queue ? begin(request, queue, ACTION_PURGE, "") : err;
}

zjms_err_t bulk_purge_subscription(const admin_request_t *request)
{
    queue_t *queue;
    zjms_err_t err = request_find_subscription(request, false, &queue);
    return queue ? begin(request, queue, ACTION_PURGE, "") : err;
}

zjms_err_t bulk_move(const admin_request_t *request)
{
    char target[NAME_BUFFER_SIZE];
    queue_t *queue = NULL;
    zjms_err_t err = request_queue_name(request, "to", target);
    if (err == ZJMS_OK)
        err = request_find_queue(request, "from", &queue);
    return queue ? begin(request, queue, ACTION_MOVE, target) : err;
}

zjms_err_t bulk_requeue(const admin_request_t *request)
{
    char name[NAME_BUFFER_SIZE];
    char origin[NAME_BUFFER_SIZE];
    queue_t *queue = NULL;
    zjms_err_t err = request_queue_name(request, "name", name);
    if (err != ZJMS_OK)
        return err;
    size_t skipped = NAME_PREFIX_SIZE + (name_is_dead_letters(slice_of(name)) ? strlen(NAME_DEAD_LETTERS) : 0);
    snprintf(origin, sizeof origin, NAME_QUEUE "%.*s", NAME_MAX_SIZE, name + skipped);
    snprintf(name, sizeof name, NAME_QUEUE NAME_DEAD_LETTERS "%.*s", NAME_MAX_SIZE, origin + NAME_PREFIX_SIZE);
    if ((err = name_check(slice_of(origin), false)) == ZJMS_OK)
        err = request_find_named(request, name, &queue);
    return queue ? begin(request, queue, ACTION_REQUEUE, origin) : err;
}
