/* Handles, values, durations and messages in C++. */
#include "support.hpp"

using namespace std::string_literals;
using namespace std::string_view_literals;

template <class... Handles>
constexpr bool are_move_only = ((std::is_nothrow_move_constructible_v<Handles> &&
                                 std::is_nothrow_move_assignable_v<Handles> && !std::is_copy_constructible_v<Handles> &&
                                 !std::is_copy_assignable_v<Handles>)&&...);
static_assert(
    are_move_only<zjms::Browser, zjms::Connection, zjms::Consumer, zjms::Context, zjms::Destination, zjms::Directory,
                  zjms::Factory, zjms::Message, zjms::Producer, zjms::Requestor, zjms::Session, zjms::Xid>);
static_assert(!std::is_convertible_v<int *, zjms::Value>, "a pointer is no bool");
static_assert(!std::is_convertible_v<int, zjms::Duration>, "a bare number has no unit");

TEST(a_move_leaves_a_handle_that_throws_rather_than_crashes)
{
    zjms::Message first = zjms::text_message("tin");
    zjms::Message second = std::move(first);
    ck_assert(!first && second.text() == "tin");
    assert_throws(ZJMS_EINVAL, first.text());
    ck_assert(!first.has_body() && first.properties().empty() && first.entries().empty());

    zjms::Context jms;
    const zjms::Context other = std::move(jms);
    assert_throws(ZJMS_EINVAL, jms.send("topic:t", "tin"));
    assert_throws(ZJMS_EINVAL, jms.session().mode());
    assert_throws(ZJMS_EINVAL, jms.connection().set_exception_listener(nullptr));
    assert_throws(ZJMS_EINVAL, zjms::Consumer().set_listener([](zjms::Message &) {}));
    ck_assert(other.session().mode() == ZJMS_AUTO_ACKNOWLEDGE);
}

TEST(an_error_has_the_code_and_the_sentence_of_the_failure)
{
    try {
        zjms::Context().consumer("topic:t", "qty >");
        ck_abort();
    } catch (const zjms::Error &error) {
        ck_assert(error.code() == ZJMS_ESELECTOR && !error.is_retriable());
        ck_assert_str_eq(error.summary(), zjms_strerror(ZJMS_ESELECTOR));
        assert_contains(error.what(), "position 6");
    }
}

TEST(a_view_need_not_end_with_a_nul_and_a_name_may_not_hold_one)
{
    const std::string_view name = "topic:tin and more"sv.substr(0, 9);
    ck_assert(zjms::Destination(name) == zjms::Destination::topic("tin"s));
    ck_assert(zjms::text_message(name).text() == "topic:tin");
    ck_assert(zjms::text_message("a\0b"sv).text() == "a\0b"sv);
    assert_throws(ZJMS_EINVAL, zjms::Destination("queue:a\0b"s));
    assert_throws(ZJMS_EINVAL, zjms::Context().consumer("topic:t", "a = 1\0 AND b = 2"sv));
    assert_throws(ZJMS_EINVAL, zjms::Factory::with({{"home", "a\0b"s}}));
}

TEST(empty_is_never_taken_for_null)
{
    ck_assert(zjms::text_message(std::string_view()).has_body());
    ck_assert(!zjms::text_message(std::nullopt).has_body());
    ck_assert(zjms::Value(std::string_view()).type() == ZJMS_STRING);
    ck_assert(zjms::Value(zjms::Bytes(std::vector<std::byte>())).type() == ZJMS_BYTES);
    ck_assert(zjms::object_message(zjms::Bytes()).object() == zjms::Bytes());
    ck_assert(!zjms::object_message(std::nullopt).object());
}

TEST(a_value_has_the_jms_type_of_its_cpp_type)
{
    zjms::Message stream = zjms::stream_message(
        {nullptr, true, std::int8_t{-1}, short{2}, u'é', 3, 4LL, 0.5F, 0.25, "tin", zjms::Bytes("\xff")});
    stream.reset();
    for (int type = ZJMS_NULL; type <= ZJMS_BYTES; type++)
        ck_assert_int_eq(stream.read().type(), type);
    assert_throws(ZJMS_EEOF, stream.read());

    stream.reset();
    ck_assert(stream.read().is_null() && stream.read<bool>() && stream.read<int>() == -1 &&
              stream.read<std::string>() == "2");
    ck_assert(stream.read<char16_t>() == u'é' && stream.read<long long>() == 3);
    assert_throws(ZJMS_EFORMAT, stream.read<int>());
    ck_assert(stream.read<std::int64_t>() == 4 && stream.read<double>() == 0.5 && stream.read<double>() == 0.25);
    ck_assert(stream.read<std::string_view>() == "tin");
    char byte[2];
    ck_assert(stream.read_bytes(byte, sizeof byte) == 1U && byte[0] == '\xff');
}

TEST(properties_and_entries_convert_and_may_be_absent)
{
    zjms::Message message = zjms::map_message({{"item", "tin"}, {"qty", "2"}});
    message.set_properties({{"qty", 2}, {"note", std::optional<std::string>()}});
    ck_assert(message.entry<int>("qty") == 2 && message.has_entry("item") && message.entries()[0].name == "item");
    ck_assert(message.property<std::string_view>("qty") == "2" && message.property<std::optional<long>>("qty") == 2);
    ck_assert(message.has_property("note") && !message.property<std::optional<std::string>>("note"));
    ck_assert(!message.property<std::optional<bool>>("absent"));
    assert_throws(ZJMS_ENULLVALUE, message.property<std::string>("absent"));
    assert_throws(ZJMS_ENUMBERFORMAT, message.entry<int>("item"));

    const zjms::Value qty = message.properties().at(0).value;
    ck_assert(qty.type_name() == "int" && qty.as<std::string>() == "2" && qty.as<std::optional<long>>() == 2);
    assert_throws(ZJMS_EFORMAT, qty.as<std::string_view>());
    assert_throws(ZJMS_EFORMAT, qty.as<double>());

    const zjms::Message decoded = zjms::Message::decode(message.encode());
    message.clear_properties();
    message.clear_body();
    ck_assert(message.properties().empty() && !message.has_body());
    ck_assert(decoded.copy().entry<std::string>("item") == "tin" && decoded.property<int>("qty") == 2);
}

TEST(durations_round_up_and_never_wrap_around)
{
    ck_assert_int_eq(zjms::Duration(1ns).as_timeout(), 1);
    ck_assert_int_eq(zjms::Duration(1.5s).as_delay(), 1500);
    ck_assert_int_eq(zjms::Duration(3000000ns).as_delay(), 3);
    ck_assert_int_eq(zjms::Duration(-1ms).as_timeout(), ZJMS_NO_WAIT);
    ck_assert_int_eq(zjms::Duration(std::chrono::hours::min()).as_timeout(), ZJMS_NO_WAIT);
    ck_assert_int_eq(zjms::Duration(std::chrono::hours::max()).as_timeout(), ZJMS_FOREVER);
    ck_assert_int_eq(zjms::Duration(zjms::forever).as_lifetime(), ZJMS_FOREVER);
    assert_throws(ZJMS_EINVAL, zjms::Duration(-1ms).as_lifetime());
    assert_throws(ZJMS_EINVAL, zjms::Duration(-1ns).as_delay());
    assert_throws(ZJMS_EINVAL, zjms::Duration(std::chrono::duration<double>(std::nan(""))).as_timeout());
}

TEST(each_header_reads_as_it_was_set)
{
    zjms::Message message = zjms::empty_message();
    ck_assert(!message.id() && !message.type() && !message.correlation_id() && !message.correlation_id_bytes());
    ck_assert(!message.destination() && !message.reply_to() && !message.expiration());

    message.set_id("ID:1");
    message.set_type("order");
    message.set_correlation_id(message.id());
    message.set_destination("queue:to");
    message.set_reply_to("topic:back");
    message.set_delivery_mode(ZJMS_NON_PERSISTENT);
    message.set_priority(7);
    message.set_timestamp(zjms::Time(1s));
    message.set_expiration(zjms::Time(2s));
    message.set_delivery_time(zjms::Time(3s));
    message.set_redelivered(true);
    ck_assert(message.id() == "ID:1" && message.type() == "order" && message.correlation_id() == "ID:1");
    ck_assert(message.destination().is_queue() && message.destination().name() == "to");
    ck_assert(message.reply_to().is_topic() && message.reply_to().text() == "topic:back");
    ck_assert(message.delivery_mode() == ZJMS_NON_PERSISTENT && message.priority() == 7 && message.redelivered());
    ck_assert(message.timestamp() == zjms::Time(1s) && message.expiration() == zjms::Time(2s));
    ck_assert(message.delivery_time() == zjms::Time(3s));
    message.set_correlation_id_bytes(zjms::Bytes("\0\xff"sv));
    ck_assert(message.correlation_id_bytes()->view() == "\0\xff"sv);
}
