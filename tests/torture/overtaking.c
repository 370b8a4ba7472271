#include "torture/overtaking.h"

#include <inttypes.h>

#include "base/numbers.h"

typedef struct {
    const role_t *reader;
    int stream;
    int64_t number;
    int64_t overtaken_by;
} late_t;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments form a declaration
// NOLINTBEGIN(bugprone-macro-parentheses): it is a declaration
#define EACH(type, item, buffer) \
    for (type *item = (void *)(buffer)->data; item && (char *)item < (buffer)->data + (buffer)->size; item++)
// NOLINTEND(bugprone-macro-parentheses)
// NOLINTEND(bugprone-macro-parentheses)

void overtaking_note_move(overtaking_t *self, const event_t *event)
{
    buffer_append(&self->moves, event, sizeof *event);
}

void overtaking_note_receipt(overtaking_t *self, const role_t *reader, const event_t *event, bool is_new)
{
    buffer_t *fronts = &self->fronts[reader->sink][event->stream];
    EACH(event_t, front, fronts)
    {
        if (front->path != event->path)
            continue;
        if (is_new && !event->redelivered && event->first < front->first)
            buffer_append(&self->late, &(late_t){reader, event->stream, event->first, front->first}, sizeof(late_t));
        front->first = MAX(front->first, event->first);
        return;
    }
    buffer_append(fronts, event, sizeof *event);
}

static bool is_explained(const overtaking_t *self, const late_t *late)
{
    EACH(const event_t, move, &self->moves)
    {
        if (move->stream == late->stream && late->number < move->first + move->count &&
            late->overtaken_by >= move->first)
            return true;
    }
    return false;
}

bool overtaking_report(const overtaking_t *self, FILE *out)
{
    size_t reordered = 0;
    EACH(const late_t, late, &self->late)
    {
        if (!is_explained(self, late) && reordered++ == 0)
            fprintf(out, "  the %s got number %" PRId64 " of stream %d after %" PRId64 "\n", late->reader->name,
                    late->number, late->stream, late->overtaken_by);
    }
    fprintf(out, "senders moved %zu times; %zu messages were overtaken across a move, and %zu otherwise\n",
            self->moves.size / sizeof(event_t), self->late.size / sizeof(late_t) - reordered, reordered);
    return reordered == 0 && !self->late.failed;
}

void overtaking_free(overtaking_t *self)
{
    for (int sink = 0; sink < SINKS; sink++)
        for (int stream = 0; stream < STREAMS; stream++)
            buffer_free(&self->fronts[sink][stream]);
    buffer_free(&self->late);
    buffer_free(&self->moves);
}
