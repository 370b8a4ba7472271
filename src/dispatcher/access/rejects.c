#include "dispatcher/access/rejects.h"

#include "base/containers/deque.h"
#include "base/numbers.h"
#include "wire/batch.h"

enum { LEAST_SWEEP_SIZE = 16 };

typedef struct {
    uint64_t consumer;
    uint64_t terms;
    uint64_t first; /* the number of the delivery whose digest is first */
    deque_t digests;
} deliveries_t;

static uint64_t digest_of(const login_t *login, const slice_t *parts, size_t count)
{
    return crypto_short_digest(login->access->digest_key.bytes, parts, count);
}

/* The parts that name the dead-letter queue and the message's way back. */
static uint64_t digest_of_terms(const login_t *login, scan_t *terms)
{
    slice_t parts[3] = {scan_str(terms)};
    scan_skip(terms, 1);
    if (!scan_nil(terms) && scan_array(terms) > 1) {
        parts[1] = scan_str(terms);
        parts[2] = scan_skip(terms, 1);
    }
    return digest_of(login, parts, COUNT_OF(parts));
}

static uint64_t digest_of_envelope(const login_t *login, const envelope_t *envelope)
{
    const int64_t numbers[] = {envelope->priority, envelope->persistent, envelope->timestamp_ms,
                               envelope->expiration_ms, envelope->delivery_time_ms};
    const slice_t parts[] = {
        envelope->destination, uid_slice(&envelope->origin), envelope->user, {(const char *)numbers, sizeof numbers}};
    return digest_of(login, parts, COUNT_OF(parts));
}

static uint64_t digest_of_message(const login_t *login, uint64_t envelope, uint64_t sequence, slice_t message)
{
    const uint64_t numbers[] = {envelope, sequence};
    const slice_t parts[] = {{(const char *)numbers, sizeof numbers}, message};
    return digest_of(login, parts, COUNT_OF(parts));
}

static void erase(login_t *login, deliveries_t *self, uint64_t index, uint64_t count)
{
    if (count > 0)
        DEQUE_ERASE(uint64_t, &self->digests, (uint32_t)index, (uint32_t)count);
    login->digests_size -= count * sizeof(uint64_t);
}

static void forget(login_t *login, deliveries_t *self)
{
    erase(login, self, 0, self->digests.count);
    zhashx_delete(login->deliveries, &self->consumer);
    deque_free(&self->digests);
    free(self);
}

static void forget_released(login_t *login)
{
    zlistx_t *all = must_have(zhashx_values(login->deliveries));
    for (deliveries_t *self = zlistx_first(all); self; self = zlistx_next(all))
        if (engine_first_unsettled(login->client, self->consumer) == UINT64_MAX)
            forget(login, self);
    zlistx_destroy(&all);
}

void rejects_note_consumer(login_t *login, uint64_t consumer, scan_t terms)
{
    if (!login->deliveries)
        login->deliveries = map_by_number();
    if (zhashx_size(login->deliveries) >= LEAST_SWEEP_SIZE + 2 * login->usage.consumers)
        forget_released(login);
    deliveries_t *self = map_find_number(login->deliveries, consumer);
    /* The engine refuses a number that is in use, and that consumer keeps its terms. */
    if (self && engine_first_unsettled(login->client, consumer) != UINT64_MAX)
        return;
    if (self)
        forget(login, self);
    self = NEW(deliveries_t);
    *self = (deliveries_t){.consumer = consumer, .terms = digest_of_terms(login, &terms)};
    zhashx_insert(login->deliveries, &self->consumer, self);
}

void rejects_note_delivery(login_t *login, scan_t fields)
{
    deliveries_t *self = map_find_number(login->deliveries, scan_uint(&fields));
    scan_skip(&fields, 1);
    uint64_t number = scan_uint(&fields);
    scan_skip(&fields, 1);
    batch_t batch;
    if (!self || !batch_scan(&fields, &batch))
        return;
    /* After a recall the numbers are given out again. */
    uint64_t kept = number - self->first <= self->digests.count ? number - self->first : 0;
    erase(login, self, kept, self->digests.count - kept);
    self->first = number - kept;
    uint64_t settled = less_or_zero(engine_first_unsettled(login->client, self->consumer), self->first);
    erase(login, self, 0, MIN(settled, kept));
    self->first += MIN(settled, kept);

    uint64_t envelope = digest_of_envelope(login, &batch.envelope);
    scan_t messages = scan_of(batch.messages);
    for (uint32_t i = 0; i < batch.count; i++)
        *(uint64_t *)must_have(DEQUE_TRY_INSERT(uint64_t, &self->digests, self->digests.count)) =
            digest_of_message(login, envelope, batch.envelope.sequence + i, scan_skip(&messages, 1));
    login->digests_size += batch.count * sizeof(uint64_t);
}

zjms_err_t rejects_check(const login_t *login, uint64_t consumer, uint64_t number, scan_t *fields)
{
    batch_t batch;
    scan_skip(fields, 3); /* the oldest request, the reason and the exit status */
    bool is_readable = batch_scan(fields, &batch);
    const deliveries_t *self = login->deliveries ? map_find_number(login->deliveries, consumer) : NULL;
    if (!self || number - self->first >= self->digests.count)
        return error_set(ZJMS_EROLLEDBACK,
                         "the dispatcher no longer holds the message for this consumer, and will deliver it again");
    if (is_readable && digest_of_terms(login, fields) == self->terms &&
        digest_of_message(login, digest_of_envelope(login, &batch.envelope), batch.envelope.sequence, batch.messages) ==
            *DEQUE_AT(uint64_t, &self->digests, (uint32_t)(number - self->first)))
        return ZJMS_OK;
    return error_set(ZJMS_ESECURITY, "the rejected message or its source is not the one that was delivered");
}

void rejects_free(login_t *login)
{
    for (deliveries_t *self; login->deliveries && (self = zhashx_first(login->deliveries));)
        forget(login, self);
    zhashx_destroy(&login->deliveries);
}
