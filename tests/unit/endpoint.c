#include "unit/endpoint.h"

#include <stdlib.h>

#include "base/pack.h"

static buffer_t encoded;

static void drop_home(void *home)
{
    home_t *self = home;
    home_destroy(&self);
}

home_t *open_home(void)
{
    home_t *home = NULL;
    assert_ok(home_open(getenv("ZJMS_HOME"), &home));
    test_defer(drop_home, home);
    return home;
}

static void drop_endpoint(void *endpoint)
{
    endpoint_t *self = endpoint;
    publisher_destroy(&self->publisher);
    reactor_unlock(self->reactor);
    reactor_destroy(&self->reactor);
    lock_release(&self->lock);
    buffer_free(&encoded);
    free(self);
}

void endpoint_signal(void *endpoint)
{
    condition_signal(&((endpoint_t *)endpoint)->changed);
}

endpoint_t *open_endpoint(void)
{
    endpoint_t *self = calloc(1, sizeof *self);
    ck_assert_ptr_nonnull(self);
    self->home = open_home();
    assert_ok(uid_random(&self->id));
    assert_ok(lock_connection(self->home, self->id, &self->lock));
    assert_ok(reactor_new(&self->reactor));
    reactor_lock(self->reactor);
    assert_ok(publisher_new(self->reactor, self->home, NULL, self->id, endpoint_signal, self, &self->publisher));
    test_defer(drop_endpoint, self);
    return self;
}

void endpoint_wait(endpoint_t *self, reactor_socket_t *socket, int64_t deadline_ms)
{
    if (!reactor_wait(self->reactor, &self->changed, socket, deadline_ms))
        ck_abort_msg("what the endpoint waited for never happened");
}

outgoing_t endpoint_message(endpoint_t *self, const char *topic, size_t size)
{
    buffer_clear(&encoded);
    pack_array(&encoded, 2);
    pack_uint(&encoded, ZJMS_BODY_BYTES);
    msgpack_pack_bin(PACKER(&encoded), size);
    if (!buffer_reserve(&encoded, size))
        ck_abort_msg("out of memory");
    memset(encoded.data + encoded.size, (int)(self->sequence & 0xff), size);
    encoded.size += size;
    const envelope_t envelope = {
        .destination = slice_of(topic), .origin = self->id, .sequence = self->sequence++, .priority = PRIORITY_DEFAULT};
    return (outgoing_t){.batch = {.envelope = envelope, .expires_ms = NEVER, .due_ms = BATCH_AT_ONCE},
                        .encoded = buffer_slice(&encoded)};
}
