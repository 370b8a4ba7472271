#include "queue/cluster/membership.h"

#include "queue/backlog/queue.h"
#include "queue/binding/consume.h"
#include "queue/cluster/forward.h"
#include "queue/cluster/group_handover.h"
#include "queue/cluster/inbound.h"
#include "queue/cluster/remote_ack.h"
#include "queue/cluster/remote_delivery.h"
#include "queue/cluster/unacked_import.h"
#include "queue/hosts/barrier.h"
#include "queue/values/notice.h"

void engine_set_owner(engine_t *self, const char *queue, uid128_t owner)
{
    bool is_ours = uid_equals(owner, self->config.host);
    const host_t *former = host_owning(self, slice_of(queue));
    if (!owner_set(self, queue, owner))
        return;
    if (is_ours && name_is_queue(slice_of(queue)) && !queue_named(self, slice_of(queue)))
        group_handover_begin(queue_take_over(self, slice_of(queue)), former);
    for (queue_t *each = queue_newest(self, slice_of(queue)); each; each = each->older)
        forwarder_review(each);
    consumers_bind_soon(self);
}

void engine_retire_member(engine_t *self, uid128_t host)
{
    if (uid_equals(host, self->config.host))
        return;
    host_t *member = host_open(self, host);
    if (member->is_retired)
        return;
    if (member->client)
        host_disconnect(member);
    host_retire(member);
    loans_reclaim(member);
    unacked_imports_reclaim(member);
    remote_acks_forget(member);
    inbounds_destroy(member, true);
    forwarders_note_link(member);
    barriers_wake(self);
    consumers_bind_soon(self);
}

client_t *engine_connect_host(engine_t *self, void *peer, uid128_t host)
{
    client_t *client = engine_connect(self, peer, 0);
    host_t *member = host_open(self, host);
    if (member->client)
        host_disconnect(member);
    if (member->is_retired)
        return client;
    host_attach(member, client);
    loans_note_link(member);
    remote_acks_reconcile(member);
    unacked_imports_note_link(member);
    notices_send_soon(self);
    forwarders_note_link(member);
    barriers_wake(self);
    consumers_bind_soon(self);
    return client;
}

void host_disconnect(host_t *self)
{
    host_detach(self);
    for (consumer_t *consumer; (consumer = zhashx_first(self->cluster.proxies));)
        consumer_rebind(consumer, self->engine->now_ms);
    host_fail_calls(self);
    loans_note_link(self);
    forwarders_note_link(self);
}
