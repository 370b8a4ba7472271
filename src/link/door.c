#include "link/door.h"

#include "link/headroom.h"
#include "registry/subscriber.h"

enum { RETRY_MS = 50 };

static void retry_later(door_t *self)
{
    reactor_start_timer(self->reactor, &self->retry, clock_boot_ms() + RETRY_MS);
}

static void try_to_open(void *door)
{
    door_t *self = door;
    if (headroom_check() != ZJMS_OK || !subscriber_socket_hide(self->home, self->subscriber, false))
        retry_later(self);
}

void door_init(door_t *self, reactor_t *reactor, const home_t *home, uid128_t subscriber)
{
    *self = (door_t){reactor, home, subscriber, {.fire = try_to_open, .user = self}};
}

void door_free(door_t *self)
{
    reactor_stop_timer(&self->retry);
}

void door_check(door_t *self)
{
    if (!reactor_timer_is_running(&self->retry) && headroom_check() != ZJMS_OK &&
        subscriber_socket_hide(self->home, self->subscriber, true))
        retry_later(self);
}
