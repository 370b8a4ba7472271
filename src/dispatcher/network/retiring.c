/*
 * A retiring host is never empty while its clients send, and what it took after that would reach nobody. So they must
 * move on, though not before their XA branches are decided, which can be done only here.
 */
#include "dispatcher/network/state.h"

#include "queue/ingest/xa.h"

void network_set_retiring(network_t *self, bool is_retiring)
{
    if (is_retiring && !self->is_retiring)
        self->sweep_ms = 0;
    self->is_retiring = is_retiring;
}

bool retiring_turns_clients_away(const network_t *network)
{
    return network->is_retiring && xa_count_undecided(network->config.engine) == 0;
}
