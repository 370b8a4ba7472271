#include "bench/role.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/numbers.h"
#include "bench/timing.h"

enum { BRAKE_NS = 100000 };

void role_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("bench: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

void role_init(role_t *self, tally_t *tally)
{
    self->tally = tally;
    self->open_streams = (uint32_t)(self->load->producers * self->load->lanes);
    self->expected = calloc(self->open_streams, sizeof *self->expected);
    self->body = malloc(self->load->body_size);
    require(self->expected && self->body);
    if (self->load->varies >= VARY_DELAY)
        require((self->was_taken = calloc(self->load->backlog, sizeof *self->was_taken)));
    for (size_t i = 0; i < self->load->body_size; i++)
        self->body[i] = (char)('a' + i % 26);
}

void role_ready(role_t *self)
{
    self->tally->ready = true;
}

void role_record(role_t *self, int64_t elapsed_ns)
{
    board_t *board = self->board;
    uint64_t count = atomic_load_explicit(&board->samples.count, memory_order_relaxed);
    if (board->phase != PHASE_MEASURING || count == MAX_SAMPLES)
        return;
    board->sample_ns[count] = elapsed_ns;
    atomic_store_explicit(&board->samples.count, count + 1, memory_order_relaxed);
}

static void await_start(role_t *self)
{
    role_ready(self);
    while (self->board->phase == PHASE_SETTING_UP)
        sleep_ns(NS_PER_MS);
    if (self->load->rate)
        prctl(PR_SET_TIMERSLACK, 1);
    self->tally->first_ns = self->started_ns = now_ns();
}

/* Some peers have no back pressure, and a rate that only fills a buffer is not end to end. */
static void brake(role_t *self)
{
    if (self->load->consume_later || self->load->consumers == 0) {
        self->allowed = UINT64_MAX;
        return;
    }
    for (;;) {
        uint64_t slowest = UINT64_MAX;
        for (int i = 0; i < self->load->consumers; i++)
            slowest = MIN(slowest, self->board->consumers[i].count);
        self->allowed = slowest + self->lead;
        if (self->count < self->allowed)
            return;
        sleep_ns(BRAKE_NS);
    }
}

/* A producer that falls behind catches up, and its delay counts in the latency. */
static void await_due_time(role_t *self)
{
    self->clock_anchor.due_ns = self->started_ns + (int64_t)self->count * (NS_PER_S / self->load->rate);
    if (now_ns() < self->clock_anchor.due_ns)
        sleep_until_ns(self->clock_anchor.due_ns);
}

bool role_next(role_t *self)
{
    const load_t *load = self->load;
    if (self->count == 0) {
        await_start(self);
    } else {
        if (load->round_trip)
            role_record(self, now_ns() - self->clock_anchor.due_ns);
        atomic_store_explicit(&self->tally->count, self->count, memory_order_relaxed);
        if (++self->lane == load->lanes) {
            if (self->clock_anchor.is_last)
                return false;
            self->lane = 0;
            self->clock_anchor.sequence++;
        }
    }
    if (self->lane == 0)
        self->clock_anchor.is_last =
            load->backlog ? self->count + (uint64_t)load->lanes == load->backlog : role_is_stopping(self);
    if (self->count >= self->allowed)
        brake(self);
    if (load->rate)
        await_due_time(self);
    else if (load->round_trip)
        self->clock_anchor.due_ns = now_ns();
    self->clock_anchor.stream = (uint32_t)(self->index * load->lanes + self->lane);
    memcpy(self->body, &self->clock_anchor, sizeof self->clock_anchor);
    memcpy(self->body + load->body_size - sizeof(uint64_t), &self->clock_anchor.sequence, sizeof(uint64_t));
    self->count++;
    return true;
}

static clock_anchor_t read_clock_anchor(const role_t *self, const void *body, size_t size)
{
    clock_anchor_t clock_anchor;
    if (size != self->load->body_size)
        role_fail("a body of %zu bytes arrived with %zu", self->load->body_size, size);
    memcpy(&clock_anchor, body, sizeof clock_anchor);
    if (clock_anchor.stream >= (uint32_t)(self->load->producers * self->load->lanes) ||
        memcmp((const char *)body + size - sizeof(uint64_t), &clock_anchor.sequence, sizeof(uint64_t)) != 0)
        role_fail("a body arrived damaged");
    return clock_anchor;
}

static void check_sequence(uint64_t arrived, uint64_t expected)
{
    if (arrived != expected)
        role_fail("message %" PRIu64 " arrived in the place of message %" PRIu64, arrived, expected);
}

bool role_take(role_t *self, const void *body, size_t size)
{
    clock_anchor_t clock_anchor = read_clock_anchor(self, body, size);
    if (self->was_taken) {
        require(clock_anchor.sequence < self->load->backlog && !self->was_taken[clock_anchor.sequence]);
        self->was_taken[clock_anchor.sequence] = true;
        clock_anchor.is_last = self->count + 1 == self->load->backlog;
    } else {
        check_sequence(clock_anchor.sequence, self->expected[clock_anchor.stream]++);
    }
    if (self->load->rate)
        role_record(self, now_ns() - clock_anchor.due_ns);
    if (self->count == 0)
        self->tally->first_ns = now_ns();
    atomic_store_explicit(&self->tally->count, ++self->count, memory_order_relaxed);
    if (!clock_anchor.is_last || --self->open_streams > 0)
        return true;
    self->tally->last_ns = now_ns();
    return false;
}

void role_take_reply(const role_t *self, const void *body, size_t size)
{
    check_sequence(read_clock_anchor(self, body, size).sequence, self->clock_anchor.sequence);
}
