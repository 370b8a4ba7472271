/* The reader that holds many messages, and acknowledges, releases or rejects them one by one in random order. */
#include <stdlib.h>

#include "torture/worker_state.h"

enum { MOST_HELD = 500, RELEASE_ONE_IN = 20, REJECT_ONE_IN = 200, FLUSH_ONE_IN = 300, LONGEST_DELAY_MS = 20 };

static void note_step(worker_t *self, event_kind_t kind, label_t label)
{
    worker_note(self, (event_t){.kind = kind, .stream = (uint8_t)label.stream, .first = label.number});
}

static void settle(worker_t *self, zjms_message_t *message)
{
    label_t label;
    if (!label_read(message, &label))
        return;
    if (rand_r(&self->seed) % RELEASE_ONE_IN == 0) {
        PERSIST(self, zjms_message_release(message, rand_r(&self->seed) % LONGEST_DELAY_MS));
        note_step(self, EVENT_RELEASED, label);
    } else if (rand_r(&self->seed) % REJECT_ONE_IN == 0) {
        note_step(self, EVENT_REJECTING, label);
        if (SUCCEEDS(self, zjms_message_reject(message, "chosen at random")))
            note_step(self, EVENT_REJECTED, label);
    } else {
        note_step(self, EVENT_ACKNOWLEDGING, label);
        if (SUCCEEDS(self, zjms_message_acknowledge(message)))
            note_step(self, EVENT_ACKNOWLEDGED, label);
    }
    if (rand_r(&self->seed) % FLUSH_ONE_IN == 0)
        worker_note(self, (event_t){.kind = SUCCEEDS(self, zjms_session_flush(self->session, NULL)) ? EVENT_SETTLED
                                                                                                    : EVENT_UNSETTLED});
}

void settler_run(worker_t *self)
{
    zjms_message_t *held[MOST_HELD];
    for (int count = 0;;) {
        for (int most = 1 + rand_r(&self->seed) % MOST_HELD; count < most; count++) {
            if (!(held[count] = worker_receive(self, count == 0 ? ZJMS_FOREVER : IDLE_MS)))
                break;
            worker_note_receipt(self, held[count]);
        }
        for (int keep = count > 0 ? rand_r(&self->seed) % count : 0; count > keep; count--) {
            zjms_message_t **chosen = &held[rand_r(&self->seed) % count];
            settle(self, *chosen);
            zjms_message_destroy(chosen);
            *chosen = held[count - 1];
        }
    }
}
