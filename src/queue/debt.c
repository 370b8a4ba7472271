#include "queue/debt.h"

#include "queue/journal.h"

typedef struct debt {
    queue_t *queue;
    host_t *lender;
    list_t link;
    uint64_t number; /* the lender's */
    ranges_t settled;
    ranges_t returned;
    bool is_unsure; /* a power cut may have lost the fate of some loans */
} debt_t;

static void debt_new(queue_t *queue, uint64_t number)
{
    debt_t *self = queue->debt = NEW(debt_t);
    self->queue = queue;
    self->lender = host_open(queue->engine, queue->partner);
    self->number = number;
    list_append(&self->lender->borrowed_queues, &self->link);
}

queue_t *debt_open(host_t *lender, uint64_t number)
{
    LIST_EACH (debt_t, debt, &lender->borrowed_queues, link)
        if (debt->number == number)
            return debt->queue;
    queue_t *queue = queue_new(lender->engine, slice_of("borrowed"), ROLE_BORROWED);
    queue->partner = lender->id;
    debt_new(queue, number);
    lender->newest_debt_batch = journal_hurry(lender->engine);
    return queue;
}

void debt_destroy(queue_t *queue)
{
    debt_t *self = queue->debt;
    if (!self)
        return;
    list_remove(&self->link);
    ranges_free(&self->settled);
    ranges_free(&self->returned);
    free(self);
    queue->debt = NULL;
}

void debts_forget(host_t *lender)
{
    LIST_EACH (debt_t, debt, &lender->borrowed_queues, link)
        queue_delete(debt->queue);
}

bool debt_is_clear(const queue_t *queue)
{
    const debt_t *self = queue->debt;
    return !self || (queue->held == 0 && ranges_are_empty(&self->settled) && ranges_are_empty(&self->returned));
}

/* debt = nil | [the lender's number for the queue, settled ranges, unsure] */
void debt_pack(buffer_t *out, const queue_t *queue)
{
    if (!queue->debt) {
        pack_nil(out);
        return;
    }
    pack_array(out, 3);
    pack_uint(out, queue->debt->number);
    ranges_pack(out, &queue->debt->settled);
    pack_bool(out, queue->debt->is_unsure);
}

void debt_restore(queue_t *queue, scan_t *scan)
{
    if (scan_nil(scan)) {
        if (queue->role == ROLE_BORROWED)
            scan_fail(scan);
        return;
    }
    uint32_t unknown_fields = scan_fields(scan, 3);
    debt_new(queue, scan_uint(scan));
    ranges_scan(scan, &queue->debt->settled);
    queue->debt->is_unsure = scan_bool(scan) || queue->engine->config.ledgers_lost;
    scan_skip(scan, unknown_fields);
    if (queue->engine->config.ledgers_lost)
        queue_save(queue);
}

static void remove_all(ranges_t *from, const ranges_t *removed)
{
    for (uint32_t i = 0; i < ranges_count(removed); i++)
        ranges_remove(from, ranges_at(removed, i).from, ranges_at(removed, i).to);
}

static void repaid(host_t *lender, slice_t context, zjms_err_t err, scan_t *results)
{
    (void)results;
    scan_t scan = scan_of(context);
    queue_t *queue = queue_find(lender->engine, scan_uint(&scan));
    if (err != ZJMS_OK || !queue)
        return;
    bool were_settled = scan_bool(&scan);
    ranges_t confirmed = {0};
    ranges_scan(&scan, &confirmed);
    remove_all(were_settled ? &queue->debt->settled : &queue->debt->returned, &confirmed);
    ranges_free(&confirmed);
    if (were_settled || queue->debt->is_unsure)
        queue_save(queue);
    queue->debt->is_unsure = false;
}

static void repay(const debt_t *self, const ranges_t *ranges, bool are_settled, int64_t delay_ms)
{
    static const ranges_t none;
    if (!self->lender->client)
        return;
    buffer_t *context;
    buffer_t *out = host_call(self->lender, HOST_REPAY, 3, repaid, &context);
    pack_uint(out, self->number);
    ranges_pack(out, are_settled ? ranges : &none);
    pack_array(out, are_settled ? 0 : ranges_count(ranges));
    for (uint32_t i = 0; i < ranges_count(ranges) && !are_settled; i++) {
        pack_array(out, 3);
        pack_uint(out, ranges_at(ranges, i).from);
        pack_uint(out, ranges_at(ranges, i).to);
        pack_int(out, delay_ms);
    }
    pack_uint(context, self->queue->number);
    pack_bool(context, are_settled);
    ranges_pack(context, ranges);
}

static void repay_synced(engine_t *engine, slice_t data)
{
    scan_t scan = scan_of(data);
    const queue_t *queue = queue_find(engine, scan_uint(&scan));
    ranges_t settled = {0};
    ranges_scan(&scan, &settled);
    if (queue)
        repay(queue->debt, &settled, true, 0);
    ranges_free(&settled);
}

static void repay_when_synced(const queue_t *queue, const ranges_t *settled)
{
    buffer_t *data = journal_then(queue->engine, repay_synced);
    pack_uint(data, queue->number);
    ranges_pack(data, settled);
}

void debt_settle(queue_t *queue, const span_t *span)
{
    ranges_t settled = {0};
    ranges_add(&settled, span->position, span_end(span));
    ranges_add_all(&queue->debt->settled, &settled);
    queue_save(queue);
    repay_when_synced(queue, &settled);
    ranges_free(&settled);
}

void debt_return(queue_t *queue, const span_t *span, int64_t delay_ms)
{
    ranges_t returned = {0};
    ranges_add(&returned, span->position, span_end(span));
    ranges_add_all(&queue->debt->returned, &returned);
    repay(queue->debt, &returned, false, delay_ms);
    ranges_free(&returned);
}

void debts_reconcile(host_t *lender)
{
    size_t count = 0;
    bool is_unsure = false;
    LIST_EACH (debt_t, self, &lender->borrowed_queues, link) {
        count++;
        is_unsure = is_unsure || self->is_unsure;
    }
    buffer_t *out = host_send(lender, HOST_RECONCILE, 2);
    pack_bool(out, is_unsure);
    pack_array(out, count);
    LIST_EACH (debt_t, self, &lender->borrowed_queues, link) {
        /* An old ledger can tell of a return whose messages were lent again since. */
        remove_all(&self->returned, &self->queue->busy);
        remove_all(&self->returned, &self->settled);
        ranges_t kept = {0};
        ranges_add_all(&kept, &self->queue->busy);
        ranges_add_all(&kept, &self->settled);
        ranges_add_all(&kept, &self->returned);
        pack_array(out, 2);
        pack_uint(out, self->number);
        ranges_pack(out, &kept);
        ranges_free(&kept);
    }
    LIST_EACH (debt_t, self, &lender->borrowed_queues, link) {
        repay(self, &self->returned, false, DELAY_OF_QUEUE);
        if (!ranges_are_empty(&self->settled))
            repay_when_synced(self->queue, &self->settled);
    }
}
