/* The rules of selectors, each tried on a real consumer: of a queue, and then of a live topic. */
#include "integration/rules/arrival.h"

typedef struct {
    route_t route;
    zjms_session_t *session;
    test_sender_t sender;
    zjms_message_t *message;
} trial_t;

static trial_t open_trial(int domain)
{
    const struct {
        const char *name;
        zjms_value_t value;
    } properties[] = {{"b", zjms_byte(100)},         {"i", zjms_int(7)},           {"big", zjms_long(9007199254740993)},
                      {"f", zjms_float(0.1F)},       {"d", zjms_double(2.5)},      {"yes", zjms_bool(true)},
                      {"no", zjms_bool(false)},      {"s", zjms_string("it's é")}, {"seven", zjms_string("7")},
                      {"sku", zjms_string("10%_x")}, {"größe", zjms_int(3)},       {"$_1", zjms_int(1)}};
    trial_t self = {.route = route_of_domain(domain), .message = text_message("tried")};
    for (size_t i = 0; i < COUNT_OF(properties); i++)
        assert_ok(zjms_message_set_property(self.message, properties[i].name, properties[i].value));
    self.sender = open_sender(self.route, ZJMS_AUTO_ACKNOWLEDGE);
    self.session = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    return self;
}

static bool selects(const trial_t *self, const char *selector)
{
    zjms_consumer_t *consumer = route_consumer(self->route, self->session, selector);
    assert_ok(zjms_producer_send(self->sender.producer, self->message));
    settle(self->sender.session);
    zjms_message_t *message;
    zjms_err_t err = poll_since(clock_boot_ms(), consumer, &message);
    assert_err(err, message ? ZJMS_OK : ZJMS_ETIMEDOUT);
    zjms_message_destroy(&message);
    assert_ok(zjms_consumer_close(consumer));
    if (err != ZJMS_OK && self->route == ROUTE_QUEUE) {
        consumer = route_consumer(self->route, self->session, NULL);
        expect_words(consumer, "tried");
        assert_ok(zjms_consumer_close(consumer));
    }
    return err == ZJMS_OK;
}

static void check_one(const trial_t *self, const char *wanted, const char *selector)
{
    const char *found = "invalid";
    zjms_consumer_t *consumer;
    if (strcmp(wanted, "invalid") == 0)
        assert_err(zjms_consumer_new(self->session, route_destination(self->route), selector, &consumer),
                   ZJMS_ESELECTOR);
    else
        found = selects(self, selector)                            ? "true"
                : selects(self, test_format("NOT (%s)", selector)) ? "false"
                                                                   : "unknown";
    ck_assert_msg(strcmp(found, wanted) == 0, "%s is %s, not %s", selector, found, wanted);
}

static void check_all(const trial_t *self, const char *wanted, const char *const *selectors)
{
    for (; *selectors; selectors++)
        check_one(self, wanted, *selectors);
}

/* Each selector is "true", "false", "unknown" or "invalid". */
#define EXPECT(trial, wanted, ...) check_all(&(trial), wanted, (const char *const[]){__VA_ARGS__, NULL})

/* SEL-1 */
TEST_EACH(only_true_selects_and_an_empty_selector_is_none, BOTH_DOMAINS)
{
    trial_t trial = open_trial(_i);
    ck_assert(selects(&trial, "i = 7") && !selects(&trial, "i = 8") && !selects(&trial, "absent = 7"));
    ck_assert(selects(&trial, NULL) && selects(&trial, ""));
    const char *selector;
    assert_ok(zjms_consumer_get_selector(route_consumer(trial.route, trial.session, ""), &selector));
    ck_assert_ptr_null(selector);
}

/* SEL-2 */
TEST_EACH(bad_syntax_is_refused_by_the_call_that_supplies_it, BOTH_DOMAINS)
{
    trial_t trial = open_trial(_i);
    EXPECT(trial, "invalid", "i =", "(i = 7", "i == 7", "i % 2 = 1", "i = 7 --note", "i = 7 /* note */");
    assert_contains(zjms_error_detail(), "position 7");
    zjms_consumer_t *consumer;
    zjms_browser_t *browser;
    const zjms_destination_t *destination = route_destination(trial.route);
    if (trial.route == ROUTE_QUEUE)
        assert_err(zjms_browser_new(trial.session, destination, "i =", &browser), ZJMS_ESELECTOR);
    else
        assert_err(zjms_consumer_new_shared_durable(trial.session, destination, "s", "i =", &consumer), ZJMS_ESELECTOR);
}

/* SEL-3 */
TEST_EACH(strings_are_single_quoted_and_booleans_are_literals, BOTH_DOMAINS)
{
    trial_t trial = open_trial(_i);
    EXPECT(trial, "true", "s = 'it''s é'", "yes = TRUE", "no = false", "TRUE");
    EXPECT(trial, "false", "s = 'it''s e'", "s = ''", "FALSE");
    EXPECT(trial, "invalid", "s = \"x\"", "s = 'it's'");
}

/* SEL-4 */
TEST_EACH(numbers_are_written_as_in_java, BOTH_DOMAINS)
{
    trial_t trial = open_trial(_i);
    EXPECT(trial, "true", "b = 0x64", "b = 0144", "i = 7L", "i = 7.", "i = .7E1", "d = 25e-1D", "f = 0.1f",
           "big = 9007199254740993", "i > -9223372036854775808", "d < 1.7976931348623157e308");
    EXPECT(trial, "false", "big = 9007199254740992");
}

/* SEL-5 */
TEST_EACH(identifiers_are_javas_and_only_keywords_ignore_case, BOTH_DOMAINS)
{
    trial_t trial = open_trial(_i);
    const char *long_name = test_format("n%05000d", 0);
    assert_ok(zjms_message_set_property(trial.message, long_name, zjms_int(1)));
    EXPECT(trial, "true", "größe = 3", "$_1 = 1", "I iS nUlL aNd i bEtWeEn 7 AnD 7", test_format("%s = 1", long_name));
    EXPECT(trial, "invalid", "null = 1", "between = 1", "Escape = 1", "1a = 1");
}

/* SEL-6 */
TEST_EACH(six_headers_can_be_selected_on, BOTH_DOMAINS)
{
    trial_t trial = open_trial(_i);
    EXPECT(trial, "true", "JMSDeliveryMode = 'PERSISTENT' AND JMSType IS NULL AND JMSCorrelationID IS NULL");
    assert_ok(zjms_message_set_type(trial.message, "order"));
    assert_ok(zjms_message_set_correlation_id(trial.message, "c"));
    assert_ok(zjms_producer_set_priority(trial.sender.producer, 8));
    assert_ok(zjms_producer_set_delivery_mode(trial.sender.producer, ZJMS_NON_PERSISTENT));
    int64_t earlier_ms;
    const char *id;
    assert_ok(zjms_message_get_timestamp(trial.message, &earlier_ms));
    assert_ok(zjms_message_get_id(trial.message, &id));
    const char *earlier_id = test_format("%s", id);
    EXPECT(trial, "true", "JMSDeliveryMode = 'NON_PERSISTENT'", "JMSPriority = 8", "JMSType = 'order'",
           "JMSCorrelationID = 'c'", test_format("JMSMessageID LIKE 'ID:%%' AND JMSMessageID <> '%s'", earlier_id),
           test_format("JMSTimestamp - %lld BETWEEN -3600000 AND 3600000", (long long)earlier_ms));
    EXPECT(trial, "invalid", "JMSExpiration = 0");
}

/* SEL-6 */
TEST(a_message_can_be_picked_from_a_queue_by_its_id)
{
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_SESSION_TRANSACTED);
    zjms_message_t *wanted = text_message("b");
    const char *id;
    send_words(sender.producer, "a");
    assert_ok(zjms_producer_send(sender.producer, wanted));
    send_words(sender.producer, "c");
    assert_ok(zjms_session_commit(sender.session));
    assert_ok(zjms_message_get_id(wanted, &id));

    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE);
    expect_words(route_consumer(ROUTE_QUEUE, session, test_format("JMSMessageID = '%s'", id)), "b");
}

/* SEL-7 */
TEST_EACH(operators_bind_in_order_and_from_the_left, BOTH_DOMAINS)
{
    trial_t trial = open_trial(_i);
    EXPECT(trial, "true", "-i + 8 = 1", "1 + 2 * 3 = i", "10 - 2 - 1 = i", "28 / 2 / 2 = i", "NOT i = 8",
           "yes OR no AND no", "NOT yes OR yes", "i\t=\f7\r\nAND yes");
    EXPECT(trial, "false", "NOT no AND no", "(yes OR no) AND no");
}

/* SEL-8 */
TEST_EACH(numbers_promote_as_in_java, BOTH_DOMAINS)
{
    trial_t trial = open_trial(_i);
    EXPECT(trial, "true", "i / 2 = 3", "-i / 2 = -3", "i / 2.0 = 3.5", "b * b = 10000", "f > 0.1", "f * 10 = 1",
           "big = 9007199254740992.0");
}

/* SEL-9 */
TEST_EACH(unlike_types_compare_as_false, BOTH_DOMAINS)
{
    trial_t trial = open_trial(_i);
    EXPECT(trial, "false", "seven = 7", "seven <> 7", "i = '7'", "yes <> 1", "seven > 1", "s > seven", "yes > no");
    EXPECT(trial, "true", "s <> seven", "yes <> no");
    EXPECT(trial, "invalid", "s > 'a'", "yes > FALSE");
}

/* SEL-10 */
TEST_EACH(an_absent_value_is_null_and_makes_things_unknown, BOTH_DOMAINS)
{
    trial_t trial = open_trial(_i);
    EXPECT(trial, "unknown", "u = 1", "1 <> u", "u = u", "u * 0 = 0", "u IN ('a')", "u NOT LIKE 'a'");
    EXPECT(trial, "true", "u IS NULL", "i IS NOT NULL");
    EXPECT(trial, "false", "u IS NOT NULL", "i IS NULL");
}

/* SEL-11 */
TEST_EACH(logic_has_three_values, BOTH_DOMAINS)
{
    trial_t trial = open_trial(_i);
    EXPECT(trial, "false", "no AND u", "u AND no");
    EXPECT(trial, "true", "yes OR u", "u OR yes");
    EXPECT(trial, "unknown", "NOT u", "yes AND u", "u AND u", "no OR u", "u OR u");
}

/* SEL-12 */
TEST_EACH(between_is_two_comparisons, BOTH_DOMAINS)
{
    trial_t trial = open_trial(_i);
    EXPECT(trial, "true", "i BETWEEN 7 AND 7", "i NOT BETWEEN 8 AND 6", "i NOT BETWEEN u AND 6");
    EXPECT(trial, "false", "i BETWEEN 8 AND 6", "i NOT BETWEEN 7 AND 7", "i BETWEEN 8 AND u",
           "seven NOT BETWEEN 1 AND 2");
    EXPECT(trial, "unknown", "i BETWEEN 1 AND u");
}

/* SEL-13 */
TEST_EACH(in_tests_an_identifier_against_strings, BOTH_DOMAINS)
{
    trial_t trial = open_trial(_i);
    EXPECT(trial, "true", "seven IN ('7')", "sku IN ('z', '10%_x', '', 'a')", "sku NOT IN ('10%_X', '10%')");
    EXPECT(trial, "false", "seven IN ('7 ', '07')", "seven NOT IN ('1', '7')");
    EXPECT(trial, "invalid", "i IN (7)", "seven IN ()", "'7' IN ('7')");
}

/* SEL-14 */
TEST_EACH(like_matches_the_whole_value_by_characters, BOTH_DOMAINS)
{
    trial_t trial = open_trial(_i);
    EXPECT(trial, "true", "s LIKE 'it''s _'", "s LIKE '%''%é%'", "sku LIKE '10!%!_x' ESCAPE '!'", "s NOT LIKE 'it'");
    EXPECT(trial, "false", "s LIKE 'it''s __'", "s LIKE 'IT%'", "seven LIKE '!_' ESCAPE '!'");
    EXPECT(trial, "invalid", "s LIKE 'a' ESCAPE '!!'", "s LIKE sku", "'a' LIKE 'a'");
}
