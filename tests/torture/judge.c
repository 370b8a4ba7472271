/*
 * A message may come again only if it is marked redelivered, and either its acknowledgement was never confirmed, or it
 * was auto-acknowledged and the power has failed since. Order is checked within each life of a sender, because a send
 * that its death left in doubt may land after its successor's, and for each host that moved the messages on, because
 * two hosts forward independently. A network client's automatic acknowledgement may be lost with its link, too.
 */
#include "torture/judge.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/numbers.h"
#include "support/tally.h"
#include "torture/overtaking.h"
#include "torture/settlements.h"

/* A message's state at a sink; from HANDLED on, it is HANDLED plus the number of power cuts before that. */
enum { UNSEEN, SEEN, SETTLED, HANDLED };

typedef struct {
    const role_t *reader;
    tally_t *tally;
    buffer_t states[STREAMS]; /* a uint32_t for each number */
    buffer_t unsettled;       /* events */
    event_t latest[STREAMS];
    uint64_t garbled;
} sink_t;

struct judge {
    board_t *board;
    FILE *log;
    sink_t sinks[SINKS];
    settlements_t settlements;
    overtaking_t overtaking;
    buffer_t transactions; /* events */
    int64_t ends[STREAMS]; /* past the last confirmed number */
    int64_t confirmed;
    uint32_t power_cuts;
    uint64_t news;
};

judge_t *judge_new(board_t *board, FILE *log)
{
    judge_t *self = calloc(1, sizeof *self);
    if (!self)
        abort();
    self->board = board;
    self->log = log;
    for (int role = 0; role < ROLES; role++)
        if (roles[role].work == WORK_READ && roles[role].sink != DEAD_LETTER_SINK)
            self->sinks[roles[role].sink] = (sink_t){.reader = &roles[role], .tally = tally_new()};
    return self;
}

void judge_destroy(judge_t **self_p)
{
    judge_t *self = *self_p;
    for (int i = 0; i < SINKS; i++) {
        tally_destroy(&self->sinks[i].tally);
        buffer_free(&self->sinks[i].unsettled);
        for (int stream = 0; stream < STREAMS; stream++)
            buffer_free(&self->sinks[i].states[stream]);
    }
    buffer_free(&self->transactions);
    overtaking_free(&self->overtaking);
    settlements_free(&self->settlements);
    free(self);
    *self_p = NULL;
}

static bool takes(const sink_t *sink, int stream)
{
    return sink->reader->streams >> stream & 1;
}

static uint32_t state_of(const sink_t *sink, int stream, int64_t number)
{
    const buffer_t *states = &sink->states[stream];
    return (size_t)number < states->size / sizeof(uint32_t) ? ((const uint32_t *)(void *)states->data)[number] : UNSEEN;
}

static void set_state(sink_t *sink, int stream, int64_t number, uint32_t state)
{
    buffer_t *states = &sink->states[stream];
    while (states->size / sizeof state <= (size_t)number && !states->failed)
        buffer_append(states, &(uint32_t){UNSEEN}, sizeof state);
    if (states->failed)
        abort();
    ((uint32_t *)(void *)states->data)[number] = state;
}

static void note_fate(judge_t *self, const event_t *event, tally_fate_t fate)
{
    for (int i = 0; i < SINKS; i++)
        if (takes(&self->sinks[i], event->stream))
            tally_sent(self->sinks[i].tally, event->stream, event->first, event->count, fate);
}

static void note_receipt(judge_t *self, sink_t *sink, const event_t *event)
{
    uint32_t state = state_of(sink, event->stream, event->first);
    bool forbidden = state == SETTLED || (state == HANDLED + self->power_cuts && !self->board->is_network);
    self->news += state == UNSEEN;
    event_t *latest = &sink->latest[event->stream];
    if (state == UNSEEN && event->first < latest->first && event->path == latest->path) {
        fprintf(self->log, "torture: the %s got number %" PRId64 " of stream %d%s after %" PRId64 "\n",
                sink->reader->name, event->first, event->stream, event->redelivered ? ", redelivered," : "",
                latest->first);
        fflush(self->log);
    }
    *latest = *event;
    if (self->board->workers_move)
        overtaking_note_receipt(&self->overtaking, sink->reader, event, state == UNSEEN);
    bool is_order_judged_apart = self->board->workers_move && state == UNSEEN;
    tally_received(sink->tally, (int)(event->path % TALLY_MAX_READERS), event->stream, event->first,
                   (event->redelivered && !forbidden) || is_order_judged_apart);
    set_state(sink, event->stream, event->first, SEEN);
    if (sink->reader->mode != ZJMS_INDIVIDUAL_ACKNOWLEDGE)
        buffer_append(&sink->unsettled, event, sizeof *event);
}

static void settle(sink_t *sink, uint32_t state)
{
    const event_t *events = (const event_t *)(void *)sink->unsettled.data;
    for (size_t i = 0; i < sink->unsettled.size / sizeof *events; i++)
        set_state(sink, events[i].stream, events[i].first, state);
    buffer_clear(&sink->unsettled);
}

/* Here `unsettled` has the acknowledgements that are not yet known to be on disk. They outlive their reader. */
static void note_settler_event(judge_t *self, sink_t *sink, const event_t *event)
{
    if (event->kind == EVENT_ACKNOWLEDGED) {
        set_state(sink, event->stream, event->first, HANDLED + self->power_cuts);
        buffer_append(&sink->unsettled, event, sizeof *event);
    } else if (event->kind == EVENT_REJECTED) {
        set_state(sink, event->stream, event->first, SETTLED);
    } else if (event->kind == EVENT_SETTLED) {
        settle(sink, SETTLED);
    } else if (event->kind == EVENT_UNSETTLED) {
        buffer_clear(&sink->unsettled);
    }
}

static void note_reader_event(judge_t *self, const role_t *reader, const event_t *event)
{
    if (reader->sink == DEAD_LETTER_SINK) {
        if (event->kind == EVENT_RECEIVED)
            settlements_note_dead_letter(&self->settlements, event);
        return;
    }
    sink_t *sink = &self->sinks[reader->sink];
    if (reader->mode == ZJMS_INDIVIDUAL_ACKNOWLEDGE)
        settlements_note(&self->settlements, event);
    if (event->kind == EVENT_RECEIVED)
        note_receipt(self, sink, event);
    else if (event->kind == EVENT_GARBLED)
        sink->garbled++;
    else if (reader->mode == ZJMS_INDIVIDUAL_ACKNOWLEDGE)
        note_settler_event(self, sink, event);
    else if (event->kind == EVENT_HANDLED && !self->board->diaries[reader - roles].is_network_client)
        settle(sink, HANDLED + self->power_cuts);
    else
        settle(sink, event->kind == EVENT_SETTLED ? SETTLED : SEEN);
}

static void note_sender_event(judge_t *self, const event_t *event)
{
    if (event->kind == EVENT_COMMITTING)
        buffer_append(&self->transactions, event, sizeof *event);
    if (event->kind == EVENT_SENDING || event->kind == EVENT_COMMITTING) {
        note_fate(self, event, TALLY_IN_DOUBT);
    } else if (event->kind == EVENT_MOVED) {
        overtaking_note_move(&self->overtaking, event);
    } else if (event->kind == EVENT_REFUSED) {
        note_fate(self, event, TALLY_NOT_SENT);
    } else if (event->kind == EVENT_CONFIRMED) {
        note_fate(self, event, TALLY_CONFIRMED);
        self->ends[event->stream] = MAX(self->ends[event->stream], event->first + event->count);
        self->confirmed += event->count;
        self->news += (uint64_t)event->count;
    }
}

static void post_backlogs(const judge_t *self)
{
    for (int stream = 0; stream < STREAMS; stream++) {
        int64_t reached = self->ends[stream];
        for (const sink_t *sink = self->sinks; sink < self->sinks + SINKS; sink++)
            if (takes(sink, stream))
                reached = MIN(reached, (int64_t)(sink->states[stream].size / sizeof(uint32_t)));
        self->board->backlogs[stream] = self->ends[stream] - reached;
    }
}

uint64_t judge_read(judge_t *self)
{
    self->news = 0;
    for (int role = 0; role < ROLES; role++) {
        diary_t *diary = &self->board->diaries[role];
        uint64_t written = diary->written;
        for (uint64_t at = diary->read; at < written; at++)
            if (roles[role].work == WORK_READ)
                note_reader_event(self, &roles[role], &diary->events[at % DIARY_SIZE]);
            else
                note_sender_event(self, &diary->events[at % DIARY_SIZE]);
        diary->read = written;
    }
    post_backlogs(self);
    return self->news;
}

void judge_note_power_cut(judge_t *self)
{
    self->power_cuts++;
}

int64_t judge_confirmed(const judge_t *self)
{
    return self->confirmed;
}

bool judge_has_seen_the_end(const judge_t *self)
{
    for (int i = 0; i < SINKS; i++)
        for (int stream = 0; stream < STREAMS; stream++)
            if (takes(&self->sinks[i], stream) && self->ends[stream] > 0 &&
                state_of(&self->sinks[i], stream, self->ends[stream] - 1) == UNSEEN)
                return false;
    /* Without syncs, what is owed may be lost for good. */
    return self->settlements.owed == 0 || self->board->ignores_syncs;
}

/* The transactions that came in part, and the ranges of messages that came here and not to the twin. */
static uint64_t count_torn(const judge_t *self, const sink_t *sink)
{
    uint64_t torn = 0;
    const event_t *transactions = (const event_t *)(void *)self->transactions.data;
    for (size_t i = 0; i < self->transactions.size / sizeof *transactions; i++) {
        int64_t seen = 0;
        for (int64_t n = 0; n < transactions[i].count; n++)
            seen += state_of(sink, transactions[i].stream, transactions[i].first + n) != UNSEEN;
        torn += seen > 0 && seen < transactions[i].count;
    }
    for (int stream = 0; stream < STREAMS && sink->reader->twin != NO_TWIN; stream++) {
        bool was_alone = false;
        for (int64_t number = 0; number < self->ends[stream]; number++) {
            bool alone = state_of(sink, stream, number) != UNSEEN &&
                         state_of(&self->sinks[sink->reader->twin], stream, number) == UNSEEN;
            torn += alone && !was_alone;
            was_alone = alone;
        }
    }
    return torn;
}

bool judge_misses_any(judge_t *self)
{
    for (int i = 0; i < SINKS; i++)
        if (tally_result(self->sinks[i].tally).lost > 0 || count_torn(self, &self->sinks[i]) > 0)
            return true;
    return false;
}

bool judge_has_found_a_fault(judge_t *self)
{
    for (int i = 0; i < SINKS; i++) {
        tally_result_t result = tally_result(self->sinks[i].tally);
        if (result.doubled > 0 || result.reordered > 0)
            return true;
    }
    return false;
}

bool judge_report(judge_t *self, FILE *out)
{
    bool clean = true;
    fprintf(out, "%-16s %10s %8s %8s %10s %9s %6s %9s\n", "sink", "received", "lost", "doubled", "reordered",
            "invented", "torn", "repeated");
    for (int i = 0; i < SINKS; i++) {
        const sink_t *sink = &self->sinks[i];
        tally_result_t result = tally_result(sink->tally);
        uint64_t torn = count_torn(self, sink);
        fprintf(out,
                "%-16s %10" PRIu64 " %8" PRIu64 " %8" PRIu64 " %10" PRIu64 " %9" PRIu64 " %6" PRIu64 " %9" PRIu64 "\n",
                sink->reader->name, result.received, result.lost, result.doubled, result.reordered,
                result.invented + sink->garbled, torn, result.repeated);
        if (!tally_is_clean(&result))
            fprintf(out, "  %s\n", result.summary);
        clean = clean && tally_is_clean(&result) && torn == 0 && sink->garbled == 0;
    }
    if (self->board->workers_move && !overtaking_report(&self->overtaking, out))
        clean = false;
    return settlements_report(&self->settlements, out) && clean;
}
