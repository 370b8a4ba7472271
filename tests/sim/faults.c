/*
 * Simulates clients and a host that misbehave. The input bytes choose among well-formed commands with awkward values,
 * damaged commands, arbitrary frames, garbage in delivery logs, killed clients, cut links, reloads and crashes.
 */
#include "base/name.h"
#include "queue/backlog/queue.h"
#include "queue/backlog/state.h"
#include "queue/cluster/state.h"
#include "sim/script.h"
#include "wire/host_command.h"

enum { HOSTS = 2, ROGUE = PEERS - 1, WITNESS = 0 };

typedef struct {
    script_t *script;
    slice_t bytes;
    bool has_rogue_host;
} faults_t;

/* In a command's shape, each capital letter stands for one of these. R is a message batch and M a temporary queue. */
static const char *const choices['Z' + 1][12] = {
    ['N'] = {"1", "1", "1", "2", "2", "0", "3"},
    ['W'] = {"0", "0", "1", "2", "5", "40", "-1", "300", "4294967296", "9223372036854775807", "18446744073709551615"},
    ['B'] = {"false", "true"},
    ['O'] = {"0", "1", "1", "2", "2", "3", "4", "4"},
    ['Q'] = {"'queue:ordered'", "'queue:ordered'", "'queue:selected'", "'queue:grouped'", "'queue:slow'",
             "'queue:small'", "'queue:small.lossy.aging.keeping'", "'queue:poison'", "'queue:DLQ.poison'", "M",
             "'topic:t'", "'topic:small.poison'"},
    ['T'] = {"'topic:t'", "'topic:>'", "'topic:small.poison'"},
    ['F'] = {"nil", "nil", "nil", "'n = 1'", "'n = 2'", "'JMSXDeliveryCount < 2'", "'JMSXGroupID is null'", "'('"},
    ['S'] = {"'s'", "'z'"},
    ['K'] = {"[[1 W]]", "[[1 1]]", "[[1 2] [2 1]]", "[]"},
    ['D'] = {"nil", "nil", "W"},
    ['X'] = {"[1 <a> <>]", "[1 <b> <c>]"},
    ['E'] = {"0", "0", "1", "2", "2", "3", "4", "5", "6", "7", "8", "9"},
    ['H'] = {"'a'", "'b'"},
    ['P'] = {"W", "2882303898956070912", "2882303898956070914"},
    ['C'] = {"nil", "'1'", "'2'", "'40'"},
    ['Y'] = {"nil", "nil", "'true'"},
    ['J'] = {"'queue.purge' {'name' Q 'selector' F 'count' C 'dry_run' Y}",
             "'queue.move' {'from' Q 'to' Q 'selector' F 'count' C 'dry_run' Y}",
             "'queue.requeue' {'name' Q 'selector' F 'count' C 'include_expired' Y}",
             "'subscription.purge' {'name' S 'selector' F 'count' C}", "'queue.pause' {'name' 'queue:slow'}",
             "'queue.resume' {'name' Q}", "'subscription.pause' {'name' S}", "'subscription.resume' {'name' S}",
             "'consumer.list' {}"},
    ['A'] = {"'queue.list' {}", "'subscription.list' {}", "'queue.delete' {'name' Q}", "'queue.purge' {'name' Q}",
             "'queue.move' {'from' Q 'to' Q}", "'queue.requeue' {'name' Q}", "'queue.set-owner' {'name' Q 'owner' H}",
             "'queue.create' {'name' Q}", "'subscription.delete' {'name' S}", "'why' {'destination' Q}",
             "'xa.commit' {'xid' '1:61:'}", "'xa.rollback' {'xid' '1:62:63'}"},
};

typedef struct {
    unsigned verb;
    const char *fields;
} shape_t;

static const shape_t client_shapes[] = {
    {VERB_SEND, "0 0 R"},
    {VERB_SEND, "0 0 R"},
    {VERB_SEND, "0 0 R"},
    {VERB_SEND, "W N R"},
    {VERB_CONSUME, "N O Q F nil"},
    {VERB_CONSUME, "N O Q F nil"},
    {VERB_CONSUME, "N O T F [S O B]"},
    {VERB_PULL, "N W"},
    {VERB_PULL, "N 0"},
    {VERB_FLOW, "N"},
    {VERB_CANCEL, "N"},
    {VERB_CREDIT, "Q W W"},
    {VERB_ACKNOWLEDGE, "K"},
    {VERB_RECOVER, "K D"},
    {VERB_SETTLE, "[N N] N D"},
    {VERB_SETTLE, "[N W] 3 W S D R Q F nil"},
    {VERB_SETTLE, "[N N] 2 D S D"},
    {VERB_COMMIT, "W N K"},
    {VERB_ROLLBACK, "N K D"},
    {VERB_NAME, "N"},
    {VERB_OUTCOME, "'TX:0-1'"},
    {VERB_XA, "E X N K W 0"},
    {VERB_XA, "E X 1 K 0 0"},
    {VERB_BROWSE, "Q F D"},
    {VERB_BROWSE, "Q F D O"},
    {VERB_BROWSE, "nil F [N P] O [S nil]"},
    {VERB_ADMIN, "J"},
    {VERB_DRAINED, "N"},
    {VERB_UNSUBSCRIBE, "S"},
    {VERB_CREATE, "M"},
    {VERB_DELETE, "M"},
    {VERB_ADMIN, "A"},
    {VERB_ADMIN, "A"},
    {VERB_HELLO, "1 <0123456789abcdef> S"},
};

static const shape_t host_shapes[] = {
    {HOST_CLOCK, "W"},
    {HOST_ACTING_AS, "S"},
    {HOST_OFFER, "Q N N W"},
    {HOST_RETURN, "N P P W D S D"},
    {HOST_FORWARD, "N N P W R"},
    {HOST_FORGET, "N"},
    {HOST_LEND, "W O N P W R"},
    {HOST_REPORT, "N O W B"},
    {HOST_RECALL, "W O"},
    {HOST_REPAY, "N P P"},
    {HOST_RETURN, "N P P W D"},
    {HOST_RECONCILE, "B [[N [[P P]]]]"},
    {VERB_REPLY, "0 O <0123456789abcdef> N W [W W W W W W W W W W]"},
    {HOST_HOLDING, "N N P P"},
    {VERB_ENDED, "W W S"},
    {VERB_CONSUME, "N O Q F nil"},
    {VERB_CONSUME, "N O T F [S O B]"},
    {VERB_PULL, "N W"},
    {VERB_CANCEL, "N"},
    {VERB_DRAINED, "N"},
    {VERB_BROWSE, "Q F D"},
    {VERB_ADMIN, "A"},
};

static unsigned draw(faults_t *self, size_t sides)
{
    if (self->bytes.size == 0)
        return 0;
    self->bytes.size--;
    return (unsigned)((uint8_t)*self->bytes.data++ % sides);
}

/* Capital letters inside quotes are not replaced. */
static void spell(faults_t *self, const peer_t *peer, const char *shape, buffer_t *out) // NOLINT(misc-no-recursion)
{
    for (bool is_quoted = false; *shape && (is_quoted || *shape != 'R'); shape++) {
        is_quoted ^= *shape == '\'';
        if (is_quoted || *shape < 'A' || *shape > 'Z') {
            buffer_printf(out, "%c", *shape);
        } else if (*shape == 'M') {
            char name[NAME_BUFFER_SIZE];
            name_format_temporary(name, true, peer->node->id, *peer->id, 1);
            buffer_printf(out, "'%s'", name);
        } else {
            const char *const *options = choices[(unsigned char)*shape];
            size_t count = 1;
            while (count < COUNT_OF(choices[0]) && options[count])
                count++;
            spell(self, peer, options[draw(self, count)], out);
        }
    }
}

static void pack_any_batch(faults_t *self, const peer_t *peer, buffer_t *out)
{
    static const char *const bodies[] = {"a", "abc", "A", "aBcD",
                                         "abcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrstuvwxyz"};
    buffer_t quoted = {0};
    spell(self, peer, "Q", &quoted);
    batch_t batch = lasting_batch("");
    int64_t now_ms = self->script->world->now_ms + peer->node->clock_offset_ms;
    batch.envelope.destination = (slice_t){quoted.data + 1, quoted.size - 2};
    batch.envelope.persistent = draw(self, 3) > 0;
    batch.envelope.priority = draw(self, 3) == 0 ? (uint8_t)draw(self, PRIORITY_COUNT) : PRIORITY_DEFAULT;
    batch.envelope.sequence = draw(self, 16) == 1 ? INT64_MAX : 0;
    batch.born_ms = now_ms;
    batch.expires_ms = draw(self, 6) == 1 ? now_ms + draw(self, 200) : NEVER;
    batch.due_ms = draw(self, 6) == 1 ? now_ms - 20 + draw(self, 200) : BATCH_AT_ONCE;
    pack_lettered_batch(out, batch, bodies[draw(self, COUNT_OF(bodies))]);
    buffer_free(&quoted);
}

static void say(faults_t *self, peer_t *peer, const shape_t *shape)
{
    buffer_t text = {0};
    buffer_t fields = {0};
    spell(self, peer, shape->fields, &text);
    pack_spelled(&fields, text.data);
    if (shape->fields[strlen(shape->fields) - 1] == 'R')
        pack_any_batch(self, peer, &fields);
    unsigned damage = draw(self, 24);
    if (damage == 1) {
        size_t index = draw(self, fields.size);
        fields.data[index] = (char)draw(self, 256);
    }
    if (damage == 2)
        fields.size = draw(self, fields.size);
    uint64_t request = damage == 3 || shape->verb == VERB_REPLY ? draw(self, 64) : ++peer->request;
    peer_give(peer, shape->verb, request, buffer_slice(&fields));
    buffer_free(&text);
    buffer_free(&fields);
}

static void give_raw_frame(faults_t *self, peer_t *peer)
{
    size_t size = draw(self, 256);
    size = MIN(size, self->bytes.size);
    command_t command;
    for (scan_t frame = scan_of((slice_t){self->bytes.data, size});
         scan_more(&frame) && command_scan(&frame, &command);)
        node_give(peer->node, peer->client, &command);
    self->bytes = (slice_t){self->bytes.data + size, self->bytes.size - size};
}

/* Take messages as a client would, or write garbage into the delivery logs. */
static void touch_delivery_logs(faults_t *self, node_t *node, bool scribbles)
{
    for (delivery_log_t *delivery_log = node_next_delivery_log(node, NULL); delivery_log;
         delivery_log = node_next_delivery_log(node, delivery_log)) {
        if (scribbles) {
            size_t offset = draw(self, 256) + draw(self, 64);
            ((unsigned char *)delivery_log)[offset] = (unsigned char)draw(self, 256);
            return;
        }
        delivery_log->turn += draw(self, 3);
        delivery_log->acknowledged = delivery_log->mode == CONSUME_AUTO ? delivery_log_delivered(delivery_log->turn)
                                                                        : delivery_log->acknowledged;
        delivery_log->waiting = draw(self, 2);
    }
}

/* The rogue peer acts as a third host, whose replies make no sense. */
static peer_t *connect_peer(faults_t *self, unsigned index)
{
    static const char *const client_ids[] = {"x", "x", "y", NULL};
    peer_t *peer = &self->script->peers[index];
    if (peer->client)
        return peer;
    if (index != ROGUE || !self->has_rogue_host)
        return script_connect(self->script, index, index % HOSTS, client_ids[index]);
    peer->node = &self->script->world->nodes[0];
    peer->id = &self->script->world->scripted[index];
    peer->client = engine_connect_host(peer->node->engine, &peer->down, (uid128_t){{1}});
    return peer;
}

static void act(faults_t *self)
{
    script_t *script = self->script;
    node_t *nodes = script->world->nodes;
    unsigned index = draw(self, PEERS);
    peer_t *peer = connect_peer(self, index);
    unsigned choice = draw(self, 128);
    if (choice < 80 && index == ROGUE && self->has_rogue_host)
        say(self, peer, &host_shapes[draw(self, COUNT_OF(host_shapes))]);
    else if (choice < 80)
        say(self, peer, &client_shapes[draw(self, COUNT_OF(client_shapes))]);
    else if (choice < 96)
        node_turn(peer->node);
    else if (choice < 104)
        script_run(script, draw(self, 64));
    else if (choice < 116)
        touch_delivery_logs(self, peer->node, choice == 104);
    else if (choice < 118)
        give_raw_frame(self, peer);
    else if (choice < 120)
        engine_set_congested(peer->node->engine, peer->client, draw(self, 3) == 1);
    else if (choice == 120)
        peer_kill(peer);
    else if (choice == 121)
        peer_give(peer, VERB_BYE, 0, (slice_t){0});
    else if (choice == 122)
        script_restart(script, index % HOSTS);
    else if (choice == 123)
        link_cut(&nodes[0], &nodes[1]);
    else if (choice == 124)
        node_reload(peer->node);
    else
        link_make(&nodes[0], &nodes[1]);
}

/* Once no consumer is left to hold a message, everything that was waiting to be forwarded must arrive. */
static void check_forwarding(script_t *script)
{
    world_t *world = script->world;
    for (node_t *node = world->nodes; node < world->nodes + HOSTS; node++)
        if (node->has_tight_limits)
            node_reload(node);
    link_make(&world->nodes[0], &world->nodes[1]);
    script_run(script, SLOW_RETRY_MS);
    for (const node_t *node = world->nodes; node < world->nodes + HOSTS; node++) {
        LIST_EACH (queue_t, queue, &node->engine->backlog->queues, link)
            world_require(
                world, !queue->cluster->forwarder || queue->count == 0 || queue->held > 0 || queue->policy.max_size > 0,
                "messages for %s are stranded", queue->name);
    }
}

static void check_service(script_t *script, unsigned host)
{
    peer_t *witness = script_connect(script, WITNESS, host, NULL);
    bool is_served = script_send(script, witness, "queue:the.witness", "ab") == ZJMS_OK &&
                     script_consume(script, witness, CONSUME_CLIENT, "'queue:the.witness' nil nil") == ZJMS_OK &&
                     strcmp(script_take(script, witness, 3), "ab") == 0;
    world_require(script->world, is_served, "host %u no longer serves a client that behaves", host);
    peer_kill(witness);
}

void faults_run(slice_t bytes)
{
    faults_t self = {script_new(HOSTS), bytes, false};
    script_t *script = self.script;
    script->world->tolerates_warnings = true;
    self.has_rogue_host = draw(&self, 2);
    while (self.bytes.size > 0)
        act(&self);
    for (peer_t *peer = script->peers; peer < script->peers + PEERS; peer++)
        if (peer->id)
            peer_kill(peer);
    if (!self.has_rogue_host)
        check_forwarding(script);
    check_service(script, 0);
    script_restart(script, 1);
    check_service(script, 1);
    script_destroy(script);
}
