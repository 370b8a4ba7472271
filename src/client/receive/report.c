#include "client/receive/report.h"

#include "base/pack.h"

enum {
    REPORT_DELAY_MS = 2,
    /* Fewer claims than this can wait, since the application will soon say that it wants more. */
    LEAST_CLAIMS = 16,
    SINGLE_ACKS_AT_ONCE = 512,
};

static rpc_channel_t *rpc_of(const queue_source_t *self)
{
    return &self->receiver->scope->rpc;
}

static delivery_log_acks_t *single_acks_of(const queue_source_t *self)
{
    return (delivery_log_acks_t *)(void *)self->extension.memory;
}

static uint64_t single_ack_at(const delivery_log_acks_t *acks, uint64_t index)
{
    return atomic_load_explicit(&acks->numbers[index % DELIVERY_LOG_ACKS], memory_order_relaxed);
}

/* Return the index after the run of consecutive numbers that starts at `index`. */
static uint64_t end_of_run(const delivery_log_acks_t *acks, uint64_t index, uint64_t end)
{
    while (++index < end && single_ack_at(acks, index) == single_ack_at(acks, index - 1) + 1)
        continue;
    return index;
}

static void pack_single_acks(queue_source_t *self, buffer_t *out)
{
    const delivery_log_acks_t *acks = single_acks_of(self);
    report_t *report = &self->report;
    uint64_t end = acks ? acks->written : 0;
    size_t run_count = 0;
    for (uint64_t index = report->single_acks; index < end; index = end_of_run(acks, index, end))
        run_count++;
    pack_array(out, 2 * run_count);
    if (run_count > 0)
        report->confirming_request = rpc_of(self)->next_number;
    for (uint64_t index = report->single_acks; index < end;) {
        pack_uint(out, single_ack_at(acks, index));
        index = end_of_run(acks, index, end);
        pack_uint(out, single_ack_at(acks, index - 1) + 1);
    }
    report->single_acks = end;
}

static void pack_report(queue_source_t *self, bool has_dropped, buffer_t *out)
{
    pack_uint(out, self->number);
    pack_text(out, self->delivery_log_name);
    pack_uint(out, self->report.delivered = delivery_log_delivered(self->delivery_log->turn));
    pack_uint(out, self->delivery_log->acknowledged);
    pack_bool(out, self->report.is_waiting = self->source.is_waiting);
    pack_bool(out, has_dropped);
    pack_single_acks(self, out);
}

void report_pack_last(queue_source_t *self, buffer_t *out)
{
    report_lose_link(self);
    list_remove(&self->report.due_link);
    pack_report(self, true, out);
}

static void write_report(queue_source_t *self, bool has_dropped)
{
    rpc_channel_t *rpc = rpc_of(self);
    list_remove(&self->report.due_link);
    if (!rpc->is_ready || !self->delivery_log)
        return;
    buffer_t *out = frame_writer_bytes(rpc->writer);
    command_pack(out, VERB_REPORT, 0, REPORT_FIELDS);
    pack_report(self, has_dropped, out);
    /* Later commands would be misread without the report, and a new link repeats it. */
    zjms_err_t err = frame_writer_hold(rpc->writer);
    if (err != ZJMS_OK)
        uplink_drop(rpc->uplink, err);
}

void reports_write(receivers_t *receivers)
{
    receivers->scope->rpc.has_reports = false;
    LIST_EACH (queue_source_t, self, &receivers->reports_due, report.due_link)
        write_report(self, false);
}

static void send_reports(void *user)
{
    receivers_t *receivers = user;
    rpc_channel_t *rpc = &receivers->scope->rpc;
    if (!rpc->has_reports)
        return;
    reports_write(receivers);
    if (rpc->is_ready)
        frame_writer_flush(rpc->writer);
}

void report_soon(queue_source_t *self)
{
    if (list_is_linked(&self->report.due_link))
        return;
    receivers_t *receivers = self->receiver->all;
    list_append(&receivers->reports_due, &self->report.due_link);
    receivers->scope->rpc.has_reports = true;
    if (!reactor_timer_is_running(&receivers->report_timer)) {
        receivers->report_timer = (reactor_timer_t){.fire = send_reports, .user = receivers};
        reactor_start_timer(receivers->scope->reactor, &receivers->report_timer, clock_boot_ms() + REPORT_DELAY_MS);
    }
}

static void report_now(queue_source_t *self)
{
    list_append(&self->receiver->all->reports_due, &self->report.due_link);
    rpc_of(self)->has_reports = true;
    send_reports(self->receiver->all);
}

void report_claim(queue_source_t *self, uint32_t delivery_count)
{
    uint64_t claims = self->delivered - self->report.delivered;
    uint64_t left = self->report.received - self->delivered;
    /* A message that comes again may be one that kills its consumer, so have each attempt counted. */
    if (delivery_count > 1 || claims >= MAX(left / 2, LEAST_CLAIMS))
        report_now(self);
    else
        report_soon(self);
}

void report_waiting(queue_source_t *self)
{
    if (!self->report.is_waiting || self->report.delivered != self->delivered)
        report_now(self);
}

static void on_synced(request_t *sync)
{
    queue_source_t *self = CONTAINER_OF(sync, queue_source_t, report.sync);
    if (sync->err == ZJMS_OK)
        single_acks_of(self)->read = MAX(single_acks_of(self)->read, self->report.syncing_acks);
    request_end(sync);
}

/* Acknowledgements stay in the ring until the dispatcher has answered a later request. */
static void note_confirmed(queue_source_t *self)
{
    if (rpc_of(self)->last_answered >= self->report.confirming_request)
        single_acks_of(self)->read = self->report.single_acks;
}

void report_single_ack(queue_source_t *self)
{
    delivery_log_acks_t *acks = single_acks_of(self);
    report_t *report = &self->report;
    /* The next dispatcher may not know the delivery. */
    self->receiver->has_lost_acks |= !self->is_attached;
    report_soon(self);
    if (acks->written - report->single_acks < SINGLE_ACKS_AT_ONCE && acks->written - acks->read < DELIVERY_LOG_ACKS / 4)
        return;
    note_confirmed(self);
    if (acks->written - acks->read >= DELIVERY_LOG_ACKS / 4 && !request_is_pending(&report->sync) &&
        rpc_of(self)->is_ready) {
        pack_uint(request_begin(&report->sync, rpc_of(self), VERB_SYNC, 1, ON_LOSS_FAIL), SYNC_SETTLEMENTS);
        report->sync.on_answer = on_synced;
        report->syncing_acks = acks->written;
        request_send(&report->sync);
    } else if (acks->written - report->single_acks >= SINGLE_ACKS_AT_ONCE) {
        report_now(self);
    }
}

void report_dropped(queue_source_t *self)
{
    queue_source_drop_buffered(self);
    write_report(self, true);
    frame_writer_flush(rpc_of(self)->writer);
}

void report_lose_link(queue_source_t *self)
{
    if (!single_acks_of(self))
        return;
    note_confirmed(self);
    self->report.single_acks = single_acks_of(self)->read;
}

void report_end(queue_source_t *self)
{
    if (list_is_linked(&self->report.due_link))
        report_now(self);
    request_end(&self->report.sync);
    self->report = (report_t){0};
}
