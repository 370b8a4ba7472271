#include "bench/peer.h"

#include <string.h>

#include "base/numbers.h"
#include "config.h"

static const peer_t *const families[] = {
    zjms_peers,       zjms_durable_peers, zjms_network_peers, raw_peers, zmq_peers, activemq_peers,
#ifdef HAVE_HIREDIS
    redis_peers,
#endif
#ifdef HAVE_ICEORYX
    iceoryx_peers,
#endif
#ifdef HAVE_LIBPQ
    postgresql_peers,
#endif
#ifdef HAVE_NATS
    nats_peers,
#endif
#ifdef HAVE_RABBITMQ
    rabbitmq_peers,
#endif
};

const peer_t *peer_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        for (const peer_t *peer = families[i]; peer->name; peer++) {
            if (strcmp(peer->name, name) == 0)
                return peer;
        }
    }
    return NULL;
}
