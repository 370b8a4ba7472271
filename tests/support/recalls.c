#include "support/recalls.h"

#include "client/api/consumer.h"
#include "client/receive/queue_source.h"

uint64_t recalls_of(zjms_consumer_t *consumer)
{
    scope_lock(consumer->session->scope);
    const queue_source_t *source = queue_source_of(consumer->source);
    uint64_t count = source->recalls + delivery_log_epoch(source->delivery_log->turn);
    scope_unlock(consumer->session->scope);
    return count;
}
