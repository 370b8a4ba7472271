/*
 * Stands between a running dispatcher and the clients that connect from now on, so that a test can hold back or lose
 * what they say to each other. It suits a light load. Holding and losing apply to the links of that moment; clients
 * that connect or reconnect later are not affected.
 */
#ifndef SUPPORT_INTERCEPT_H
#define SUPPORT_INTERCEPT_H

#include "support/home.h"

typedef struct intercept intercept_t;

/* It lasts as long as the test. With TEST_NETWORK=1 it stands before the sending side's client port instead. */
intercept_t *intercept_start(const test_home_t *home);
void intercept_hold_requests(intercept_t *self);
size_t intercept_held_size(intercept_t *self);
void intercept_lose_replies(intercept_t *self);
/* Clients see their links break. The dispatcher does too, except for those whose requests are held. */
void intercept_cut(intercept_t *self);
/* Give the dispatcher what was held on the links that were cut, and wait until it has read all of it. */
void intercept_release(intercept_t *self);

#endif
