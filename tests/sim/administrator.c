/* An administrator who pauses and resumes queues and purges single messages, from any host and at any moment. */
#include "sim/world.h"

enum { RECENT_MESSAGES = 30 };

static void give(node_t *node, client_t *client, uint64_t verb, buffer_t *fields)
{
    node_give(node, client, &(command_t){.verb = verb, .request = 1, .fields = scan_of(buffer_slice(fields))});
    buffer_free(fields);
}

static void ask(node_t *node, const char *action, unsigned queue, const char *selector)
{
    if (!node->engine)
        return;
    pipe_t down = {0};
    buffer_t fields = {0};
    client_t *client = engine_connect(node->engine, &down, 0);
    pack_uint(&fields, WIRE_VERSION);
    pack_uid(&fields, roll_uid(node->world));
    pack_nil(&fields);
    give(node, client, VERB_HELLO, &fields);
    pack_text(&fields, action);
    pack_map(&fields, 2);
    pack_text(&fields, "name");
    pack_text(&fields, queue_names[queue]);
    pack_text(&fields, "selector");
    pack_text(&fields, selector);
    give(node, client, VERB_ADMIN, &fields);
    give(node, client, VERB_BYE, &fields);
    engine_disconnect(node->engine, client);
    buffer_free(&down.bytes);
}

/* Only the chosen message may then be missed, so the model notices if the purge takes any other. */
static void purge_one(node_t *node)
{
    world_t *world = node->world;
    uint32_t id = world->fact_count - 1 - (uint32_t)roll(world, RECENT_MESSAGES);
    char selector[60];
    snprintf(selector, sizeof selector, "JMSMessageID LIKE '%%-%u'", id);
    world->facts[id].may_be_lost = true;
    ask(node, "queue.purge", world->facts[id].queue, selector);
}

void administrator_step(world_t *world)
{
    node_t *node = &world->nodes[roll(world, world->node_count)];
    uint64_t choice = roll(world, 8);
    if (choice < 4)
        ask(node, choice == 0 ? "queue.pause" : "queue.resume", (unsigned)roll(world, QUEUES), NULL);
    else if (world->fact_count > RECENT_MESSAGES)
        purge_one(node);
}

void administrator_resume_all(world_t *world)
{
    for (unsigned queue = 0; queue < QUEUES; queue++)
        ask(&world->nodes[roll(world, world->node_count)], "queue.resume", queue, NULL);
}
