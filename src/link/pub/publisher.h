/*
 * A connection's side of live topics: one XPUB for each subscriber that it has published to. To send, under one hold
 * of the mutex:
 *
 *   while ((err = route_admit(route, &message)) == ZJMS_EFULL && !closed && route_wait(route, &condition, deadline_ms))
 *       ;
 *   if (err == ZJMS_OK) { if (route_is_stored(route)) ...the dispatcher's copy...; err = route_publish(route,
 * &message); }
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

/* A set of sessions. Numbers that are 64 apart share a bit, which only makes one wait for the other's subscribers. */
typedef uint64_t senders_t;
#define ALL_SENDERS UINT64_MAX

static inline senders_t sender_numbered(uint64_t session)
{
    return (senders_t)1 << session % 64;
}

/*
 * The connection holds its lock for the publisher's whole life. `on_credit` is called when a route that was full may no
 * longer be: signal the conditions given to route_wait, and update descriptors by route_has_room. It may not publish.
 * `settings` name the key for other hosts; they may be NULL, and must outlive it.
 */
zjms_err_t publisher_new(reactor_t *reactor, const home_t *home, const settings_t *settings, uid128_t connection,
                         void (*on_credit)(void *user), void *user, publisher_t **self_p);
/*
 * Wait until every subscriber of the senders' routes has buffered all that was published, or has been silent for so
 * long that it is skipped. ZJMS_ETIMEDOUT names those that have done neither by `deadline_ms`. It releases the mutex
 * meanwhile.
 */
zjms_err_t publisher_confirm(publisher_t *self, senders_t senders, int64_t deadline_ms);
/* The same for all subscribers, and the links end. Nothing may be published afterwards. */
zjms_err_t publisher_close(publisher_t *self, int64_t deadline_ms);
/* Release its routes first. Subscribers whose links are still open are left the final count. */
void publisher_destroy(publisher_t **self_p);

/* The way to one topic, shared and counted. It is cheap to take one for a single send. */
zjms_err_t route_new(publisher_t *publisher, slice_t topic, int64_t stall_timeout_ms, route_t **self_p);
void route_destroy(route_t **self_p);
/* Say who will publish on it, for publisher_confirm. */
void route_add_senders(route_t *self, senders_t senders);

/*
 * Catch up with the registry and find who wants the message. ZJMS_EFULL, with no error detail, when one of them has
 * no room and is not yet skipped; route_explain_full then records a detail that names it.
 */
zjms_err_t route_admit(route_t *self, const outgoing_t *message);
zjms_err_t route_explain_full(const route_t *self);
/* As reactor_wait, reading the credit of the subscriber that the route waits for. */
bool route_wait(route_t *self, condition_t *condition, int64_t deadline_ms);
/* Whether a stored subscription wants the message last admitted. */
bool route_is_stored(const route_t *self);
/* Publish the message last admitted. After ZJMS_EFULL it overdraws the credit, for a commit that cannot be undone. */
zjms_err_t route_publish(route_t *self, const outgoing_t *message);

/* Whether any message would be admitted now. After false, on_credit follows. */
bool route_has_room(route_t *self);
/* Whether any stored subscription is on this topic, whatever its selector. */
bool route_has_stored(route_t *self);

#endif
