#include "bench/workloads.h"

#include "config.h"

#define SHOW(figure) (1U << FIGURE_##figure)
#define LATENCIES (SHOW(MEDIAN_US) | SHOW(P99_US) | SHOW(P999_US))
#define BROKERS "nats", "redis", "activemq", "rabbitmq"
#define STORING_BROKERS \
    "redis", "nats-jetstream", "activemq", "activemq-zeroed", "rabbitmq", "rabbitmq-v2", "rabbitmq-quorum"

enum { NOBODY = -1, STEADY_RATE = 100000, MILLION = 1000000 };

load_t load_completed(load_t load)
{
    load.body_size = load.body_size ? load.body_size : DEFAULT_BODY_SIZE;
    load.producers = load.producers ? load.producers : 1;
    load.consumers = load.consumers == NOBODY ? 0 : load.consumers ? load.consumers : 1;
    load.lanes = load.lanes ? load.lanes : 1;
    return load;
}

// clang-format off
#define BACKLOG(count, variation) \
    {.queue = true, .sending = SEND_TRANSACTED, .consume_later = true, .backlog = (count), .keeps_server = true, \
     .varies = (variation)}

/* Ten times the messages may take 15 times as long, and varied ones 5 times as long as uniform ones. */
#define VARIED(name, title, variation) \
    {name, "varied", "a million persistent messages, sent and then drained, " title, BACKLOG(MILLION, variation), \
     SHOW(SEND_RATE) | SHOW(RATE) | SHOW(WORST_MS), \
     .baselines = {{"uniform", BACKLOG(MILLION, VARY_NOTHING)}, {"100,000", BACKLOG(MILLION / 10, variation)}}, \
     .targets = {{FIGURE_SEND_RATE, "uniform", 0.2, 0}, {FIGURE_RATE, "uniform", 0.2, 0}, \
                 {FIGURE_SEND_RATE, "100,000", 0.67, 0}, {FIGURE_RATE, "100,000", 0.67, 0}}}

#define RANGES(count, ...) {.queue = true, .lanes = (count), .lanes_by_selector = true, .by_range = true, __VA_ARGS__}
#define DEEP(count) .sending = SEND_TRANSACTED, .consume_later = true, .backlog = (count), .keeps_server = true

/* Ten times the consumers, each with a range of its own. */
#define RANGES_GROW(name, title, count, baseline, ...) \
    {name, "ranges", title, RANGES(count, __VA_ARGS__), SHOW(RATE), \
     .baselines = {{baseline, RANGES((count) / 10, __VA_ARGS__)}}, .targets = {{FIGURE_RATE, baseline, 0.7, 0}}}

const workload_t workloads[] = {
    {"T1", "topics", "topic, 1 to 1", {0},
     SHOW(RATE), {"libzmq", "iceoryx", BROKERS}, .targets = {{FIGURE_RATE, "libzmq", 1.5, 3}}},
    {"T1-selector", "topics", "topic, three properties and a selector", {.selector = true},
     SHOW(RATE), {"libzmq"}, .targets = {{FIGURE_RATE, "libzmq", 1, 2}}},
    {"T1-4KiB", "topics", "topic, 4 KiB bodies", {.body_size = 4096},
     SHOW(RATE), {"libzmq", "iceoryx", "nats"}, .targets = {{FIGURE_RATE, "libzmq", 0.9, 1.3}}},
    {"T1-64KiB", "topics", "topic, 64 KiB bodies", {.body_size = 65536},
     SHOW(RATE), {"libzmq", "iceoryx", "nats"}, .targets = {{FIGURE_RATE, "libzmq", 0.9, 3}}},
    {"T1-1MiB", "topics", "topic, 1 MiB bodies", {.body_size = 1 << 20},
     SHOW(RATE), {"libzmq", "iceoryx", "nats"}, .targets = {{FIGURE_RATE, "libzmq", 0.9, 3}}},
    {"T2", "topics", "topic, 1 to 4", {.consumers = 4},
     SHOW(RATE), {"libzmq", "iceoryx", BROKERS}, .targets = {{FIGURE_RATE, "libzmq", 1.5, 3}}},
    {"last-values", "topics", "topic with last values for 100,000 keys", {.keys = 100000, .keeps_last_values = true},
     SHOW(RATE) | SHOW(ALL_KEYS_MS), .baselines = {{"live topic", {.keys = 100000}}},
     .targets = {{FIGURE_RATE, "live topic", 0.5, 0}, {FIGURE_ALL_KEYS_MS, NULL, 1000, 0}}},
    {"T3", "topics", "round trip through topics", {.round_trip = true},
     SHOW(MEDIAN_US) | SHOW(P99_US), {"libzmq", "iceoryx", "nats", "activemq", "rabbitmq", "raw-socket"},
     .targets = {{FIGURE_MEDIAN_US, "libzmq", 1.2, 0.5}, {FIGURE_P99_US, "libzmq", 1.5, 0.5},
                 {FIGURE_MEDIAN_US, "iceoryx", 0, 1.3}, {FIGURE_P99_US, "iceoryx", 0, 1.3}}},

    {"Q1", "queues", "non-persistent queue", {.queue = true},
     SHOW(RATE), {"zmq_proxy", "redis", "nats-jetstream", "activemq", "rabbitmq"},
     .targets = {{FIGURE_RATE, "zmq_proxy", 1.25, 3}}},
    {"Q1-round-trip", "queues", "round trip through queues", {.queue = true, .round_trip = true},
     SHOW(MEDIAN_US) | SHOW(P99_US), {"zmq_proxy", "activemq", "rabbitmq"},
     .targets = {{FIGURE_MEDIAN_US, "zmq_proxy", 1.3, 0.5}}},
    {"Q2", "queues", "persistent, one synchronous sender",
     {.queue = true, .sending = SEND_SYNCHRONOUS, .consume_later = true},
     SHOW(RATE), {STORING_BROKERS, "zmq-log", "raw-fdatasync"},
     .targets = {{FIGURE_RATE, FASTEST_THAT_SYNCS, 1, 1.3}, {FIGURE_RATE, "raw-fdatasync", 0, 0.7}}},
    {"Q2-16", "queues", "persistent, 16 synchronous senders",
     {.queue = true, .sending = SEND_SYNCHRONOUS, .consume_later = true, .producers = 16},
     SHOW(RATE), {STORING_BROKERS, "zmq-log"}, .targets = {{FIGURE_RATE, FASTEST_THAT_SYNCS, 1, 1.3}}},
    {"Q3", "queues", "persistent, asynchronous sends", {.queue = true, .sending = SEND_PIPELINED},
     SHOW(RATE), {STORING_BROKERS, "raw-log", "raw-log-1000"},
     .targets = {{FIGURE_RATE, "redis", 3, 0}, {FIGURE_RATE, "raw-log", 0, 0.7}}},
    {"Q3-transacted", "queues", "persistent, transactions of 1,000", {.queue = true, .sending = SEND_TRANSACTED},
     SHOW(RATE), {"redis", "activemq", "raw-log", "raw-log-1000"},
     .targets = {{FIGURE_RATE, "redis", 3, 0}, {FIGURE_RATE, "raw-log", 0, 0.7}}},
    {"footprint", "queues", "the server's start, and then idle", {.queue = true, .startup = true},
     SHOW(MEMORY_MIB) | SHOW(FIRST_MESSAGE_MS) | SHOW(IDLE_CPU_PERCENT), {"nats-jetstream", BROKERS},
     .targets = {{FIGURE_MEMORY_MIB, "nats", 1, 0.5}, {FIGURE_FIRST_MESSAGE_MS, "nats", 1, 0.5},
                 {FIGURE_MEMORY_MIB, NULL, 10, 0}}},

    {"held", "individual", "non-persistent queue, 1,000 held and acknowledged in random order",
     {.queue = true, .held = 1000},
     SHOW(RATE), .baselines = {{"automatic", {.queue = true}}}, .targets = {{FIGURE_RATE, "automatic", 0.5, 0}}},
    {"held-synced", "individual", "the same, persistent, with asynchronous sends",
     {.queue = true, .sending = SEND_PIPELINED, .held = 1000},
     SHOW(RATE), .baselines = {{"automatic", {.queue = true, .sending = SEND_PIPELINED}}},
     .targets = {{FIGURE_RATE, "automatic", 0.5, 0}}},
    {"held-100k", "individual", "non-persistent queue, 100,000 held and acknowledged in random order",
     {.queue = true, .held = 100000},
     SHOW(RATE), .baselines = {{"automatic", {.queue = true}}}, .targets = {{FIGURE_RATE, "automatic", 0, 0.5}}},

    {"cpp-topic", "cpp", "topic, 1 to 1, in C++ and in C", {0},
     SHOW(RATE), {"zjms"}, .targets = {{FIGURE_RATE, "zjms", 0.9, 1}}, .subject = "zjms-c++"},
    {"cpp-selector", "cpp", "topic, three properties and a selector, in C++ and in C", {.selector = true},
     SHOW(RATE), {"zjms"}, .targets = {{FIGURE_RATE, "zjms", 0.9, 1}}, .subject = "zjms-c++"},
    {"cpp-queue", "cpp", "non-persistent queue, in C++ and in C", {.queue = true},
     SHOW(RATE), {"zjms"}, .targets = {{FIGURE_RATE, "zjms", 0.9, 1}}, .subject = "zjms-c++"},

    {"L1", "latency", "topic, one way at 100,000 a second", {.rate = STEADY_RATE},
     LATENCIES, .rivals = {"libzmq", "iceoryx", "nats", "nats-unbuffered"},
     .targets = {{FIGURE_MEDIAN_US, "libzmq", 0, 0.7}}},
    {"L1-syncing", "latency", "the same while another queue syncs flat out", {.rate = STEADY_RATE, .disturbed = true},
     LATENCIES, .rivals = {"libzmq", "nats", "nats-unbuffered"}},
    {"L2", "latency", "non-persistent queue, one way at 100,000 a second", {.queue = true, .rate = STEADY_RATE},
     LATENCIES, .rivals = {"zmq_proxy"}},
    {"L2-syncing", "latency", "the same while another queue syncs flat out",
     {.queue = true, .rate = STEADY_RATE, .disturbed = true}, LATENCIES, .rivals = {"zmq_proxy"}},

    {"no-subscriber", "scale", "topic with no subscriber", {.consumers = NOBODY},
     SHOW(RATE), .rivals = {"libzmq"}},
    {"subscribers", "scale", "topic, 100 subscribers", {.consumers = 100},
     SHOW(DELIVERIES), {"libzmq"}, .baselines = {{"10 subscribers", {.consumers = 10}}},
     .targets = {{FIGURE_DELIVERIES, "10 subscribers", 0, 0.8}}},
    {"many-queues", "scale", "10,000 non-persistent queues in turn", {.queue = true, .lanes = 10000},
     SHOW(DELIVERIES), .baselines = {{"1,000 queues", {.queue = true, .lanes = 1000}}},
     .targets = {{FIGURE_DELIVERIES, "1,000 queues", 0, 0.8}}},
    {"selectors", "scale", "one queue, 1,000 selective consumers",
     {.queue = true, .lanes = 1000, .lanes_by_selector = true},
     SHOW(DELIVERIES), .baselines = {{"100 consumers", {.queue = true, .lanes = 100, .lanes_by_selector = true}}}},
    {"durables", "scale", "4,000 persistent publishes of 1 KiB to 1,000 durable subscriptions that are away",
     {.sending = SEND_SYNCHRONOUS, .body_size = 1024, .subscriptions = 1000, .backlog = 4000, .consume_later = true},
     SHOW(PUBLISH_MS) | SHOW(STORED_BYTES), {"raw-fdatasync"},
     .targets = {{FIGURE_PUBLISH_MS, "raw-fdatasync", 0, 20}, {FIGURE_PUBLISH_MS, NULL, 0, 2}},
     .subject = "zjms-durable"},

    RANGES_GROW("ranges-100", "100 consumers with range selectors drain a million messages", 100, "10 consumers",
                DEEP(MILLION)),
    RANGES_GROW("ranges-1000", "1,000 of them drain a million", 1000, "100 consumers", DEEP(MILLION)),
    RANGES_GROW("ranges-in-turn", "100 of them drain 500,000, one after another", 100, "10 consumers",
                DEEP(MILLION / 2), .one_by_one = true),
    RANGES_GROW("ranges-waiting", "1,000 of them wait for non-persistent messages", 1000, "100 consumers",
                .sending = SEND_NON_PERSISTENT),

    {"H1", "hosts", "topic across hosts, with CURVE", {.across_hosts = true},
     SHOW(RATE), {"libzmq"}, .targets = {{FIGURE_RATE, "libzmq", 2, 0}}},
    {"H2", "hosts", "persistent queue, forwarded to its owner",
     {.queue = true, .sending = SEND_PIPELINED, .across_hosts = true},
     SHOW(RATE), .baselines = {{"one host", {.queue = true, .sending = SEND_PIPELINED}}},
     .targets = {{FIGURE_RATE, "one host", 0.5, 0}}},

    {"N1", "network", "topic, 1 to 1, between network clients", {0},
     SHOW(RATE), {"nats-tls"}, .targets = {{FIGURE_RATE, "nats-tls", 1, 1.5}}, .subject = "zjms-tcp"},
    {"N1-4KiB", "network", "the same with 4 KiB bodies", {.body_size = 4096},
     SHOW(RATE), {"nats-tls"}, .targets = {{FIGURE_RATE, "nats-tls", 0, 1}}, .subject = "zjms-tcp"},
    {"N2", "network", "topic, 1 to 4, between network clients", {.consumers = 4},
     SHOW(RATE), {"nats-tls"}, .targets = {{FIGURE_RATE, "nats-tls", 1, 1.5}}, .subject = "zjms-tcp"},
    {"N3", "network", "persistent queue, asynchronous sends, between network clients",
     {.queue = true, .sending = SEND_PIPELINED},
     SHOW(RATE), {"redis"}, .targets = {{FIGURE_RATE, "redis", 1, 3}}, .subject = "zjms-tcp"},
    {"crowd-queues", "clients", "5,000 network clients, each with a persistent queue",
     {.queue = true, .sending = SEND_SYNCHRONOUS, .clients = 5000, .consumers = 50},
     SHOW(DELIVERIES) | SHOW(MEMORY_MIB), .targets = {{FIGURE_MEMORY_MIB, NULL, 512, 0}}, .subject = "zjms-tcp"},
    /* Each topic costs the dispatcher about five descriptors, so 5,000 would need a limit of over 40,000. */
    {"crowd-topics", "clients", "2,000 network clients, each with a live topic", {.clients = 2000, .consumers = 50},
     SHOW(DELIVERIES) | SHOW(MEMORY_MIB), .subject = "zjms-tcp"},

    {"backlog", "depth", "10 million queued with max_memory = 64MiB, a crash, then the drain",
     {.queue = true, .sending = SEND_TRANSACTED, .consume_later = true, .backlog = 10 * MILLION},
     SHOW(RATE) | SHOW(MEMORY_MIB) | SHOW(FIRST_MESSAGE_MS),
     .baselines = {{"1 million",
                    {.queue = true, .sending = SEND_TRANSACTED, .consume_later = true, .backlog = MILLION}}},
     .targets = {{FIGURE_RATE, "1 million", 0.8, 0}, {FIGURE_MEMORY_MIB, NULL, 96, 0},
                 {FIGURE_FIRST_MESSAGE_MS, NULL, 1000, 0}}},

#ifdef HAVE_LIBPQ
    {"pg-sync", "postgresql", "on PostgreSQL with a synchronous standby, one synchronous sender",
     {.queue = true, .sending = SEND_SYNCHRONOUS, .consume_later = true},
     SHOW(RATE), {"postgresql"}, .targets = {{FIGURE_RATE, "postgresql", 0.7, 0}}, .subject = "zjms-postgresql"},
    {"pg-async", "postgresql", "the same with asynchronous sends, against commits of one row each",
     {.queue = true, .sending = SEND_PIPELINED},
     SHOW(RATE), {"postgresql"}, .targets = {{FIGURE_RATE, "postgresql", 100, 0}}, .subject = "zjms-postgresql"},
    {"pg-failover", "postgresql", "a million queued, the dispatcher killed and its home lost, then the drain",
     {.queue = true, .sending = SEND_TRANSACTED, .consume_later = true, .backlog = MILLION},
     SHOW(RATE) | SHOW(FIRST_MESSAGE_MS), .targets = {{FIGURE_FIRST_MESSAGE_MS, NULL, 5000, 0}},
     .subject = "zjms-postgresql"},
#endif

    VARIED("lifetimes", "each with its own lifetime", VARY_LIFETIME),
    VARIED("delays", "each with its own delay of up to 100 ms", VARY_DELAY),
    VARIED("priorities", "of 10 priorities in turn", VARY_PRIORITY),
    VARIED("two-groups", "of 2 groups in turn", VARY_TWO_GROUPS),
    VARIED("many-groups", "each of its own group", VARY_MANY_GROUPS),
    VARIED("persistence", "but every other one not persistent", VARY_PERSISTENCE),
    VARIED("destinations", "to 10 queues in turn", VARY_DESTINATION),
    VARIED("selected", "for 2 selectors in turn", VARY_SELECTED),
    VARIED("sizes", "each with its own size", VARY_SIZE),
    {0},
};
// clang-format on
