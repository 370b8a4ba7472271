#include "torture/settlements.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    bool is_unsettled;
    bool is_rejected;
    bool is_dead_letter;
    uint8_t rejections;   /* those that were begun, of which one in doubt may have made a dead letter too */
    uint8_t dead_letters; /* those that came unmarked */
} fate_t;

static fate_t *fate_of(settlements_t *self, int64_t number)
{
    while (self->messages.size / sizeof(fate_t) <= (size_t)number && !self->messages.failed)
        buffer_append(&self->messages, &(fate_t){0}, sizeof(fate_t));
    if (self->messages.failed)
        abort();
    return (fate_t *)(void *)self->messages.data + number;
}

static uint64_t is_owed(const fate_t *fate)
{
    return fate->is_unsettled || (fate->is_rejected && !fate->is_dead_letter);
}

void settlements_note(settlements_t *self, const event_t *event)
{
    fate_t *fate = fate_of(self, event->first);
    self->counts[event->kind]++;
    self->owed -= is_owed(fate);
    if (event->kind == EVENT_RECEIVED || event->kind == EVENT_ACKNOWLEDGING || event->kind == EVENT_REJECTING)
        fate->is_unsettled = event->kind == EVENT_RECEIVED;
    fate->rejections += event->kind == EVENT_REJECTING;
    fate->is_rejected |= event->kind == EVENT_REJECTED;
    self->owed += is_owed(fate);
}

void settlements_note_dead_letter(settlements_t *self, const event_t *event)
{
    fate_t *fate = fate_of(self, event->first);
    self->owed -= is_owed(fate);
    fate->is_dead_letter = true;
    fate->dead_letters += !event->redelivered;
    self->owed += is_owed(fate);
}

bool settlements_report(const settlements_t *self, FILE *out)
{
    uint64_t unsettled = 0, lost = 0, extra = 0;
    const fate_t *fates = (const fate_t *)(void *)self->messages.data;
    for (size_t i = 0; i < self->messages.size / sizeof *fates; i++) {
        unsettled += fates[i].is_unsettled;
        lost += fates[i].is_rejected && !fates[i].is_dead_letter;
        extra += fates[i].dead_letters > fates[i].rejections || (fates[i].is_dead_letter && fates[i].rejections == 0);
    }
    fprintf(out,
            "one by one: %" PRIu64 " acknowledged, %" PRIu64 " released, %" PRIu64 " rejected; %" PRIu64
            " never came again, %" PRIu64 " dead letters lost, %" PRIu64 " doubled or invented\n",
            self->counts[EVENT_ACKNOWLEDGED], self->counts[EVENT_RELEASED], self->counts[EVENT_REJECTED], unsettled,
            lost, extra);
    return unsettled + lost + extra == 0;
}

void settlements_free(settlements_t *self)
{
    buffer_free(&self->messages);
}
