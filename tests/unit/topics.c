#include "unit/topics.h"

endpoint_t *endpoint;

static void drop_subscriber(void *subscriber)
{
    subscriber_t *self = subscriber;
    subscriber_destroy(&self);
}

subscriber_t *subscribe_with(subscriber_config_t config)
{
    if (!endpoint)
        endpoint = open_endpoint();
    config.connection = endpoint->id;
    config.on_ready = endpoint_signal;
    config.user = endpoint;
    if (config.stall_timeout_ms == 0)
        config.stall_timeout_ms = ZJMS_FOREVER;
    subscriber_t *subscriber = NULL;
    assert_ok(subscriber_new(endpoint->reactor, endpoint->home, &config, &subscriber));
    test_defer(drop_subscriber, subscriber);
    return subscriber;
}

subscriber_t *subscribe(const char *topic, const char *selector)
{
    return subscribe_with((subscriber_config_t){.topic = slice_of(topic), .selector = slice_of(selector)});
}

route_t *route_on(publisher_t *publisher, slice_t topic)
{
    route_t *route = NULL;
    zjms_err_t err = route_new(publisher, topic, POLICY_DEFAULTS.stall_timeout_ms, &route);
    if (err != ZJMS_OK)
        assert_ok(err);
    return route;
}

zjms_err_t publish_by(publisher_t *publisher, const outgoing_t *message, int64_t deadline_ms)
{
    route_t *route = route_on(publisher, message->batch.envelope.destination);
    zjms_err_t err;
    while ((err = route_admit(route, message)) == ZJMS_EFULL && route_wait(route, &endpoint->changed, deadline_ms))
        continue;
    if (err == ZJMS_OK)
        err = route_publish(route, message);
    route_destroy(&route);
    return err;
}

void publish_message(const outgoing_t *message)
{
    assert_ok(publish_by(endpoint->publisher, message, clock_boot_ms() + WAIT_LIMIT_MS));
}

void publish(const char *topic, size_t size, int count)
{
    for (int i = 0; i < count; i++) {
        outgoing_t message = endpoint_message(endpoint, topic, size);
        publish_message(&message);
    }
}

void confirm(void)
{
    assert_ok(publisher_confirm(endpoint->publisher, ALL_SENDERS, clock_boot_ms() + WAIT_LIMIT_MS));
}

arrival_t take(subscriber_t *subscriber)
{
    arrival_t arrival;
    ENDPOINT_AWAIT(endpoint, subscriber_socket(subscriber), subscriber_take(subscriber, &arrival));
    return arrival;
}

uint64_t number_of(arrival_t arrival)
{
    return arrival.envelope.sequence + arrival.index;
}

const char *take_all(subscriber_t *subscriber)
{
    const char *numbers = "";
    for (arrival_t arrival; subscriber_take(subscriber, &arrival);)
        numbers = test_format("%s%d ", numbers, (int)number_of(arrival));
    return numbers;
}
