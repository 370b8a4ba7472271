/* ActiveMQ, through its own Java client and protocol: each role becomes a JVM that runs ActiveMqRole.java. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "bench/peer.h"

enum { SPARSE, ZEROED };

#define JARS "/usr/share/java/"
#define CLASS_PATH                                                          \
    ".:" JARS "activemq-client.jar:" JARS "geronimo-jms_1.1_spec.jar:" JARS \
    "geronimo-j2ee-management-1.1-spec.jar:" JARS "hawtbuf.jar:" JARS "slf4j-api.jar:" JARS "slf4j-nop.jar"

/* No advisories or JMX, and large socket buffers. Which kind of journal syncs faster depends on the file system. */
#define CONFIGURATION                                                                                              \
    "<beans xmlns='http://www.springframework.org/schema/beans'\n"                                                 \
    "  xmlns:xsi='http://www.w3.org/2001/XMLSchema-instance'\n"                                                    \
    "  xsi:schemaLocation='http://www.springframework.org/schema/beans\n"                                          \
    "    http://www.springframework.org/schema/beans/spring-beans-2.0.xsd\n"                                       \
    "    http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd'>\n"      \
    " <broker xmlns='http://activemq.apache.org/schema/core' brokerName='bench' dataDirectory='data'\n"            \
    "   useJmx='false' advisorySupport='false'>\n"                                                                 \
    "  <persistenceAdapter><kahaDB directory='data/kahadb' preallocationStrategy='%s'/></persistenceAdapter>\n"    \
    "  <transportConnectors><transportConnector name='openwire' uri='tcp://127.0.0.1:%d?transport.tcpNoDelay=true" \
    "&amp;transport.socketBufferSize=262144&amp;transport.ioBufferSize=65536'/></transportConnectors>\n"           \
    " </broker>\n"                                                                                                 \
    "</beans>\n"

static bool start(venue_t *venue, const load_t *load)
{
    (void)load;
    return venue_write(venue, "activemq.xml", CONFIGURATION, venue->variant == ZEROED ? "zeros" : "sparse_file",
                       venue->ports[0]) &&
           venue_serve(venue,
                       (const char *[]){"java", "-XX:+UseParallelGC", "-Xms512M", "-Xmx512M",
                                        "-Dactivemq.home=/usr/share/activemq", "-Dactivemq.base=.", "-Dactivemq.conf=.",
                                        "-Dactivemq.data=data", "-jar", "/usr/share/activemq/bin/activemq.jar", "start",
                                        "xbean:file:activemq.xml", NULL});
}

static _Noreturn void become_java(const role_t *role, const char *part)
{
    const load_t *load = role->load;
    char settings[256];
    snprintf(settings, sizeof settings,
             "port=%d,index=%d,queue=%d,round_trip=%d,consume_later=%d,sending=%d,size=%zu,producers=%d,consumers=%d,"
             "lead=%" PRIu64,
             role->venue->ports[0], role->index, load->queue, load->round_trip, load->consume_later, (int)load->sending,
             load->body_size, load->producers, load->consumers, role->lead);
    execlp("java", "java", "-XX:+UseParallelGC", "-Xms256m", "-Xmx256m", "-cp", CLASS_PATH, "ActiveMqRole", part,
           role->name, settings, NULL);
    role_fail("cannot run java");
}

/* The JVM goes on trying by itself, and says on the board when it has begun to. */
static bool probe(role_t *role)
{
    if (!venue_run(role->venue,
                   (const char *[]){"javac", "-d", ".", "-cp", CLASS_PATH, BENCH_SOURCES "/ActiveMqRole.java", NULL}))
        role_fail("cannot compile ActiveMqRole.java");
    become_java(role, "probe");
}

static void produce(role_t *role)
{
    become_java(role, "produce");
}

static void consume(role_t *role)
{
    become_java(role, "consume");
}

#define SHARED                                                                                                         \
    .is_slow = true, .syncs = true, .producers_share = true, .extra_warmup_ms = 10000, .start = start, .probe = probe, \
    .produce = produce, .consume = consume

const peer_t activemq_peers[] = {
    {.name = "activemq", .variant = SPARSE, SHARED},
    {.name = "activemq-zeroed", .variant = ZEROED, SHARED},
    {0},
};
