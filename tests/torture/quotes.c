/* The two workers of a topic with last values: one publishes, and the other subscribes afresh again and again. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "torture/worker_state.h"

enum { LARGEST_COMMIT = 20, LIVE_QUOTES = 30, LARGE_EVERY = 12, LARGEST_BODY = 64 << 10 };

/* Some are large enough to reach a subscriber on the same host through shared memory, alone or in a batch. */
static size_t fill_body(int64_t number, char body[LARGEST_BODY])
{
    size_t size = number % LARGE_EVERY == 0 ? LARGEST_BODY >> (number / LARGE_EVERY % 3) : 0;
    for (size_t i = 0; i < size; i++)
        body[i] = (char)((uint64_t)number + i / 61);
    return size;
}

static bool has_its_body(const zjms_message_t *quote, int64_t number)
{
    char expected[LARGEST_BODY];
    const void *body;
    size_t size;
    return zjms_message_get_bytes(quote, &body, &size) == ZJMS_OK && size == fill_body(number, expected) &&
           memcmp(body, expected, size) == 0;
}

static bool send_quote(worker_t *self, int key, int64_t number)
{
    zjms_message_t *quote;
    char body[LARGEST_BODY];
    size_t size = fill_body(number, body);
    PERSIST(self, zjms_message_new_bytes(body, size, &quote));
    PERSIST(self, zjms_message_set_property(quote, "key", zjms_int(key)));
    PERSIST(self, zjms_message_set_property(quote, "number", zjms_long(number)));
    PERSIST(self, zjms_message_set_property(quote, "life", zjms_long(self->life)));
    bool is_sent = SUCCEEDS(self, zjms_producer_send(self->producer, quote));
    zjms_message_destroy(&quote);
    return is_sent;
}

/* The higher keys change seldom, so that their values must last through many faults. */
void quoter_run(worker_t *self)
{
    for (;; pause_ms(RETRY_MS)) {
        int64_t numbers[QUOTE_KEYS] = {0};
        bool is_sent = true;
        for (int left = 1 + rand_r(&self->seed) % LARGEST_COMMIT; left > 0 && is_sent; left--) {
            int key = rand_r(&self->seed) % (rand_r(&self->seed) % 50 == 0 ? QUOTE_KEYS : 4);
            is_sent = send_quote(self, key, numbers[key] = ++self->diary->next_number);
        }
        if (!is_sent) {
            PERSIST(self, zjms_session_rollback(self->session));
        } else if (SUCCEEDS(self, zjms_session_commit(self->session))) {
            for (int key = 0; key < QUOTE_KEYS; key++)
                if (numbers[key] > 0)
                    self->board->quotes[key] = numbers[key];
        }
    }
}

typedef struct {
    int64_t number;
    int64_t life;
} quote_t;

static int64_t property_of(worker_t *self, zjms_message_t *message, const char *name)
{
    zjms_value_t value;
    PERSIST(self, zjms_message_get_property(message, name, ZJMS_LONG, &value));
    return value.integer;
}

_Noreturn static void complain(const char *complaint, int64_t key, int64_t number, int64_t other)
{
    fprintf(stderr, "key %lld has quote %lld, %s %lld\n", (long long)key, (long long)number, complaint,
            (long long)other);
    _exit(1);
}

/* Returns false if no quote came. */
static bool take_quote(worker_t *self, int64_t timeout_ms, quote_t seen[QUOTE_KEYS], bool *has_gap_p)
{
    zjms_message_t *message = worker_receive(self, timeout_ms);
    if (!message)
        return false;
    int64_t key = property_of(self, message, "key") % QUOTE_KEYS;
    quote_t quote = {property_of(self, message, "number"), property_of(self, message, "life")};
    *has_gap_p |= zjms_message_missed_unknown(message);
    if (!has_its_body(message, quote.number))
        complain("whose body is garbled, from life", key, quote.number, quote.life);
    zjms_message_destroy(&message);
    if (quote.life == seen[key].life && quote.number <= seen[key].number)
        complain("after", key, quote.number, seen[key].number);
    if (quote.number > seen[key].number)
        seen[key] = quote;
    return true;
}

static void check_as_newcomer(worker_t *self, const zjms_destination_t *topic)
{
    int64_t confirmed[QUOTE_KEYS];
    for (int key = 0; key < QUOTE_KEYS; key++)
        confirmed[key] = self->board->quotes[key];
    if (!SUCCEEDS(self, zjms_consumer_new(self->session, topic, NULL, &self->consumer)))
        return;
    quote_t seen[QUOTE_KEYS] = {0};
    bool has_gap = false;
    int count = 0;
    while (count < QUOTE_KEYS + LIVE_QUOTES && take_quote(self, IDLE_MS, seen, &has_gap))
        count++;
    /* With no message to carry it, the gap of a host that is cut off cannot be seen. */
    if (!has_gap && (count > 0 || self->host == SENDERS_HOST) && !self->board->ignores_syncs) {
        for (int key = 0; key < QUOTE_KEYS; key++)
            if (seen[key].number < confirmed[key])
                complain("though a confirmed one was", key, seen[key].number, confirmed[key]);
        self->board->snapshots++;
    }
    zjms_consumer_destroy(&self->consumer);
}

void newcomer_run(worker_t *self)
{
    zjms_destination_t *topic;
    PERSIST(self, zjms_destination_new(QUOTES, &topic));
    for (;; pause_ms(IDLE_MS))
        check_as_newcomer(self, topic);
}
