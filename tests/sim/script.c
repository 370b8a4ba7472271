#include "sim/script.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

enum { MOMENT_MS = 50, TURNS_MOST = 100000 };

static uint32_t pack_until(buffer_t *out, const char **text, char closer);

static void pack_container(buffer_t *out, const char **text, bool is_map) // NOLINT(misc-no-recursion)
{
    buffer_t inner = {0};
    uint32_t count = pack_until(&inner, text, is_map ? '}' : ']');
    if (is_map)
        pack_map(out, count / 2);
    else
        pack_array(out, count);
    buffer_append(out, inner.data, inner.size);
    buffer_free(&inner);
}

static void pack_word(buffer_t *out, slice_t word)
{
    if (slice_is(word, "nil"))
        pack_nil(out);
    else if (isalpha((unsigned char)word.data[0]))
        pack_bool(out, slice_is(word, "true"));
    else if (word.data[0] == '-')
        pack_int(out, strtoll(word.data, NULL, 10));
    else
        pack_uint(out, strtoull(word.data, NULL, 10));
}

static uint32_t pack_until(buffer_t *out, const char **text, char closer) // NOLINT(misc-no-recursion)
{
    for (uint32_t count = 0;; count++) {
        const char *start = *text + strspn(*text, " ");
        *text = start + (*start != 0);
        if (*start == closer)
            return count;
        if (*start == '[' || *start == '{') {
            pack_container(out, text, *start == '{');
        } else if (*start == '\'') {
            pack_str(out, (slice_t){start + 1, strcspn(start + 1, "'")});
            *text += strcspn(*text, "'") + 1;
        } else if (*start == '<') {
            pack_bin(out, start + 1, strcspn(start + 1, ">"));
            *text += strcspn(*text, ">") + 1;
        } else {
            *text = start + strcspn(start, " ]}");
            pack_word(out, (slice_t){start, (size_t)(*text - start)});
        }
    }
}

uint32_t pack_spelled(buffer_t *out, const char *text)
{
    return pack_until(out, &text, 0);
}

void pack_lettered_batch(buffer_t *out, batch_t batch, const char *bodies)
{
    buffer_t messages = {0};
    for (const char *letter = bodies; *letter; letter++) {
        pack_array(&messages, 3);
        pack_uint(&messages, KIND_TEXT);
        pack_str(&messages, (slice_t){letter, 1});
        pack_spelled(&messages, isupper((unsigned char)*letter) ? "{'JMSXGroupID' 'g'}" : "{'n' 1}");
    }
    batch.count = (uint32_t)strlen(bodies);
    batch.messages = buffer_slice(&messages);
    batch_pack(out, &batch);
    buffer_free(&messages);
}

static void take_delivery(peer_t *self, scan_t *fields)
{
    scan_uint(fields);
    delivery_t delivery = {.epoch = (uint16_t)scan_uint(fields)};
    delivery.number = scan_uint(fields);
    delivery.delivery_count = (uint32_t)scan_uint(fields);
    batch_t batch;
    world_require(self->node->world, batch_scan(fields, &batch), "a delivery is malformed");
    encoded_message_t encoded;
    for (scan_t messages = scan_of(batch.messages); scan_more(&messages) && encoded_message_scan(&messages, &encoded);
         delivery.number++) {
        delivery.id = encoded.body.size > 0 ? (uint8_t)encoded.body.data[encoded.body.size - 1] : '?';
        delivery_read_reason(&delivery, &encoded);
        *DEQUE_INSERT(delivery_t, &self->buffered, self->buffered.count) = delivery;
    }
}

static void listen_to_engine(peer_t *self)
{
    command_t command;
    buffer_t copy = {0};
    while (pipe_next(&self->down, &command, &copy)) {
        if (command.verb == VERB_DELIVER)
            take_delivery(self, &command.fields);
        if (command.verb != VERB_REPLY || command.request != self->request)
            continue;
        self->is_answered = true;
        self->status = reply_scan(&command.fields);
        buffer_clear(&self->results);
        buffer_append(&self->results, scan_rest(&command.fields).data, scan_rest(&command.fields).size);
    }
    buffer_free(&copy);
}

/* Returns when an engine next has something to do. */
static int64_t run_until_quiet(world_t *world)
{
    for (unsigned turn = 0, quiet = 0; quiet < 2 * world->node_count; turn++) {
        world_require(world, turn < TURNS_MOST, "an engine never goes quiet");
        quiet = node_turn(&world->nodes[turn % world->node_count]) ? 0 : quiet + 1;
    }
    int64_t next_ms = NEVER;
    for (const node_t *node = world->nodes; node < world->nodes + world->node_count; node++)
        next_ms = MIN(next_ms, engine_deadline(node->engine) - node->clock_offset_ms);
    return next_ms;
}

void script_run(script_t *self, int64_t duration_ms)
{
    world_t *world = self->world;
    int64_t end_ms = world->now_ms + duration_ms;
    for (int64_t next_ms = run_until_quiet(world); world->now_ms < end_ms; next_ms = run_until_quiet(world))
        world->now_ms = MIN(next_ms, end_ms);
    for (unsigned i = 0; i < PEERS; i++)
        listen_to_engine(&self->peers[i]);
}

static void link_all(world_t *world)
{
    for (unsigned i = 0; i < world->node_count; i++)
        link_make(&world->nodes[i], &world->nodes[(i + 1) % world->node_count]);
}

script_t *script_new(unsigned hosts)
{
    script_t *self = NEW(script_t);
    world_t *world = self->world = NEW(world_t);
    world_add_nodes(world, hosts);
    for (unsigned i = 0; i < hosts; i++)
        node_start(&world->nodes[i]);
    link_all(world);
    return self;
}

static void lose_socket(peer_t *self)
{
    self->client = NULL;
    pipe_clear(&self->down);
    deque_free(&self->buffered);
}

void script_destroy(script_t *self)
{
    world_destroy(self->world);
    for (peer_t *peer = self->peers; peer < self->peers + PEERS; peer++) {
        lose_socket(peer);
        buffer_free(&peer->results);
        buffer_free(&peer->words);
        buffer_free(&peer->reasons);
    }
    free(self);
}

void script_restart(script_t *self, unsigned host)
{
    node_t *node = &self->world->nodes[host];
    node_crash(node);
    for (peer_t *peer = self->peers; peer < self->peers + PEERS; peer++)
        if (peer->node == node)
            lose_socket(peer);
    node_start(node);
    link_all(self->world);
}

peer_t *script_connect(script_t *self, unsigned peer, unsigned host, const char *client_id)
{
    peer_t *connecting = &self->peers[peer];
    if (connecting->client)
        peer_kill(connecting);
    connecting->node = &self->world->nodes[host];
    connecting->id = &self->world->scripted[peer];
    if (uid_is_none(*connecting->id))
        *connecting->id = roll_uid(self->world);
    connecting->client = engine_connect(connecting->node->engine, &connecting->down, 0);
    buffer_t fields = {0};
    pack_uint(&fields, WIRE_VERSION);
    pack_uid(&fields, *connecting->id);
    pack_text(&fields, client_id);
    peer_give(connecting, VERB_HELLO, ++connecting->request, buffer_slice(&fields));
    buffer_free(&fields);
    return connecting;
}

void peer_kill(peer_t *self)
{
    if (self->client)
        engine_disconnect(self->node->engine, self->client);
    lose_socket(self);
    *self->id = (uid128_t){0};
    self->delivery_log = NULL;
}

void peer_give(peer_t *self, uint64_t verb, uint64_t request, slice_t fields)
{
    self->is_answered = false;
    node_give(self->node, self->client, &(command_t){.verb = verb, .request = request, .fields = scan_of(fields)});
}

void peer_tell(peer_t *self, unsigned verb, const char *format, ...)
{
    char text[64 * 1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    buffer_t fields = {0};
    pack_spelled(&fields, text);
    peer_give(self, verb, ++self->request, buffer_slice(&fields));
    buffer_free(&fields);
}

void peer_tell_send(peer_t *self, uint64_t transaction, batch_t batch, const char *bodies)
{
    buffer_t fields = {0};
    pack_uint(&fields, ++self->request);
    pack_uint(&fields, transaction);
    pack_lettered_batch(&fields, batch, bodies);
    peer_give(self, VERB_SEND, self->request, buffer_slice(&fields));
    buffer_free(&fields);
}

zjms_err_t script_await(script_t *self, peer_t *peer)
{
    script_run(self, MOMENT_MS);
    return peer->is_answered ? peer->status : error_set(ZJMS_ETIMEDOUT, "there is no answer");
}

zjms_err_t script_send(script_t *self, peer_t *peer, const char *destination, const char *bodies)
{
    peer_tell_send(peer, 0, lasting_batch(destination), bodies);
    return script_await(self, peer);
}

zjms_err_t script_consume(script_t *self, peer_t *peer, consume_mode_t mode, const char *source)
{
    zjms_err_t err = script_ask(self, peer, VERB_CONSUME, "1 %d %s", mode, source);
    if (err != ZJMS_OK)
        return err;
    scan_t results = scan_of(buffer_slice(&peer->results));
    peer->delivery_log = node_delivery_log(peer->node, scan_str(&results));
    peer->delivered = scan_bool(&results) ? peer->delivered : 0;
    return ZJMS_OK;
}

static bool hand_over(peer_t *self)
{
    while (self->buffered.count > 0) {
        delivery_t delivery = *DEQUE_AT(delivery_t, &self->buffered, 0);
        DEQUE_ERASE(delivery_t, &self->buffered, 0, 1);
        if (!delivery_log_claim(self->delivery_log, delivery.epoch, delivery.number))
            continue;
        self->delivered = delivery.number + 1;
        buffer_printf(&self->words, "%c", delivery.id);
        if (delivery.delivery_count != 1)
            buffer_printf(&self->words, "%u", delivery.delivery_count);
        if (delivery.reason[0])
            buffer_printf(&self->reasons, "%s\n", delivery.reason);
        return true;
    }
    return false;
}

const char *script_take(script_t *self, peer_t *peer, unsigned most)
{
    buffer_clear(&peer->words);
    buffer_printf(&peer->words, "%s", "");
    for (unsigned count = 0; count < most; count++) {
        if (hand_over(peer))
            continue;
        script_ask(self, peer, VERB_PULL, "1 0");
        if (!hand_over(peer))
            break;
    }
    return peer->words.data;
}
