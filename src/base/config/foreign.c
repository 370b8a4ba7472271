#include "base/config/foreign.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/name.h"
#include "base/numbers.h"

#define WILDCARDS "zjms has * for one dot-separated word and a final > for the rest"

/*
 * The first row that matches counts. The patterns are those of fnmatch, against the canonical text with each word
 * between dots: "topic:a.b" is tried as "topic:.a.b.".
 */
static const struct {
    const char *patterns[10];
    const char *meaning;
} syntaxes[] = {
    {{"*${*}*"}, "${...} is a placeholder that nothing has filled in"},
    {{"*#{*}*", "*{{*}}*"}, "#{...} or {{...}} is a placeholder that nothing has filled in"},
    {{"*\\?*=*"},
     "?KEY=VALUE gives options in ActiveMQ and IBM MQ, and zjms has none in names; leave them out, and see "
     "zjms.conf(5)"},
    {{"*;{*", "*; {*"}, "; {...} gives options in Qpid, and zjms has none in names; leave them out"},
    {{"*,*"}, "a comma joins several destinations in ActiveMQ; use each by itself"},
    {{"*://*", "?????:.queue:*", "?????:.topic:*", "?????:.dynamicQueues/*", "?????:.dynamicTopics/*"},
     "the name has a second prefix or is a URL; give the name alone"},
    {{"*::*"}, "ADDRESS::QUEUE is a fully qualified queue in Artemis; write queue:NAME, or subscribe to topic:NAME"},
    {{"?????:./queue/*", "?????:./topic/*", "?????:./exchange/*", "?????:./amq/queue/*", "?????:./temp-queue/*"},
     "this is how STOMP writes a destination; give the name alone"},
    {{"queue:./*"}, "queue:///NAME is how IBM MQ writes a queue; write queue:NAME"},
    {{"topic:.$share/*", "topic:.$queue/*"},
     "this is a shared subscription in MQTT; make a shared subscription to the topic itself"},
    {{"*[./]#[./]*"}, "# is a wildcard in Artemis, IBM MQ, RabbitMQ and MQTT; " WILDCARDS},
    {{"*[./]+[./]*"}, "+ is a wildcard in IBM MQ and MQTT; " WILDCARDS},
    {{"*[!.]\\*[./]*", "*[./]\\*[!.]*", "*/>.", "topic:.*[!.]>."},
     "a wildcard must be a whole word between dots; " WILDCARDS},
    {{"queue:.jms.queue.*", "topic:.jms.topic.*", "queue:.jms.topic.*", "topic:.jms.queue.*"},
     "Artemis 1 and HornetQ put jms.queue. or jms.topic. before a name; give the name alone"},
    {{"queue:.Consumer.*.VirtualTopic.*"},
     "this queue receives a virtual topic in ActiveMQ; make a shared durable subscription to the topic"},
    {{"queue:.ActiveMQ.DLQ.*", "queue:.SYSTEM.DEAD.LETTER.QUEUE."},
     "this is another broker's dead-letter queue; here each queue has its own, queue:DLQ.NAME"},
    {{"?????:.ActiveMQ.Advisory.*", "?????:.ActiveMQ.Statistics.*", "?????:.ActiveMQ.Scheduler.*",
      "?????:.activemq.management.", "?????:.activemq.notifications.", "?????:.SYSTEM.ADMIN.*", "?????:.$SYS/*"},
     "another broker reports on itself there, and zjms does not; use zjms-admin"},
    {{"?????:.amq.rabbitmq.*", "?????:.amq.topic[./]*", "?????:.amq.direct[./]*", "?????:.amq.fanout[./]*"},
     "this is built into RabbitMQ, and zjms has no exchanges; use a topic, or a temporary queue for replies"},
    {{"?????:. *", "* .", "?????:.\u00a0*", "*\u00a0."}, "the name starts or ends with a space"},
    {{"*\ufeff*", "?????:.\u200b*", "*\u200b."}, "the name has an invisible byte-order mark or zero-width space"},
    {{"?????:.\"*\".", "?????:.'*'.", "?????:.\u201c*\u201d.", "?????:.\u2018*\u2019."},
     "the quotes would become part of the name"},
};

/* Nearly every name has none of these, so no pattern can match it. The escaped bytes start the characters past ASCII.
 */
static bool is_plain(const char *text)
{
    return !strpbrk(text + NAME_PREFIX_SIZE, "$?;,:/#+*>{ \"'\xc2\xe2\xef") && !strstr(text, "MQ.") &&
           !strstr(text, "mq.") && !strstr(text, ":.jms.") && !strstr(text, "SYSTEM.") &&
           !strstr(text, "VirtualTopic.");
}

const char *foreign_meaning(slice_t destination)
{
    slice_t name = name_bare(destination);
    if (name.size == destination.size)
        return NULL;
    char text[NAME_BUFFER_SIZE + 2];
    snprintf(text, sizeof text, "%.*s.%.*s.", NAME_PREFIX_SIZE, destination.data, SLICE_ARGS(name));
    for (size_t i = is_plain(text) ? COUNT_OF(syntaxes) : 0; i < COUNT_OF(syntaxes); i++)
        for (const char *const *pattern = syntaxes[i].patterns; *pattern; pattern++)
            if (fnmatch(*pattern, text, 0) == 0)
                return syntaxes[i].meaning;
    return NULL;
}

zjms_err_t foreign_check(slice_t destination)
{
    const char *meaning = foreign_meaning(destination);
    if (!meaning)
        return ZJMS_OK;
    return error_set(ZJMS_EDESTINATION, "%.*s: %s (to use such a name as it stands, set literal_names in zjms.conf)",
                     SLICE_ARGS(destination), meaning);
}
