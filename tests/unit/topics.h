/* Publishing and subscribing on one endpoint, with no client in between. */
#ifndef UNIT_TOPICS_H
#define UNIT_TOPICS_H

#include "unit/endpoint.h"

/* The first subscription opens it, unless the test has. */
extern endpoint_t *endpoint;

/* A stall timeout of 0 stands for none. They are destroyed when the test ends. */
subscriber_t *subscribe_with(subscriber_config_t config);
subscriber_t *subscribe(const char *topic, const char *selector);

route_t *route_on(publisher_t *publisher, slice_t topic);
zjms_err_t publish_by(publisher_t *publisher, const outgoing_t *message, int64_t deadline_ms);
void publish_message(const outgoing_t *message);
void publish(const char *topic, size_t size, int count);
void confirm(void);

arrival_t take(subscriber_t *subscriber);
uint64_t number_of(arrival_t arrival);
/* The numbers of all that is ready, each followed by a space. */
const char *take_all(subscriber_t *subscriber);

#endif
