/*
 * The JMS fixture. Every call here fails the test rather than return an error, and all that it gives is destroyed
 * when the test ends.
 *
 * Messages are told apart by their text, which is one word. In a list of expected words, "a" is a first delivery,
 * "a:3" a third, "a:+" any but the first, and "a:?" any at all. "a:~" is a first delivery that was in flight at a
 * failure, which over the network may be marked as a second.
 */
#ifndef SUPPORT_JMS_H
#define SUPPORT_JMS_H

#include "support/hosts.h"
#include "support/owned.h"
#include "support/tally.h"
#include "support/timeouts.h"

/* The ways from a producer to a consumer, in an order that lets TEST_EACH take the first few. */
typedef enum { ROUTE_QUEUE, ROUTE_SHARED_DURABLE, ROUTE_DURABLE, ROUTE_SHARED, ROUTE_LIVE } route_t;

#define COMPETING_ROUTES ROUTE_DURABLE /* those that outlast their consumers and can have several */
#define LASTING_ROUTES ROUTE_SHARED    /* those that outlast their consumers */
#define STORED_ROUTES ROUTE_LIVE       /* those that go through a dispatcher */
#define ALL_ROUTES (ROUTE_LIVE + 1)

/* A route's queue, topic and subscription all have this name. ROUTE_DURABLE's receiver has it as its client id. */
#define ROUTE_NAME "route"

typedef struct {
    zjms_connection_t *connection;
    zjms_session_t *session;
    zjms_producer_t *producer;
} test_sender_t;

typedef struct {
    zjms_connection_t *connection;
    zjms_session_t *session;
    zjms_consumer_t *consumer;
} test_receiver_t;

/* Not started. `client_id` may be NULL. */
zjms_connection_t *open_connection(side_t side, const char *client_id);
zjms_session_t *open_session(zjms_connection_t *connection, zjms_session_mode_t mode);
/* A session on a new connection, which is started. */
zjms_session_t *open_session_on(side_t side, zjms_session_mode_t mode);
zjms_producer_t *open_producer(zjms_session_t *session, const zjms_destination_t *destination);
zjms_consumer_t *open_consumer(zjms_session_t *session, const zjms_destination_t *destination, const char *selector);

const zjms_destination_t *route_destination(route_t route);
/* Not started, on the receiving side, with the client id that the route needs. */
zjms_connection_t *route_connection(route_t route);
zjms_consumer_t *route_consumer(route_t route, zjms_session_t *session, const char *selector);
int64_t route_figure(route_t route, const char *column);

/* Each has a new connection on its own side; the receiver's is started. */
test_sender_t open_sender(route_t route, zjms_session_mode_t mode);
test_receiver_t open_receiver(route_t route, zjms_session_mode_t mode);
test_receiver_t open_stopped_receiver(route_t route, zjms_session_mode_t mode);
/* Make the route keep what is sent from now on, and leave it with no consumer. */
void establish_route(route_t route);

zjms_message_t *text_message(const char *text);
const char *text_of(zjms_message_t *message);
/* Its word in a list of expected ones, such as "a" or "a:2". Checks the flag against the count. */
const char *word_of(zjms_message_t *message);
const char *string_property(zjms_message_t *message, const char *name);

/* Send a text message for each word. */
void send_words(zjms_producer_t *producer, const char *words);
/* Send one word with a property. */
void send_marked(zjms_producer_t *producer, const char *word, const char *property, zjms_value_t value);
/* Wait until all that the session has sent is with its queues and subscribers. */
void settle(zjms_session_t *session);

zjms_message_t *receive_at(zjms_consumer_t *consumer, const char *file, int line);
zjms_message_t *expect_words_at(zjms_consumer_t *consumer, const char *words, const char *file, int line);
void expect_nothing_at(zjms_consumer_t *consumer, const char *file, int line);

#define receive(consumer) receive_at(consumer, __FILE__, __LINE__)
/* Receive these, in order, and give the last. */
#define expect_words(consumer, words) expect_words_at(consumer, words, __FILE__, __LINE__)
/* A poll finds nothing. For a live topic or a non-persistent send, settle the sender first. */
#define expect_nothing(consumer) expect_nothing_at(consumer, __FILE__, __LINE__)
/* The next message is one that is sent now, so nothing was on its way. */
#define expect_no_more(producer, consumer) (send_words(producer, "marker"), expect_words(consumer, "marker"))

/* Close the receiver's connection, which gives back what it has not acknowledged, and open another. */
test_receiver_t reopen_receiver(route_t route, test_receiver_t old);

/* The words that a browser lists, with a space between. */
const char *browse_words(const zjms_destination_t *queue, const char *selector);

/* Numbered messages for a tally. The caller destroys the message, so that there can be millions. */
zjms_message_t *numbered_message(int stream, int64_t number);
tally_t *open_tally(void);
/* Send, and record each message as confirmed. `tally` may be NULL. */
void send_numbered(zjms_producer_t *producer, tally_t *tally, int stream, int64_t first, int64_t count);
void tally_message(tally_t *tally, int reader, zjms_message_t *message);
void receive_numbered(zjms_consumer_t *consumer, tally_t *tally, int reader, int64_t count);
/* Receive until the queue is drained. The consumer must acknowledge automatically. */
void drain_numbered(zjms_consumer_t *consumer, tally_t *tally, int reader);

#endif
