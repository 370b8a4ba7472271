/* Looks through the records of live subscribers, for callers that keep no list of them. */
#ifndef REGISTRY_SUBSCRIBER_SEARCH_H
#define REGISTRY_SUBSCRIBER_SEARCH_H

#include "registry/home.h"

/* Whether a living subscriber on any host has a pattern that matches the topic. */
bool subscribers_exist(const home_t *home, slice_t topic);

#endif
