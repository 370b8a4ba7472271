#include <stdlib.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "support/home.h"
#include "support/owned.h"

static void drop_directory(void *object)
{
    zjms_directory_t *directory = object;
    zjms_directory_destroy(&directory);
}

/* `file_text` is that of jndi.properties, or NULL for none. */
static zjms_directory_t *open_directory(const char *file_text)
{
    if (file_text)
        test_write_file("jndi.properties", file_text);
    zjms_directory_t *directory;
    assert_ok(zjms_directory_new(file_text ? "jndi.properties" : NULL, &directory));
    test_defer(drop_directory, directory);
    return directory;
}

static const zjms_destination_t *destination_of(const char *text)
{
    zjms_destination_t *destination;
    assert_ok(zjms_destination_new(text, &destination));
    return OWN(destination);
}

/* The destination's text, or the error's detail. */
static const char *look_up(zjms_directory_t *directory, const char *name)
{
    zjms_destination_t *destination;
    if (zjms_directory_lookup_destination(directory, name, &destination) != ZJMS_OK)
        return zjms_error_detail();
    return zjms_destination_text(OWN(destination));
}

static zjms_factory_t *look_up_factory(zjms_directory_t *directory, const char *name)
{
    zjms_factory_t *factory;
    assert_ok(zjms_directory_lookup_factory(directory, name, &factory));
    return OWN(factory);
}

static void write_binding(const char *name, zjms_binding_kind_t kind, const char *target, zjms_binding_source_t source,
                          void *text)
{
    static const char *const sources[] = {"", "file", "group", "built-in"};
    buffer_printf(text, "%s=%s(%s) ", name, kind == ZJMS_BINDING_FACTORY ? "factory" : target, sources[source]);
}

static const char *listing(zjms_directory_t *directory, const char *prefix)
{
    buffer_t text = {0};
    assert_ok(zjms_directory_list(directory, prefix, write_binding, &text));
    const char *result = test_format("%s", buffer_slice(&text).data);
    buffer_free(&text);
    return result;
}

TEST(destinations_and_the_three_factories_resolve_with_nothing_set_up)
{
    zjms_directory_t *directory = open_directory(NULL);
    ck_assert_str_eq(look_up(directory, "queue://orders"), "queue:orders");
    ck_assert_str_eq(look_up(directory, "topic:prices.>"), "topic:prices.>");
    ck_assert_int_eq(zjms_factory_domain(look_up_factory(directory, "ConnectionFactory")), ZJMS_DOMAIN_ANY);
    ck_assert_int_eq(zjms_factory_domain(look_up_factory(directory, "QueueConnectionFactory")), ZJMS_DOMAIN_QUEUE);
    ck_assert_int_eq(zjms_factory_domain(look_up_factory(directory, "TopicConnectionFactory")), ZJMS_DOMAIN_TOPIC);
}

TEST(every_form_of_the_file_is_understood_and_other_providers_keys_are_ignored)
{
    mkdir("etc", 0700);
    test_write_file("etc/billing.conf", "client_id = billing\nhome = ../elsewhere\n");
    test_write_file("etc/jndi.properties", "\xef\xbb\xbfjava.naming.provider.url = vm://localhost\r\n"
                                           "connectionFactoryNames = \"a\" # theirs\r\n"
                                           "zjms.jndi.connectionFactory.Billing = billing.conf \r\n"
                                           "zjms.jndi.destination.Topic1 : Topic\r\n"
                                           "sljms.jndi.destination.Queue1 queue\r\n"
                                           "zjms.jndi.destination.Alias = queue://real\r\n"
                                           "queue.Q1 = replaced\r\nqueue.Q1 = orders\r\n"
                                           "topic.jms/caf\\u00e9 = prices.\\\r\n    eu\r\n");
    setenv("ZJMS_JNDI", "etc/jndi.properties", 1);
    zjms_directory_t *directory = open_directory(NULL);
    ck_assert_str_eq(look_up(directory, "Topic1"), "topic:Topic1");
    ck_assert_str_eq(look_up(directory, "Queue1"), "queue:Queue1");
    ck_assert_str_eq(look_up(directory, "Alias"), "queue:real");
    ck_assert_str_eq(look_up(directory, "Q1"), "queue:orders");
    ck_assert_str_eq(look_up(directory, "jms/café"), "topic:prices.eu");
    zjms_factory_t *factory = look_up_factory(directory, "Billing");
    ck_assert_str_eq(zjms_factory_client_id(factory), "billing");
    ck_assert_str_eq(zjms_factory_home(factory), test_path("etc/../elsewhere"));
}

TEST(other_providers_factories_and_dynamic_names_resolve)
{
    zjms_directory_t *directory = open_directory("java.naming.provider.url = tcp://a:61616?jms.clientID=all\n"
                                                 "connectionFactoryNames = first ,\u00a0jms/Second, \n"
                                                 "connection.first.clientID = one\n"
                                                 "connectionfactory.qpid = amqp://a:5672?x=1&jms.clientID=two&y=2\n"
                                                 "connectionFactory.artemis = (tcp://a:1,tcp://b:2)?clientID=three\n"
                                                 "queue.dynamicQueues/bound = other\n");
    static const char *const factories[][2] = {
        {"first", "one"}, {"jms/Second", "all"}, {"qpid", "two"}, {"artemis", "three"}, {"XAConnectionFactory", "all"}};
    for (size_t i = 0; i < COUNT_OF(factories); i++) {
        zjms_factory_t *factory = look_up_factory(directory, factories[i][0]);
        ck_assert_str_eq(zjms_factory_client_id(factory), factories[i][1]);
        ck_assert_str_eq(zjms_factory_home(factory), test_path("home"));
    }
    ck_assert_str_eq(look_up(directory, "dynamicQueues/jms/FOO.BAR"), "queue:jms/FOO.BAR");
    ck_assert_str_eq(look_up(directory, "dynamicTopics/a.>"), "topic:a.>");
    ck_assert_str_eq(look_up(directory, "dynamicQueues/bound"), "queue:other");
    assert_contains(look_up(directory, "dynamicQueues/"), "is missing");
}

TEST(a_mistake_in_the_file_gives_its_line_and_cause_and_spares_the_other_names)
{
    static const char *const cases[][2] = {
        {"zjms.jndi.destination.Q = topik", "\"topik\" is not one of queue, topic"},
        {"zjms.jndi.destinations.Q = topic", "the nearest valid form is \"zjms.jndi.destination.NAME\""},
        {"zjms.jndi.connectionFactory.Q = tcp://host:7601", "is a URL"},
        {"queue.Q =", "is missing"},
        {"queue.Q = orders.>", "has a wildcard"},
        {"queue.Q = a\\u12", "needs four"},
        {"queue. = q", "the name is empty"},
        {"queue.Q = topic:t", "the key says queue but the value says topic"},
        {"queue.Q = orders # ours", "a comment needs a line of its own"},
        {"queue.ConnectionFactory = q", "reserved"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        zjms_directory_t *directory =
            open_directory(test_format("keys = C:\\users\n%s\ntopic.Prices = team \\#1\n", cases[i][0]));
        assert_contains(look_up(directory, "Q"), "jndi.properties, line 2: ");
        assert_contains(zjms_error_detail(), cases[i][1]);
        ck_assert_str_eq(look_up(directory, "Prices"), "topic:team #1");
        look_up_factory(directory, "ConnectionFactory");
    }
    output_of("ZJMS_JNDI=jndi.properties zjms-send Prices a");
    assert_contains(output_of("ZJMS_JNDI=jndi.properties zjms-admin names 2>&1"), "line 2: ");
}

TEST(a_bad_line_does_not_let_an_earlier_binding_of_its_name_through)
{
    test_home_start(NULL);
    output_of("zjms-admin bind Orders queue:group");
    zjms_directory_t *directory = open_directory("queue.Orders = earlier\nqueue.Orders = \"later\"\n");
    assert_contains(look_up(directory, "Orders"), "without the quotes");
    ck_assert_str_eq(listing(directory, "Orders"), "");
}

TEST(an_unknown_name_gets_the_nearest_known_one)
{
    test_home_start(NULL);
    zjms_directory_t *directory = open_directory("topic.Topic1 = t\n");
    assert_ok(zjms_directory_bind_destination(directory, "jms/Orders", destination_of("queue:orders")));
    assert_contains(look_up(directory, "topic1"), "did you mean \"Topic1\"?");
    assert_contains(look_up(directory, "jms/Ordres"), "did you mean \"jms/Orders\"?");
    assert_contains(look_up(directory, "Orders"), "did you mean \"jms/Orders\"?");
    assert_contains(look_up(directory, "invoices"), "write queue:NAME or topic:NAME");

    zjms_factory_t *factory;
    assert_err(zjms_directory_lookup_factory(directory, "ConectionFactory", &factory), ZJMS_ENOTFOUND);
    assert_contains(zjms_error_detail(), "did you mean \"ConnectionFactory\"?");
    assert_err(zjms_directory_lookup_factory(directory, "Topic1", &factory), ZJMS_EINVAL);
    assert_contains(look_up(directory, "ConnectionFactory"), "is a connection factory, not a destination");
}

TEST(bind_rebind_and_unbind_are_seen_at_once_by_another_directory)
{
    test_home_start(NULL);
    zjms_directory_t *writer = open_directory(NULL), *reader = open_directory(NULL);
    const char *name = "../jms/'Orders' $HOME é";
    assert_ok(zjms_directory_bind_destination(writer, name, destination_of("queue:a")));
    ck_assert_str_eq(look_up(reader, name), "queue:a");
    assert_err(zjms_directory_bind_destination(writer, name, destination_of("queue:b")), ZJMS_EEXISTS);
    assert_ok(zjms_directory_rebind_destination(writer, name, destination_of("topic:c")));
    ck_assert_str_eq(look_up(reader, name), "topic:c");
    assert_ok(zjms_directory_unbind(writer, name));
    assert_contains(look_up(reader, name), "no destination is named");
    assert_err(zjms_directory_unbind(writer, name), ZJMS_ENOTFOUND);
}

TEST(bindings_are_found_while_the_dispatcher_is_down_and_after_its_restart)
{
    test_home_t *home = test_home_start("connect_timeout = 0\n");
    setenv("ZJMS_CONNECT_TIMEOUT", "30s", 1);
    zjms_directory_t *directory = open_directory(NULL);
    test_write_file("billing.conf", "client_id = billing\n");
    assert_ok(zjms_directory_bind_destination(directory, "Orders", destination_of("queue:orders")));
    assert_ok(zjms_directory_bind_factory(directory, "Billing", "billing.conf"));
    assert_err(zjms_directory_bind_factory(directory, "Broken", "absent.conf"), ZJMS_ECONFIG);
    test_dispatcher_kill(home);

    unsetenv("ZJMS_CONNECT_TIMEOUT");
    zjms_directory_t *impatient = open_directory(NULL);
    ck_assert_str_eq(look_up(impatient, "Orders"), "queue:orders");
    ck_assert_str_eq(zjms_factory_client_id(look_up_factory(impatient, "Billing")), "billing");
    assert_err(zjms_directory_unbind(impatient, "Orders"), ZJMS_ENODISPATCHER);

    test_dispatcher_start(home);
    assert_err(zjms_directory_bind_factory(directory, "Orders", NULL), ZJMS_EEXISTS);
}

TEST(a_start_repairs_the_registry_from_the_store)
{
    test_home_t *home = test_home_start(NULL);
    zjms_directory_t *directory = open_directory(NULL);
    assert_ok(zjms_directory_bind_destination(directory, "Stale", destination_of("queue:stale")));
    output_of("zjms-recv --durable stale --subscribe-only topic:t && cp -a home/registry before");
    assert_ok(zjms_directory_unbind(directory, "Stale"));
    assert_ok(zjms_directory_bind_destination(directory, "Kept", destination_of("queue:kept")));
    output_of("zjms-admin subscription delete stale && zjms-recv --durable kept --subscribe-only topic:t");
    test_dispatcher_kill(home);
    output_of("mv home/registry after && mv before home/registry");

    test_dispatcher_start(home);
    ck_assert_str_eq(output_of("diff -r after home/registry"), "");
    ck_assert_str_eq(look_up(directory, "Kept"), "queue:kept");
    ck_assert_str_eq(output_of("zjms-send topic:t hi && zjms-recv --durable kept --count 1 topic:t"), "hi\n");
}

TEST(a_listing_is_sorted_and_shows_each_name_as_a_look_up_finds_it)
{
    test_home_start(NULL);
    zjms_directory_t *directory = open_directory("queue.jms/b = from-file\n");
    assert_ok(zjms_directory_bind_destination(directory, "jms/b", destination_of("queue:hidden")));
    assert_ok(zjms_directory_bind_destination(directory, "jms/a", destination_of("topic:a")));
    assert_ok(zjms_directory_rebind_factory(directory, "QueueConnectionFactory", NULL));
    ck_assert_str_eq(look_up(directory, "jms/b"), "queue:from-file");
    ck_assert_str_eq(listing(directory, "jms/"), "jms/a=topic:a(group) jms/b=queue:from-file(file) ");
    ck_assert_str_eq(listing(directory, NULL),
                     "ConnectionFactory=factory(built-in) QueueConnectionFactory=factory(group) "
                     "TopicConnectionFactory=factory(built-in) jms/a=topic:a(group) jms/b=queue:from-file(file) ");
}

TEST(a_directory_for_a_factory_belongs_to_that_factorys_home)
{
    zjms_directory_t *usual = open_directory(NULL), *other;
    test_home_new(NULL);
    test_home_t *home = test_home_start(NULL);
    test_write_file("other.conf", test_format("home = %s\nclient_id = mine\n", test_home_path(home)));
    zjms_factory_t *factory;
    assert_ok(zjms_factory_new("other.conf", &factory));
    assert_ok(zjms_directory_new_for(OWN(factory), NULL, &other));
    test_defer(drop_directory, other);

    assert_ok(zjms_directory_bind_destination(other, "There", destination_of("queue:there")));
    assert_contains(look_up(usual, "There"), "no destination is named");
    ck_assert_str_eq(zjms_factory_home(look_up_factory(other, "ConnectionFactory")), test_home_path(home));
    ck_assert_ptr_null(zjms_factory_client_id(look_up_factory(other, "ConnectionFactory")));
}

TEST(a_topic_that_is_not_created_on_first_use_must_be_declared)
{
    test_home_start("topic.strict.auto_create = false\n");
    assert_contains(process_errors(assert_exit(process_run("zjms-send topic:strict x"), 2)), "auto_create");
    output_of("zjms-admin topic create strict && zjms-send topic:strict x && zjms-admin topic delete strict");
    assert_exit(process_run("zjms-send topic:strict x"), 2);
}
