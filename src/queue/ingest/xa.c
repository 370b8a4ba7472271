#include "queue/ingest/xa.h"

#include "queue/core/write_batch.h"
#include "queue/delivery/settle.h"
#include "queue/ingest/state.h"

enum { XID_PART_SIZE = 64, BRANCH_NAME_SIZE = 24 + 4 * XID_PART_SIZE, DEFAULT_TIMEOUT_MS = 10 * 60 * 1000 };

/* These numbers are stored, so they must not change. */
typedef enum {
    BRANCH_OPEN = 0,
    BRANCH_PREPARED = 1,
    BRANCH_FORCED_COMMIT = 2,
    BRANCH_FORCED_ROLLBACK = 3
} branch_state_t;

typedef struct branch {
    engine_t *engine;
    char name[BRANCH_NAME_SIZE];
    buffer_t xid;
    branch_state_t state;
    uint32_t associations;
    bool has_live_work; /* A client is holding live messages until the branch is decided. */
    char *client_id;
    char *user; /* This is who started it, or NULL. */
    int64_t started_wall_ms;
    engine_timer_t timer;
    work_t work;
} branch_t;

typedef struct {
    client_t *client;
    xa_step_t step;
    slice_t xid;
    char name[BRANCH_NAME_SIZE];
    uint64_t transaction;
    scan_t unacked;
    int64_t timeout_ms;
    bool has_live_work;
    bool knows_heuristics;
} xa_request_t;

static bool name_xid(slice_t xid, char name[BRANCH_NAME_SIZE])
{
    scan_t scan = scan_of(xid);
    scan_fields(&scan, 3);
    int size = snprintf(name, BRANCH_NAME_SIZE, "%" PRId64, scan_int(&scan));
    for (int part = 0; part < 2; part++) {
        slice_t bytes = scan_bin(&scan);
        if (bytes.size > XID_PART_SIZE)
            return false;
        size += snprintf(name + size, 2, ":");
        for (size_t i = 0; i < bytes.size; i++)
            size += snprintf(name + size, 3, "%02x", (uint8_t)bytes.data[i]);
    }
    return !scan.failed;
}

static branch_t *branch_new(engine_t *engine, slice_t xid, const char *client_id)
{
    branch_t *self = NEW(branch_t);
    self->engine = engine;
    self->client_id = text_copy(slice_of(client_id));
    self->started_wall_ms = engine->wall_ms;
    name_xid(xid, self->name);
    buffer_append(&self->xid, xid.data, xid.size);
    list_init(&self->work.pages);
    zhashx_insert(engine->ingest->branches, self->name, self);
    return self;
}

static void branch_destroy(branch_t *self)
{
    timer_cancel(&self->engine->timers, &self->timer);
    zhashx_delete(self->engine->ingest->branches, self->name);
    work_free(self->engine, &self->work);
    buffer_free(&self->xid);
    free(self->client_id);
    free(self->user);
    free(self);
}

void xa_destroy_all(engine_t *engine)
{
    for (branch_t *branch; (branch = zhashx_first(engine->ingest->branches));)
        branch_destroy(branch);
}

static void branch_forget(branch_t *self)
{
    if (self->state != BRANCH_OPEN) {
        write_batch_unset_record(self->engine, RECORD_BRANCH, slice_of(self->name));
        self->engine->ingest->branches_write_batch = write_batch_pending(self->engine);
    }
    branch_destroy(self);
}

work_t *xa_work(branch_t *self)
{
    return &self->work;
}

/*
 * record = [xid, state, client id, started, clocks, delivery ranges, [message batch...], staging area | 0, user]
 * Only a record of store format 1 has message batches, and it has no staging area.
 */
static void branch_save(branch_t *self)
{
    work_store(self->engine, &self->work, self->client_id);
    buffer_t value = {0};
    pack_array(&value, 9);
    buffer_append(&value, self->xid.data, self->xid.size);
    pack_uint(&value, self->state);
    pack_text(&value, self->client_id);
    pack_int(&value, self->started_wall_ms);
    engine_pack_clocks(self->engine, &value);
    delivery_ranges_pack(&value, &self->work.unacked.list);
    pack_array(&value, 0);
    pack_uint(&value, self->work.staging ? staging_number(self->work.staging) : 0);
    pack_text(&value, self->user);
    write_batch_set_record(self->engine, RECORD_BRANCH, slice_of(self->name), &value, NEVER);
    self->engine->ingest->branches_write_batch = write_batch_pending(self->engine);
}

zjms_err_t xa_restore(engine_t *engine, slice_t value)
{
    scan_t scan = scan_of(value);
    uint32_t later_fields = scan_fields(&scan, 7);
    branch_t *self = branch_new(engine, scan_skip(&scan, 1), NULL);
    self->state = (branch_state_t)scan_uint_up_to(&scan, BRANCH_FORCED_ROLLBACK);
    self->client_id = text_copy(scan_str_or_nil(&scan));
    self->started_wall_ms = scan_int(&scan);
    int64_t offset_ms = engine_scan_clocks(engine, &scan);
    for (uint32_t count = scan_array(&scan); count > 0; count--) {
        delivery_range_t range = delivery_range_scan(&scan);
        delivery_range_hold_restored(engine, &range);
        delivery_ranges_push(engine, &self->work.unacked, range);
    }
    batch_t batch;
    for (uint32_t count = scan_array(&scan); count > 0 && batch_scan(&scan, &batch); count--) {
        batch_shift_clock(&batch, offset_ms);
        page_t *page = page_new(&batch, 0);
        if (page)
            work_add_page(engine, &self->work, page, queue_named(engine, batch.envelope.destination));
        else
            scan_fail(&scan);
    }
    uint64_t staging = later_fields > 0 ? scan_uint(&scan) : 0;
    self->user = later_fields > 1 ? text_copy(scan_str_or_nil(&scan)) : NULL;
    if (staging != 0)
        self->work.staging = staging_claim(engine, staging);
    return scan.failed ? error_set(ZJMS_ECORRUPT, "the record of XA branch %s cannot be read", self->name) : ZJMS_OK;
}

static void branch_fail(branch_t *self, zjms_err_t err)
{
    work_fail(self->engine, &self->work, err);
    work_roll_back(self->engine, &self->work, DELAY_OF_QUEUE);
}

static void time_out(engine_timer_t *timer)
{
    branch_t *self = CONTAINER_OF(timer, branch_t, timer);
    bool was_failed = self->work.failure != NULL;
    branch_fail(self, error_set(ZJMS_EROLLEDBACK, "it was not prepared within its timeout"));
    if (was_failed && self->associations == 0)
        branch_forget(self);
    else
        timer_set(&self->engine->timers, timer, self->engine->now_ms + DEFAULT_TIMEOUT_MS, time_out);
}

void xa_abandon(engine_transaction_t *transaction)
{
    branch_t *self = transaction->branch;
    if (!self)
        return;
    self->associations--;
    transaction->branch = NULL;
    branch_fail(self, error_set(ZJMS_EROLLEDBACK, "a session was lost while it worked in the branch"));
}

/* A user sees only the branches that it started. */
static bool is_visible(const branch_t *self, const client_t *client)
{
    return !client->user || text_equals(self->user, client->user->owner);
}

static zjms_err_t check_count(const client_t *client)
{
    zhashx_t *branches = client->engine->ingest->branches;
    uint64_t count = 0;
    if (client->user && zhashx_size(branches) >= client->user->max_objects)
        for (branch_t *branch = zhashx_first(branches); branch; branch = zhashx_next(branches))
            count += is_visible(branch, client);
    zjms_err_t err = user_check_count(client->user, count, "XA branches");
    return err != ZJMS_OK ? err : engine_check_count(client->engine, zhashx_size(branches), "XA branches");
}

static zjms_err_t associate(const xa_request_t *request, branch_t *self)
{
    engine_t *engine = request->client->engine;
    connection_t *connection = request->client->connection;
    engine_transaction_t *transaction = transaction_find(connection, request->transaction);
    if (request->transaction == 0 || (transaction && transaction->branch))
        return error_set(ZJMS_ESTATE, "the session is in a branch already");
    if (request->step == XA_STEP_START && self)
        return error_set(ZJMS_EEXISTS, "there is a branch %s already", request->name);
    if (self && self->state != BRANCH_OPEN)
        return error_set(ZJMS_ESTATE, "branch %s is prepared, so no more work can join it", request->name);
    if (self && self->work.failure)
        return error_set(ZJMS_EROLLEDBACK, "branch %s can only roll back: %s", self->name, self->work.failure->detail);
    if (!self) {
        if (check_count(request->client) != ZJMS_OK)
            return ZJMS_ERESOURCE;
        self = branch_new(engine, request->xid, connection->client_id);
        self->user = text_copy(slice_of(user_owner(request->client->user)));
        int64_t timeout_ms = request->timeout_ms != 0 ? request->timeout_ms : DEFAULT_TIMEOUT_MS;
        timer_set(&engine->timers, &self->timer, time_after(engine->now_ms, timeout_ms), time_out);
    }
    self->associations++;
    transaction_open(connection, request->transaction)->branch = self;
    return ZJMS_OK;
}

static zjms_err_t dissociate(const xa_request_t *request, branch_t *self)
{
    engine_t *engine = request->client->engine;
    connection_t *connection = request->client->connection;
    engine_transaction_t *transaction = transaction_find(connection, request->transaction);
    if (!transaction || !transaction->branch) {
        if (transaction)
            transaction_destroy(transaction);
        unacked_retry(connection, request->unacked, DELAY_OF_QUEUE);
        return error_set(ZJMS_EROLLEDBACK, "branch %s was rolled back when the dispatcher restarted", request->name);
    }
    if (transaction->branch != self)
        return error_set(ZJMS_ESTATE, "the session is not working in branch %s", request->name);
    work_t *work = &transaction->work;
    uint64_t write_batch;
    if (!unacked_collect(connection, request->unacked, &work->unacked, &write_batch))
        work_fail(engine, work,
                  error_set(ZJMS_EROLLEDBACK, "the dispatcher no longer holds the messages that the branch received"));
    for (uint32_t i = 0; i < work->unacked.list.count; i++)
        delivery_range_note_delivered(engine, delivery_ranges_at(&work->unacked, i));
    delivery_ranges_move(engine, &work->unacked, &self->work.unacked, work->unacked.count);
    if (work->failure || self->work.failure)
        branch_fail(self, error_restore(self->work.failure ? self->work.failure : work->failure));
    self->has_live_work |= request->has_live_work;
    self->associations--;
    transaction_destroy(transaction);
    if (request->step == XA_STEP_FAIL)
        branch_fail(self, error_set(ZJMS_EROLLEDBACK, "its work was ended as failed"));
    else if (self->work.failure)
        return error_set(ZJMS_EROLLEDBACK, "branch %s can only roll back: %s", self->name, self->work.failure->detail);
    return ZJMS_OK;
}

/* Check that an open branch can be prepared or committed. If it never can be, it is forgotten. */
static zjms_err_t check_complete(branch_t *self)
{
    if (self->associations > 0)
        return error_set(ZJMS_ESTATE, "a session is still working in branch %s; end that first", self->name);
    if (!self->work.failure)
        return ZJMS_OK;
    error_record(0, "branch %s was rolled back: %s", self->name, self->work.failure->detail);
    branch_forget(self);
    return ZJMS_EROLLEDBACK;
}

static zjms_err_t prepare(branch_t *self, bool *was_empty)
{
    if (self->state != BRANCH_OPEN)
        return error_set(ZJMS_ESTATE, "branch %s is prepared already", self->name);
    zjms_err_t err = check_complete(self);
    if (err != ZJMS_OK)
        return err;
    *was_empty = list_is_empty(&self->work.pages) && !self->work.staging && self->work.unacked.count == 0 &&
                 !self->has_live_work;
    if (*was_empty) {
        branch_forget(self);
        return ZJMS_OK;
    }
    self->state = BRANCH_PREPARED;
    timer_cancel(&self->engine->timers, &self->timer);
    branch_save(self);
    return ZJMS_OK;
}

static bool is_heuristic(const branch_t *self)
{
    return self->state >= BRANCH_FORCED_COMMIT;
}

/* A client that does not know the heuristic error codes is told only whether the outcome is the one it asked for. */
static zjms_err_t report_heuristic(const xa_request_t *request, branch_t *self)
{
    bool was_committed = self->state == BRANCH_FORCED_COMMIT;
    zjms_err_t err = was_committed ? ZJMS_EHEURCOM : ZJMS_EHEURRB;
    if (!request->knows_heuristics && was_committed == (request->step != XA_STEP_ROLLBACK)) {
        branch_forget(self);
        return ZJMS_OK;
    }
    if (!request->knows_heuristics)
        err = was_committed ? ZJMS_ESTATE : ZJMS_EROLLEDBACK;
    return error_set(err, "an administrator %s branch %s; forget it", was_committed ? "committed" : "rolled back",
                     self->name);
}

static zjms_err_t forget_heuristic(branch_t *self)
{
    if (!is_heuristic(self))
        return error_set(ZJMS_ESTATE, "only a branch that an administrator completed can be forgotten");
    branch_forget(self);
    return ZJMS_OK;
}

static zjms_err_t commit(branch_t *self, bool is_one_phase, staging_t **staging_p)
{
    if (is_one_phase != (self->state == BRANCH_OPEN))
        return error_set(ZJMS_ESTATE, "branch %s is %s", self->name,
                         is_one_phase ? "prepared, so it cannot commit in one phase" : "not prepared");
    zjms_err_t err = check_complete(self);
    if (err != ZJMS_OK)
        return err;
    engine_save(self->engine);
    *staging_p = work_commit(self->engine, &self->work, self->client_id);
    branch_forget(self);
    return ZJMS_OK;
}

static void retry_ranges(engine_t *engine, slice_t ranges)
{
    for (delivery_range_t range; ranges.size > 0; ranges = slice_after(ranges, sizeof range)) {
        memcpy(&range, ranges.data, sizeof range);
        delivery_range_retry(engine, &range, DELAY_OF_QUEUE);
    }
}

/* Until a prepared branch's rollback is synced, a crash gives it its messages again, so nobody else may have them. */
static void undo_work(branch_t *self)
{
    engine_t *engine = self->engine;
    delivery_ranges_t *unacked = &self->work.unacked;
    if (self->state == BRANCH_PREPARED && unacked->count > 0) {
        for (uint32_t i = 0; i < unacked->list.count; i++)
            delivery_range_note_delivered(engine, delivery_ranges_at(unacked, i));
        buffer_t *ranges = on_next_sync(engine, retry_ranges, NO_ARGS);
        for (uint32_t i = 0; i < unacked->list.count; i++)
            buffer_append(ranges, delivery_ranges_at(unacked, i), sizeof(delivery_range_t));
        delivery_ranges_free(engine, unacked);
    }
    work_roll_back(engine, &self->work, DELAY_OF_QUEUE);
}

static zjms_err_t roll_back(branch_t *self)
{
    if (self->associations > 0) {
        /* A transaction manager may roll back at any time. The sessions find out when they end their work. */
        branch_fail(self, error_set(ZJMS_EROLLEDBACK, "its transaction manager rolled it back"));
        return ZJMS_OK;
    }
    undo_work(self);
    branch_forget(self);
    return ZJMS_OK;
}

static zjms_err_t take_step(const xa_request_t *request, bool *was_empty, staging_t **staging_p)
{
    branch_t *self = zhashx_lookup(request->client->engine->ingest->branches, request->name);
    if (self && !is_visible(self, request->client))
        return error_set(ZJMS_ESECURITY, "user %s did not start branch %s", request->client->user->name, request->name);
    if (request->step == XA_STEP_END || request->step == XA_STEP_FAIL)
        return dissociate(request, self);
    if (request->step == XA_STEP_START || (self && request->step == XA_STEP_JOIN))
        return associate(request, self);
    if (!self)
        return error_set(ZJMS_ENOTFOUND, "there is no branch %s", request->name);
    if (request->step == XA_STEP_PREPARE)
        return prepare(self, was_empty);
    if (request->step == XA_STEP_FORGET)
        return forget_heuristic(self);
    if (is_heuristic(self))
        return report_heuristic(request, self);
    if (request->step == XA_STEP_ROLLBACK)
        return roll_back(self);
    return commit(self, request->step == XA_STEP_COMMIT_ONE_PHASE, staging_p);
}

static size_t count_in_state(const engine_t *engine, branch_state_t first, branch_state_t last)
{
    size_t count = 0;
    for (branch_t *branch = zhashx_first(engine->ingest->branches); branch;
         branch = zhashx_next(engine->ingest->branches))
        count += branch->state >= first && branch->state <= last;
    return count;
}

size_t xa_count_prepared(engine_t *engine)
{
    return count_in_state(engine, BRANCH_PREPARED, BRANCH_PREPARED);
}

size_t xa_count_undecided(const engine_t *engine)
{
    return count_in_state(engine, BRANCH_OPEN, BRANCH_PREPARED);
}

static void recover(const client_t *client, reply_address_t reply_to)
{
    zhashx_t *branches = client->engine->ingest->branches;
    size_t count = 0;
    for (branch_t *branch = zhashx_first(branches); branch; branch = zhashx_next(branches))
        count += branch->state != BRANCH_OPEN && is_visible(branch, client);
    buffer_t *out = reply_when_synced(client->engine, reply_to, 1);
    pack_array(out, count);
    for (branch_t *branch = zhashx_first(branches); branch; branch = zhashx_next(branches))
        if (branch->state != BRANCH_OPEN && is_visible(branch, client))
            buffer_append(out, branch->xid.data, branch->xid.size);
}

zjms_err_t handle_xa(client_t *client, command_t *command)
{
    scan_t *fields = &command->fields;
    xa_request_t request = {.client = client, .step = (xa_step_t)scan_uint_up_to(fields, XA_STEP_RECOVER)};
    request.xid = scan_skip(fields, 1);
    request.transaction = scan_uint(fields);
    request.unacked = unacked_scan(fields);
    request.timeout_ms = scan_int(fields);
    uint64_t oldest_request = scan_uint(fields);
    request.has_live_work = scan_more(fields) && scan_bool(fields);
    request.knows_heuristics = scan_more(fields) && scan_bool(fields);
    if (fields->failed || command->request == 0)
        return error_malformed();
    if (request.step == XA_STEP_RECOVER) {
        recover(client, reply_address_of(client, command));
        return ZJMS_OK;
    }
    if (!name_xid(request.xid, request.name))
        return error_set(ZJMS_EINVAL, "an xid is a format id and two parts of at most %d bytes", XID_PART_SIZE);
    bool was_empty = false;
    staging_t *staging = NULL;
    bool is_decisive = request.step >= XA_STEP_PREPARE;
    if (!connection_has_done(client->connection, command->request, oldest_request)) {
        zjms_err_t err = take_step(&request, &was_empty, &staging);
        if (err != ZJMS_OK) {
            /*
             * "No such branch" may result from a commit that a crash could still undo, so that reply waits for the
             * sync.
             */
            (is_decisive ? reply_error_when_synced : reply_error)(client->engine, reply_address_of(client, command),
                                                                  err);
            return ZJMS_OK;
        }
        if (is_decisive && !was_empty)
            connection_note_done(client->connection, command->request);
    }
    if (staging) {
        staging_confirm(client->engine, staging, reply_address_of(client, command));
        return ZJMS_OK;
    }
    uint32_t result_count = request.step == XA_STEP_PREPARE;
    buffer_t *out =
        (is_decisive ? reply_when_synced : reply_now)(client->engine, reply_address_of(client, command), result_count);
    if (result_count > 0)
        pack_bool(out, was_empty);
    return ZJMS_OK;
}

void xa_list(engine_t *engine, reply_address_t reply_to)
{
    static const char *const states[] = {
        [BRANCH_PREPARED] = "prepared", [BRANCH_FORCED_COMMIT] = "committed", [BRANCH_FORCED_ROLLBACK] = "rolled-back"};
    buffer_t *out = reply_after(engine, engine->ingest->branches_write_batch, reply_to, 1);
    pack_array(out, count_in_state(engine, BRANCH_PREPARED, BRANCH_FORCED_ROLLBACK));
    for (branch_t *branch = zhashx_first(engine->ingest->branches); branch;
         branch = zhashx_next(engine->ingest->branches)) {
        if (branch->state == BRANCH_OPEN)
            continue;
        pack_map(out, 6);
        pack_text_column(out, "xid", branch->name);
        pack_text_column(out, "state", states[branch->state]);
        pack_text(out, "user");
        pack_str(out, owner_name(branch->user));
        pack_uint_column(out, "sends", work_count_sends(&branch->work));
        pack_uint_column(out, "receives", branch->work.unacked.count);
        pack_uint_column(out, "age_ms", (uint64_t)MAX(engine->wall_ms - branch->started_wall_ms, 0));
    }
}

static branch_t *find_named(engine_t *engine, slice_t name)
{
    char text[BRANCH_NAME_SIZE];
    snprintf(text, sizeof text, "%.*s", SLICE_ARGS(name));
    return zhashx_lookup(engine->ingest->branches, text);
}

zjms_err_t xa_forget(engine_t *engine, slice_t name)
{
    branch_t *self = find_named(engine, name);
    return self ? forget_heuristic(self)
                : error_set(ZJMS_ENOTFOUND, "no branch has that xid; \"zjms-admin xa list\" shows them");
}

zjms_err_t xa_force(engine_t *engine, slice_t name, bool should_commit)
{
    branch_t *self = find_named(engine, name);
    if (!self || self->state != BRANCH_PREPARED)
        return error_set(ZJMS_ENOTFOUND, "no prepared branch has that xid; \"zjms-admin xa list\" shows them");
    engine_save(engine);
    if (should_commit)
        work_commit(engine, &self->work, self->client_id);
    else
        undo_work(self);
    self->state = should_commit ? BRANCH_FORCED_COMMIT : BRANCH_FORCED_ROLLBACK;
    branch_save(self);
    return ZJMS_OK;
}
