#include "base/config/foreign.h"

#include "support/test.h"

TEST(other_brokers_syntax_is_known)
{
    static const char *const cases[][2] = {
        {"queue:Q1?targetClient=1", "options"},
        {"queue:orders; {create: always}", "Qpid"},
        {"queue:a,topic://b", "comma"},
        {"queue:queue://a", "second prefix"},
        {"queue:topic:a", "second prefix"},
        {"queue:a::b", "Artemis"},
        {"topic:/topic/a", "STOMP"},
        {"queue:/Q1", "IBM MQ"},
        {"topic:$share/g/a", "shared subscription"},
        {"topic:#", "# is"},
        {"topic:a/#", "# is"},
        {"topic:#.a", "# is"},
        {"topic:+/a", "+ is"},
        {"topic:a*", "whole word"},
        {"topic:*a", "whole word"},
        {"topic:a.**", "whole word"},
        {"topic:a/*/b", "whole word"},
        {"topic:a/>", "whole word"},
        {"topic:a>", "whole word"},
        {"queue:Consumer.A.VirtualTopic.Orders", "virtual topic"},
        {"queue:SYSTEM.DEAD.LETTER.QUEUE", "dead-letter"},
        {"topic:ActiveMQ.Advisory.>", "zjms-admin"},
        {"queue:amq.rabbitmq.reply-to", "RabbitMQ"},
        {"queue:${orders.name}", "placeholder"},
        {"queue: orders", "space"},
        {"queue:\"orders\"", "quotes"},
        {"queue:{{ name }}", "placeholder"},
        {"queue:{{name}}", "placeholder"},
        {"topic:a.#{region}", "placeholder"},
        {"queue:orders\u00a0", "space"},
        {"queue:\ufefforders", "invisible"},
        {"queue:orders\u200b", "invisible"},
        {"queue:\u201corders\u201d", "quotes"},
        {"queue:\u2018orders\u2019", "quotes"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_err(foreign_check(slice_of(cases[i][0])), ZJMS_EDESTINATION);
        assert_contains(foreign_meaning(slice_of(cases[i][0])), cases[i][1]);
    }
}

TEST(ordinary_names_are_left_alone)
{
    static const char *const names[] = {
        "queue:MY_QUEUE",    "queue:jms/Queue",
        "queue:DEV.QUEUE.1", "topic:/home/heat",
        "topic:*",           "topic:>",
        "topic:a.*.*.>",     "topic:C#.news",
        "topic:c++",         "queue:why?",
        "queue:a:b",         "queue:team #1",
        "queue:DLQ",         "topic:VirtualTopic.a",
        "queue:$tmp.1.2.3",  "topic:2*3",
        "queue:it's",        "topic:EUR/USD.*",
        "queue:{a}.b",       "topic:\u20ac.\u00a3",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_ok(foreign_check(slice_of(names[i])));
}
