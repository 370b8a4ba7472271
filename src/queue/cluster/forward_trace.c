#include "queue/cluster/forward_trace.h"

#include "queue/cluster/forward.h"
#include "queue/cluster/forward_link.h"
#include "queue/cluster/state.h"
#include "queue/hosts/host_poll.h"

/* A host that returns learns of the retirement over its first link, so allow time for its other links to come up. */
enum { GRACE_MS = 2000 };

/* A host's later queues of one name have received the earlier ones' messages, so its highest number is enough. */
typedef struct {
    uid128_t host;
    uint64_t highest;
} source_t;

static source_t *source_at(const queue_t *queue, uint32_t index)
{
    return DEQUE_AT(source_t, &queue->cluster->sources, index);
}

static source_t *source_find(const queue_t *queue, uid128_t host)
{
    for (uint32_t i = 0; i < queue->cluster->sources.count; i++)
        if (uid_equals(source_at(queue, i)->host, host))
            return source_at(queue, i);
    return NULL;
}

void trace_note_source(queue_t *queue, uid128_t host, uint64_t source)
{
    source_t *known = source_find(queue, host);
    if (known && known->highest >= source)
        return;
    *(known ? known : DEQUE_INSERT(source_t, &queue->cluster->sources, 0)) = (source_t){host, source};
    queue_save(queue);
}

void trace_pass_sources(const queue_t *queue, queue_t *newer)
{
    for (uint32_t i = 0; i < queue->cluster->sources.count; i++)
        trace_note_source(newer, source_at(queue, i)->host, source_at(queue, i)->highest);
}

/* Return the number of a queue that the target forwarded to, or 0. Search from `newest` back to just after `limit`. */
static uint64_t find_fed(const queue_t *newest, const queue_t *limit, uid128_t host, uint64_t target)
{
    for (const queue_t *queue = newest; queue && queue != limit; queue = queue->older) {
        const source_t *source = source_find(queue, host);
        if (source && source->highest >= target)
            return queue->number;
    }
    return 0;
}

zjms_err_t handle_trace(client_t *client, command_t *command)
{
    engine_t *engine = client->engine;
    slice_t name = scan_str(&command->fields);
    uid128_t host = scan_uid(&command->fields);
    uint64_t target = scan_uint(&command->fields);
    if (command->fields.failed)
        return error_malformed();
    buffer_t *out = reply_when_synced(engine, reply_address_of(client, command), 2);
    pack_uint(out, find_fed(queue_newest(engine, name), NULL, host, target));
    pack_bool(out, uid_equals(host, engine->config.host) || host_open(engine, host)->is_retired);
    return ZJMS_OK;
}

static void ask(const queue_t *queue, buffer_t *out)
{
    pack_str(out, forward_link_name(queue));
    pack_uid(out, queue->cluster->partner);
    pack_uint(out, queue->cluster->target);
}

/*
 * The answer is final only if the host knows of the retirement. Until then it may still get messages from the target.
 */
static bool hear(queue_t *queue, host_t *host, scan_t *results, bool is_news)
{
    (void)is_news;
    uint64_t fed = scan_uint(results);
    if (fed != 0)
        forwarder_turn_to(queue, host->id, fed);
    return scan_bool(results);
}

static host_poll_t **place(queue_t *queue)
{
    return &queue->cluster->trace;
}

void trace_work(queue_t *queue)
{
    static const host_poll_kind_t kind = {HOST_TRACE, 3, ask, hear, place};
    engine_t *engine = queue->engine;
    uint64_t fed = find_fed(queue_newest(engine, forward_link_name(queue)), queue, queue->cluster->partner,
                            queue->cluster->target);
    if (fed != 0)
        forwarder_turn_to(queue, engine->config.host, fed);
    else if (host_poll_work(queue->cluster->trace ? queue->cluster->trace : host_poll_open(queue, &kind, GRACE_MS)))
        forwarder_turn_to(queue, (uid128_t){0}, 0);
}

/* sources = [[host, highest]...] */
void trace_pack(buffer_t *out, const queue_t *queue)
{
    pack_array(out, queue->cluster->sources.count);
    for (uint32_t i = 0; i < queue->cluster->sources.count; i++) {
        pack_array(out, 2);
        pack_uid(out, source_at(queue, i)->host);
        pack_uint(out, source_at(queue, i)->highest);
    }
}

void trace_restore(queue_t *queue, scan_t *scan)
{
    for (uint32_t count = scan_array(scan); count > 0 && !scan->failed; count--) {
        uint32_t unknown_fields = scan_fields(scan, 2);
        source_t *source = DEQUE_INSERT(source_t, &queue->cluster->sources, queue->cluster->sources.count);
        source->host = scan_uid(scan);
        source->highest = scan_uint(scan);
        scan_skip(scan, unknown_fields);
    }
}
