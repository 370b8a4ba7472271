/*
 * market-data feed [N]: publishes N quotes for a few metals to topic:quotes.
 * market-data watch [N]: prints the latest quote for each metal and then the changes, N in all or for ever.
 *
 * The home's zjms.conf needs "topic.quotes.last_value_key = symbol", and its dispatcher must be running.
 */
#include <string.h>

#include "check.h"

static const char *const symbols[] = {"gold", "silver", "tin"};
enum { SYMBOL_COUNT = sizeof symbols / sizeof *symbols };

static void feed(zjms_session_t *session, const zjms_destination_t *topic, long count)
{
    zjms_producer_t *producer;
    zjms_message_t *quote;
    check(zjms_producer_new(session, topic, &producer));
    /* The next quote soon replaces this one, so it need not wait for the disk. */
    check(zjms_producer_set_delivery_mode(producer, ZJMS_NON_PERSISTENT));
    check(zjms_message_new(&quote));
    for (long i = 0; i < count; i++) {
        check(zjms_message_set_property(quote, "symbol", zjms_string(symbols[i % SYMBOL_COUNT])));
        check(zjms_message_set_property(quote, "price", zjms_double(100 + (double)i / 100)));
        check(zjms_producer_send(producer, quote));
    }
    zjms_message_destroy(&quote);
    zjms_producer_destroy(&producer);
}

static void print_quote(zjms_message_t *quote)
{
    zjms_value_t symbol, price, is_removed;
    if (zjms_message_get_property(quote, "symbol", ZJMS_STRING, &symbol) != ZJMS_OK || !symbol.data)
        return;
    if (zjms_message_get_property(quote, "JMS_zjms_remove", ZJMS_BOOL, &is_removed) == ZJMS_OK && is_removed.integer)
        printf("%s is no longer quoted\n", (const char *)symbol.data);
    else if (zjms_message_get_property(quote, "price", ZJMS_DOUBLE, &price) == ZJMS_OK)
        printf("%s %.2f\n", (const char *)symbol.data, price.real);
    fflush(stdout);
}

static void watch(zjms_session_t *session, const zjms_destination_t *topic, long count)
{
    /* A screen wants only the newest price, and must never hold the feed back. */
    check(zjms_session_set_on_slow(session, ZJMS_ON_SLOW_CONFLATE));
    zjms_consumer_t *consumer;
    check(zjms_consumer_new(session, topic, NULL, &consumer));
    for (long i = 0; i != count; i++) {
        zjms_message_t *quote;
        check(zjms_consumer_receive(consumer, ZJMS_FOREVER, &quote));
        if (zjms_message_missed_unknown(quote))
            fputs("Some prices may be missing or stale\n", stderr);
        print_quote(quote);
        zjms_message_destroy(&quote);
    }
    zjms_consumer_destroy(&consumer);
}

int main(int argc, char **argv)
{
    bool feeds = argc > 1 && strcmp(argv[1], "feed") == 0;
    if (!feeds && (argc < 2 || strcmp(argv[1], "watch") != 0)) {
        fputs("usage: market-data feed|watch [N]\n", stderr);
        return 2;
    }
    long count = count_argument(argc - 1, argv + 1, feeds ? 1000 : -1);

    zjms_context_t *jms;
    zjms_destination_t *topic;
    check(zjms_context_new(NULL, ZJMS_AUTO_ACKNOWLEDGE, &jms));
    check(zjms_destination_new("topic:quotes", &topic));
    check(zjms_connection_start(zjms_context_connection(jms)));
    (feeds ? feed : watch)(zjms_context_session(jms), topic, count);

    check(zjms_context_close(jms));
    zjms_destination_destroy(&topic);
    zjms_context_destroy(&jms);
    return 0;
}
