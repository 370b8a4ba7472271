/*
 * A subscriber's guard against more publishers than it has descriptors for. libzmq accepts on its own thread and cannot
 * be told to stop, so the socket's file is moved aside until there is headroom again. Publishers keep dialling, and
 * meanwhile treat the subscriber as one that is stopped: their messages wait, or are counted as missed.
 */
#ifndef LINK_DOOR_H
#define LINK_DOOR_H

#include "link/reactor.h"
#include "registry/home.h"

typedef struct {
    reactor_t *reactor;
    const home_t *home;
    uid128_t subscriber;
    reactor_timer_t retry; /* runs while the door is shut */
} door_t;

void door_init(door_t *self, reactor_t *reactor, const home_t *home, uid128_t subscriber);
/* Accepts one that is all zeros. */
void door_free(door_t *self);
/* A publisher has connected. */
void door_check(door_t *self);

#endif
