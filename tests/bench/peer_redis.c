/* Redis: pub/sub for topics, and a stream with a consumer group for queues, pipelined both ways. */
#include <hiredis/hiredis.h>
#include <stdio.h>
#include <string.h>

#include "bench/peer.h"

enum { PIPELINE_DEPTH = 1000, READ_COUNT = 1000, XACK_WORDS = 3 };

static redisContext *redis;

/* Without snapshots or rewrites of the log, which would only slow it down. */
static bool start(venue_t *venue, const load_t *load)
{
    return venue_write(venue, "redis.conf",
                       "bind 127.0.0.1\nport %d\nsave \"\"\nappendonly %s\nappendfsync always\n"
                       "auto-aof-rewrite-percentage 0\nclient-output-buffer-limit pubsub 0 0 0\n",
                       venue->ports[0], load->sending == SEND_NON_PERSISTENT ? "no" : "yes") &&
           venue_serve(venue, (const char *[]){"redis-server", "./redis.conf", NULL});
}

static bool try_to_connect(const role_t *role)
{
    redisFree(redis);
    redis = redisConnect("127.0.0.1", role->venue->ports[0]);
    return redis && !redis->err;
}

static redisReply *next_reply(void)
{
    void *received = NULL;
    if (redisGetReply(redis, &received) != REDIS_OK)
        role_fail("redis: %s", redis->errstr);
    redisReply *reply = received;
    if (reply->type == REDIS_REPLY_ERROR)
        role_fail("redis: %s", reply->str);
    return reply;
}

static void skip_replies(int count)
{
    while (count-- > 0)
        freeReplyObject(next_reply());
}

static bool probe(role_t *role)
{
    if (!try_to_connect(role))
        return false;
    redisReply *added = redisCommand(redis, "XADD probe * body %b", role->body, role->load->body_size);
    bool is_up = added && added->type != REDIS_REPLY_ERROR;
    freeReplyObject(added);
    if (is_up) {
        redisAppendCommand(redis, "XREAD STREAMS probe 0");
        skip_replies(1);
    }
    return is_up;
}

static void prepare(role_t *role)
{
    require(try_to_connect(role));
    redisAppendCommand(redis, "FLUSHALL");
    redisAppendCommand(redis, "XGROUP CREATE %s workers 0 MKSTREAM", role->name);
    skip_replies(2);
}

static void produce(role_t *role)
{
    size_t size = role->load->body_size;
    int depth = role->load->sending == SEND_SYNCHRONOUS ? 1 : PIPELINE_DEPTH;
    int unanswered = 0;
    /* Formatted once. The body is its last word, before a CRLF. */
    char *command = NULL;
    int length = role->load->queue ? redisFormatCommand(&command, "XADD %s * b %b", role->name, role->body, size)
                                   : redisFormatCommand(&command, "PUBLISH %s %b", role->name, role->body, size);
    require(length > 0 && try_to_connect(role));
    while (role_next(role)) {
        memcpy(command + length - 2 - size, role->body, size);
        redisAppendFormattedCommand(redis, command, (size_t)length);
        if (++unanswered == depth || (uint64_t)unanswered == role->lead) {
            skip_replies(unanswered);
            unanswered = 0;
        }
    }
    skip_replies(unanswered);
}

static void subscribe(role_t *role)
{
    redisAppendCommand(redis, "SUBSCRIBE %s", role->name);
    skip_replies(1);
    role_ready(role);
    for (bool more = true; more;) {
        redisReply *message = next_reply();
        more = role_take(role, message->element[2]->str, message->element[2]->len);
        freeReplyObject(message);
    }
}

/* One acknowledgement and one trim for each batch, sent along with the next read. */
static void work(role_t *role)
{
    const char *xack[XACK_WORDS + READ_COUNT] = {"XACK", role->name, "workers"};
    int unanswered = 0;
    role_ready(role);
    for (bool more = true; more;) {
        redisAppendCommand(redis, "XREADGROUP GROUP workers one COUNT %d BLOCK 0 STREAMS %s >", READ_COUNT, role->name);
        skip_replies(unanswered);
        redisReply *streams = next_reply();
        const redisReply *entries = streams->element[0]->element[1];
        int words = XACK_WORDS;
        for (size_t i = 0; i < entries->elements; i++) {
            const redisReply *body = entries->element[i]->element[1]->element[1];
            more = role_take(role, body->str, body->len);
            xack[words++] = entries->element[i]->element[0]->str;
        }
        redisAppendCommandArgv(redis, words, xack, NULL);
        redisAppendCommand(redis, "XTRIM %s MINID ~ %s", role->name, xack[words - 1]);
        unanswered = 2;
        freeReplyObject(streams);
    }
    skip_replies(unanswered);
}

static void consume(role_t *role)
{
    require(try_to_connect(role));
    (role->load->queue ? work : subscribe)(role);
}

const peer_t redis_peers[] = {
    {.name = "redis",
     .syncs = true,
     .start = start,
     .probe = probe,
     .prepare = prepare,
     .produce = produce,
     .consume = consume},
    {0},
};
