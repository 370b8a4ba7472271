/*
 * Publishes to live topics. A connection has one publisher, with an XPUB socket for each subscriber that it has sent
 * to. To send, do this without releasing the mutex:
 *
 *   while ((err = route_admit(route, &message)) == ZJMS_EFULL && !closed && route_wait(route, &condition, deadline_ms))
 *       ;
 *   if (err == ZJMS_OK && route_is_stored(route))
 *       ... send the dispatcher its copy ...
 *   if (err == ZJMS_OK)
 *       err = route_publish(route, &message);
 *
 * After any other wait in between, admit again.
 */
#ifndef LINK_PUB_PUBLISHER_H
#define LINK_PUB_PUBLISHER_H

#include "base/config/settings.h"
#include "link/io/frame_writer.h"
#include "registry/home.h"

typedef struct publisher publisher_t;
typedef struct route route_t;

/* A bit set of sessions. Numbers 64 apart share a bit, which only makes one wait for the other's subscribers. */
typedef uint64_t senders_t;
#define ALL_SENDERS UINT64_MAX

static inline senders_t sender_numbered(uint64_t session)
{
    return (senders_t)1 << session % 64;
}

/*
 * The connection must hold its lock in the home for as long as the publisher exists. `on_credit` is called when a full
 * route may have credit again. It should signal the conditions given to route_wait and update any pollable descriptors,
 * and must not publish. `settings` name the key for other hosts; they may be NULL, and must outlive the publisher.
 */
zjms_err_t publisher_new(reactor_t *reactor, const home_t *home, const settings_t *settings, uid128_t connection,
                         void (*on_credit)(void *user), void *user, publisher_t **self_p);
/*
 * Wait until every subscriber of the senders' routes has buffered all that was published, or has not answered for so
 * long that it is skipped. ZJMS_ETIMEDOUT names those that have done neither by `deadline_ms`. It releases the mutex
 * meanwhile.
 */
zjms_err_t publisher_confirm(publisher_t *self, senders_t senders, int64_t deadline_ms);
/* Like publisher_confirm for all subscribers, and it then closes the links. Nothing may be published afterwards. */
zjms_err_t publisher_close(publisher_t *self, int64_t deadline_ms);
/* Destroy its routes first. Each subscriber whose link is still open gets an end record with the final count. */
void publisher_destroy(publisher_t **self_p);

/* A route sends to one topic. Routes are cached and reference-counted, so it is cheap to get one for a single send. */
zjms_err_t route_new(publisher_t *publisher, slice_t topic, int64_t stall_timeout_ms, route_t **self_p);
void route_destroy(route_t **self_p);
/* Say who will publish on it, for publisher_confirm. */
void route_add_senders(route_t *self, senders_t senders);

/*
 * Read any registry changes, and find the subscribers that want the message. Returns ZJMS_EFULL, with no error detail,
 * if one of them has no credit and must be waited for. route_explain_full then records a detail that names it.
 */
zjms_err_t route_admit(route_t *self, const outgoing_t *message);
zjms_err_t route_explain_full(const route_t *self);
/* Like reactor_wait. It reads the socket of the subscriber whose credit the route is waiting for. */
bool route_wait(route_t *self, condition_t *condition, int64_t deadline_ms);
/* Whether the dispatcher wants the message last admitted, for a stored subscription or as a last value. */
bool route_is_stored(const route_t *self);
/* Publish the message last admitted. After ZJMS_EFULL it overdraws the credit, for a commit that cannot be undone. */
zjms_err_t route_publish(route_t *self, const outgoing_t *message);

/* Admit and publish each message of a batch, overdrawing any credit. Follow it with reactor_flush. */
zjms_err_t route_publish_batch(route_t *self, const batch_t *batch);
/* Mark the route's subscribers. publisher_send_gaps then reports one gap of unknown size to each, or to all. */
void route_mark_gap(route_t *self);
void publisher_send_gaps(publisher_t *self, bool is_for_all);

/* Whether any message would be admitted now. If not, `on_credit` is called when that may have changed. */
bool route_has_credit(route_t *self);
/* Whether any stored subscription is on this topic, whatever its selector. */
bool route_has_stored(route_t *self);

#endif
