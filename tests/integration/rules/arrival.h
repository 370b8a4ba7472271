/* For tests of what a message holds: a sender and a receiver on one route, and getters that must succeed. */
#ifndef RULES_ARRIVAL_H
#define RULES_ARRIVAL_H

#include "base/clock.h"
#include "client/util/close_guard.h"
#include "support/jms.h"
#include "support/values.h"

/* Run a test with TEST_EACH(name, BOTH_DOMAINS) and give `_i` to open_trip: through a queue, then a live topic. */
enum { BOTH_DOMAINS = 2 };

typedef struct {
    test_receiver_t receiver;
    test_sender_t sender;
} trip_t;

static inline route_t route_of_domain(int domain)
{
    return domain == 0 ? ROUTE_QUEUE : ROUTE_LIVE;
}

static inline trip_t open_trip(int domain)
{
    test_receiver_t receiver = open_receiver(route_of_domain(domain), ZJMS_AUTO_ACKNOWLEDGE);
    return (trip_t){receiver, open_sender(route_of_domain(domain), ZJMS_AUTO_ACKNOWLEDGE)};
}

/* Send the message and give what arrives. */
static inline zjms_message_t *arrived(trip_t trip, zjms_message_t *message)
{
    assert_ok(zjms_producer_send(trip.sender.producer, message));
    return receive(trip.receiver.consumer);
}

/*
 * A poll gives up on a dispatcher that is slow to answer it or the poll before it. So its timeout stands only if the
 * polls that began at `since_ms` cannot have waited that long.
 */
static inline zjms_err_t poll_since(int64_t since_ms, zjms_consumer_t *consumer, zjms_message_t **message_p)
{
    zjms_err_t err = zjms_consumer_receive(consumer, ZJMS_NO_WAIT, message_p);
    if (err != ZJMS_ETIMEDOUT || clock_boot_ms() - since_ms < REPLY_GRACE_MS)
        return err;
    return zjms_consumer_receive(consumer, WAIT_LIMIT_MS / 3, message_p);
}

/*
 * Over the network, any request carries the automatic acknowledgements ahead of it. Without one, they outlast a crash
 * only if the client logs in again within seconds.
 */
static inline void report_acknowledgements(route_t route, zjms_consumer_t *consumer)
{
    if (hosts_use_network() && route != ROUTE_LIVE)
        assert_ok(zjms_consumer_get_drained(consumer, &(bool){false}));
}

/* With no body yet. */
static inline zjms_message_t *message_of_kind(zjms_body_kind_t kind)
{
    zjms_message_t *message;
    assert_ok(kind == ZJMS_BODY_NONE     ? zjms_message_new(&message)
              : kind == ZJMS_BODY_TEXT   ? zjms_message_new_text(NULL, &message)
              : kind == ZJMS_BODY_BYTES  ? zjms_message_new_bytes(NULL, 0, &message)
              : kind == ZJMS_BODY_MAP    ? zjms_message_new_map(&message)
              : kind == ZJMS_BODY_STREAM ? zjms_message_new_stream(&message)
                                         : zjms_message_new_object(NULL, 0, &message));
    return OWN(message);
}

static inline zjms_value_t property_of(zjms_message_t *message, const char *name)
{
    zjms_value_t value;
    assert_ok(zjms_message_get_property(message, name, ZJMS_ANY, &value));
    return value;
}

static inline zjms_value_t entry_of(zjms_message_t *message, const char *name)
{
    zjms_value_t value;
    assert_ok(zjms_message_get_entry(message, name, ZJMS_ANY, &value));
    return value;
}

static inline zjms_value_t next_of(zjms_message_t *message, zjms_type_t type)
{
    zjms_value_t value;
    assert_ok(zjms_message_read(message, type, &value));
    return value;
}

static inline zjms_value_t body_of(zjms_message_t *message, zjms_body_kind_t kind)
{
    zjms_value_t value;
    assert_ok(zjms_message_get_body(message, kind, &value));
    return value;
}

#endif
