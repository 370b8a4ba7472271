#include "client/send/relayed_commit.h"

#include "base/numbers.h"
#include "base/pack.h"
#include "wire/relay.h"

/* After this much, it waits until the topic has room. */
enum { STEP_SIZE = RELAY_UNREAD_MOST / 4 };

static zjms_err_t send_and_wait(relayed_commit_t *self, bool waits_for_room)
{
    int64_t now_ms = clock_boot_ms(), deadline_ms = deadline_effective_ms(self->deadline);
    request_t request;
    buffer_t *out = request_begin(&request, &self->scope->rpc, VERB_PUBLISH, 2, ON_LOSS_FAIL);
    pack_int(out, !waits_for_room ? 0 : deadline_ms == NEVER ? ZJMS_FOREVER : MAX(deadline_ms - now_ms, 0));
    batch_pack(out, &self->batch);
    deadline_t graced = deadline_at_least(*self->deadline, time_after(MAX(deadline_ms, now_ms), REPLY_GRACE_MS));
    zjms_err_t err = request_send(&request);
    if (err == ZJMS_OK)
        err = request_await(&request, &graced);
    request_end(&request);
    self->unanswered_size = 0;
    return err;
}

static zjms_err_t send_batch(relayed_commit_t *self, bool is_last)
{
    rpc_channel_t *rpc = &self->scope->rpc;
    if (self->messages.failed)
        return error_no_memory();
    if (!rpc->is_ready && (!self->deadline || rpc_await(rpc, self->deadline) != ZJMS_OK))
        return rpc_explain_outage(rpc);
    self->batch.messages = buffer_slice(&self->messages);
    self->unanswered_size += self->messages.size;
    if (self->deadline && (is_last || self->unanswered_size >= STEP_SIZE))
        return send_and_wait(self, !is_last);
    buffer_t *out = rpc_command(rpc, VERB_PUBLISH, 2);
    pack_int(out, 0);
    batch_pack(out, &self->batch);
    return frame_writer_commit(rpc->writer);
}

static zjms_err_t end_batch(relayed_commit_t *self, bool is_last)
{
    zjms_err_t err = self->batch.count > 0 ? send_batch(self, is_last) : ZJMS_OK;
    self->batch.count = 0;
    buffer_clear(&self->messages);
    return err == ZJMS_OK ? ZJMS_OK
                          : error_set(err, "live subscribers may have missed messages that were committed: %s",
                                      zjms_error_detail());
}

zjms_err_t relayed_commit_add(relayed_commit_t *self, scope_t *scope, const outgoing_t *message)
{
    self->scope = scope;
    zjms_err_t err = ZJMS_OK;
    if (self->batch.count == 0 || self->messages.size + message->encoded.size > BATCH_TARGET_SIZE ||
        !batch_continues(&self->batch, &message->batch)) {
        err = end_batch(self, false);
        self->batch = message->batch;
        self->batch.count = 0;
    }
    buffer_append(&self->messages, message->encoded.data, message->encoded.size);
    self->batch.count++;
    return err;
}

zjms_err_t relayed_commit_end(relayed_commit_t *self)
{
    zjms_err_t err = end_batch(self, true);
    buffer_free(&self->messages);
    return err;
}
