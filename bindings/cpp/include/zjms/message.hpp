/** Messages. Views that they give last until that part of the message changes, or it is destroyed. */
#ifndef ZJMS_MESSAGE_HPP
#define ZJMS_MESSAGE_HPP

#include <vector>

#include <zjms/callback.hpp>
#include <zjms/destination.hpp>
#include <zjms/duration.hpp>
#include <zjms/value.hpp>

namespace zjms
{

/** A property or a map entry, lent by its message. */
struct Field {
    std::string_view name;
    Value value;
};

class Message : public detail::Handle<zjms_message_t, zjms_message_destroy>
{
  public:
    using Handle::Handle;
    Message() noexcept = default;
    ~Message() = default;

    /** Moving from the message that a listener was lent copies it, so that the listener can keep it. */
    Message(Message &&other) noexcept : Handle() { *this = std::move(other); }
    Message &operator=(Message &&other) noexcept
    {
        if (!other.is_lent() || this == &other) {
            Handle::operator=(std::move(other));
            return *this;
        }
        zjms_message_t *copied = nullptr;
        other.copy_failed_ |= zjms_message_copy(other.native(), &copied) != ZJMS_OK;
        Handle::operator=(Message(copied));
        return *this;
    }

    Message copy() const { return detail::make<Message>(zjms_message_copy, native()); }
    std::vector<unsigned char> encode(zjms_encoding_t parts = ZJMS_ENCODE_CONTENT) const
    {
        std::size_t size = 0;
        const zjms_err_t err = zjms_message_encode(native(), parts, nullptr, 0, &size);
        check(err == ZJMS_ETOOLARGE ? ZJMS_OK : err);
        std::vector<unsigned char> encoded(size);
        check(zjms_message_encode(native(), parts, encoded.data(), encoded.size(), &size));
        return encoded;
    }
    static Message decode(Bytes content)
    {
        return detail::make<Message>(zjms_message_decode, content.data(), content.size());
    }

    // The body

    zjms_body_kind_t kind() const noexcept { return zjms_message_kind(native()); }
    bool has_body() const noexcept { return zjms_message_has_body(native()); }
    bool is_body_assignable_to(zjms_body_kind_t wanted) const noexcept
    {
        return zjms_message_is_body_assignable_to(native(), wanted);
    }
    Value body(zjms_body_kind_t wanted) { return Value(get<zjms_value_t>(zjms_message_get_body, wanted)); }
    void clear_body() { check(zjms_message_clear_body(native())); }

    /** Empty for a null text, which has_body() tells apart. */
    std::string_view text() const
    {
        const char *data = nullptr;
        const auto size = get<std::size_t>(zjms_message_get_text, &data);
        return Bytes(data, size).view();
    }
    void set_text(std::optional<std::string_view> content)
    {
        const zjms_value_t value = Value(content).native();
        check(zjms_message_set_text_n(native(), static_cast<const char *>(value.data), value.size));
    }
    Bytes bytes() const { return get_bytes(zjms_message_get_bytes).value_or(Bytes()); }
    std::optional<Bytes> object() const { return get_bytes(zjms_message_get_object); }
    void set_object(std::optional<Bytes> serialized) { set_bytes(zjms_message_set_object, serialized); }

    /** T is a type that Value takes, a std::optional of one, or Value itself. */
    template <class T = Value> T entry(const CString &name) const { return get_named<T>(zjms_message_get_entry, name); }
    void set_entry(const CString &name, const Value &value)
    {
        check(zjms_message_set_entry(native(), name.c_str(), value.native()));
    }
    bool has_entry(const CString &name) const noexcept { return zjms_message_has_entry(native(), name.c_str()); }
    std::vector<Field> entries() const
    {
        return get_fields(zjms_message_get_entry_at, zjms_message_entry_count(native()));
    }

    void write(const Value &value) { check(zjms_message_write(native(), value.native())); }
    /** T is a type that Value takes, or for a stream Value itself. Past the end, it throws ZJMS_EEOF. */
    template <class T = Value> T read()
    {
        return detail::unwrap<T>(get<zjms_value_t>(zjms_message_read, detail::type_of<T>()));
    }
    /** How many were copied, or nothing once the body or field is drained. */
    std::optional<std::size_t> read_bytes(void *buffer, std::size_t capacity)
    {
        const auto count = get<std::int64_t>(zjms_message_read_bytes, buffer, capacity);
        return count < 0 ? std::nullopt : std::optional(static_cast<std::size_t>(count));
    }
    std::size_t body_length() const { return get<std::size_t>(zjms_message_get_body_length); }
    /** Rewind a bytes or stream body and make it read-only. */
    void reset() { check(zjms_message_reset(native())); }

    // Properties

    /** T is a type that Value takes, a std::optional of one, or Value itself. */
    template <class T = Value> T property(const CString &name) const
    {
        return get_named<T>(zjms_message_get_property, name);
    }
    void set_property(const CString &name, const Value &value)
    {
        check(zjms_message_set_property(native(), name.c_str(), value.native()));
    }
    void set_properties(Fields fields)
    {
        for (const auto &[name, value] : fields)
            set_property(name, value);
    }
    bool has_property(const CString &name) const noexcept { return zjms_message_has_property(native(), name.c_str()); }
    std::vector<Field> properties() const
    {
        return get_fields(zjms_message_get_property_at, zjms_message_property_count(native()));
    }
    void clear_properties() { check(zjms_message_clear_properties(native())); }

    // Headers that travel as they are set

    std::optional<std::string_view> correlation_id() const { return get_text(zjms_message_get_correlation_id); }
    void set_correlation_id(const CString &value) { check(zjms_message_set_correlation_id(native(), value.c_str())); }
    std::optional<Bytes> correlation_id_bytes() const { return get_bytes(zjms_message_get_correlation_id_bytes); }
    void set_correlation_id_bytes(std::optional<Bytes> value)
    {
        set_bytes(zjms_message_set_correlation_id_bytes, value);
    }
    std::optional<std::string_view> type() const { return get_text(zjms_message_get_type); }
    void set_type(const CString &value) { check(zjms_message_set_type(native(), value.c_str())); }
    /** A copy, which is false if there is none. */
    Destination reply_to() const { return detail::destination_of(zjms_message_get_reply_to, native()); }
    void set_reply_to(const Destination &value) { check(zjms_message_set_reply_to(native(), value.native())); }

    // Headers that a send fills in

    std::optional<std::string_view> id() const { return get_text(zjms_message_get_id); }
    void set_id(const CString &value) { check(zjms_message_set_id(native(), value.c_str())); }
    /** A copy, which is false if the message was never sent. */
    Destination destination() const { return detail::destination_of(zjms_message_get_destination, native()); }
    void set_destination(const Destination &value) { check(zjms_message_set_destination(native(), value.native())); }
    zjms_delivery_mode_t delivery_mode() const { return get<zjms_delivery_mode_t>(zjms_message_get_delivery_mode); }
    void set_delivery_mode(zjms_delivery_mode_t value) { check(zjms_message_set_delivery_mode(native(), value)); }
    int priority() const { return get<int>(zjms_message_get_priority); }
    void set_priority(int value) { check(zjms_message_set_priority(native(), value)); }
    Time timestamp() const { return detail::time_of(get<std::int64_t>(zjms_message_get_timestamp)); }
    void set_timestamp(Time value) { check(zjms_message_set_timestamp(native(), value.time_since_epoch().count())); }
    /** Nothing if it never expires. */
    std::optional<Time> expiration() const
    {
        const auto ms = get<std::int64_t>(zjms_message_get_expiration);
        return ms == 0 ? std::nullopt : std::optional(detail::time_of(ms));
    }
    void set_expiration(std::optional<Time> value)
    {
        check(zjms_message_set_expiration(native(), value.value_or(Time()).time_since_epoch().count()));
    }
    Time delivery_time() const { return detail::time_of(get<std::int64_t>(zjms_message_get_delivery_time)); }
    void set_delivery_time(Time value)
    {
        check(zjms_message_set_delivery_time(native(), value.time_since_epoch().count()));
    }
    std::chrono::milliseconds remaining_time_to_live() const
    {
        return detail::duration_of(get<std::int64_t>(zjms_message_get_remaining_time_to_live));
    }
    std::chrono::milliseconds remaining_delay() const
    {
        return detail::duration_of(get<std::int64_t>(zjms_message_get_remaining_delay));
    }

    // Delivery

    bool redelivered() const { return get<bool>(zjms_message_get_redelivered); }
    void set_redelivered(bool value) { check(zjms_message_set_redelivered(native(), value)); }
    int delivery_count() const { return get<int>(zjms_message_get_delivery_count); }
    std::uint64_t delivery_tag() const noexcept { return zjms_message_delivery_tag(native()); }
    std::uint64_t missed() const noexcept { return zjms_message_missed(native()); }
    bool missed_unknown() const noexcept { return zjms_message_missed_unknown(native()); }

    void acknowledge() const { check(zjms_message_acknowledge(native())); }
    /** `done` takes a `const Error *`, which is null for success. */
    template <class Done> void acknowledge_async(Done done) const
    {
        detail::start_async(std::move(done), [this](void *user) {
            return zjms_message_acknowledge_async(native(), detail::on_done<Done>, user);
        });
    }
    /** A failure goes to the exception listener and Session::flush(). */
    void acknowledge_async() const { check(zjms_message_acknowledge_async(native(), nullptr, nullptr)); }
    void release() const { check(zjms_message_release(native(), ZJMS_REDELIVERY_DELAY)); }
    void release(Duration delay) const { check(zjms_message_release(native(), delay.as_delay())); }
    /** If this was the last delivery, the dead letter gives the reason. */
    void release_with_reason(const CString &reason) const
    {
        check(zjms_message_release_with_reason(native(), ZJMS_REDELIVERY_DELAY, reason.c_str()));
    }
    void release_with_reason(const CString &reason, Duration delay) const
    {
        check(zjms_message_release_with_reason(native(), delay.as_delay(), reason.c_str()));
    }
    void reject(const CString &reason = {}) const { check(zjms_message_reject(native(), reason.c_str())); }

  private:
    friend class Consumer;

    template <class Result, class Getter, class... Arguments> Result get(Getter getter, Arguments... arguments) const
    {
        return detail::result_of<Result>(getter, native(), arguments...);
    }

    template <class Getter> std::optional<std::string_view> get_text(Getter getter) const
    {
        return detail::optional_text(get<const char *>(getter));
    }

    template <class Getter> std::optional<Bytes> get_bytes(Getter getter) const
    {
        const void *data = nullptr;
        const auto size = get<std::size_t>(getter, &data);
        return data ? std::optional(Bytes(data, size)) : std::nullopt;
    }

    template <class Setter> void set_bytes(Setter setter, std::optional<Bytes> content)
    {
        const zjms_value_t value = Value(content).native();
        check(setter(native(), value.data, value.size));
    }

    template <class T, class Getter> T get_named(Getter getter, const CString &name) const
    {
        if constexpr (detail::is_optional<T>)
            return get_named<Value>(getter, name).is_null() ? T() : T(get_named<typename T::value_type>(getter, name));
        else
            return detail::unwrap<T>(get<zjms_value_t>(getter, name.c_str(), detail::type_of<T>()));
    }

    template <class Getter> std::vector<Field> get_fields(Getter getter, std::size_t count) const
    {
        std::vector<Field> fields;
        fields.reserve(count);
        for (std::size_t index = 0; index < count; index++) {
            const char *name = nullptr;
            const Value value(get<zjms_value_t>(getter, index, &name));
            fields.push_back({name, value});
        }
        return fields;
    }

    bool copy_failed_ = false; // A move cannot throw, so this has the listener's message delivered again.
};

/** A message that has only headers and properties. */
inline Message empty_message()
{
    return detail::make<Message>(zjms_message_new);
}

inline Message text_message(std::optional<std::string_view> text)
{
    const zjms_value_t value = Value(text).native();
    return detail::make<Message>(zjms_message_new_text_n, static_cast<const char *>(value.data), value.size);
}

inline Message bytes_message(Bytes bytes = {})
{
    return detail::make<Message>(zjms_message_new_bytes, bytes.data(), bytes.size());
}

inline Message map_message(Fields entries = {})
{
    auto message = detail::make<Message>(zjms_message_new_map);
    for (const auto &[name, value] : entries)
        message.set_entry(name, value);
    return message;
}

inline Message stream_message(std::initializer_list<Value> values = {})
{
    auto message = detail::make<Message>(zjms_message_new_stream);
    for (const Value &value : values)
        message.write(value);
    return message;
}

inline Message object_message(std::optional<Bytes> serialized)
{
    const zjms_value_t value = Value(serialized).native();
    return detail::make<Message>(zjms_message_new_object, value.data, value.size);
}

/** A parameter that takes a message, temporary or not. A send fills in its headers, so it cannot be const. */
class Outgoing
{
  public:
    Outgoing(Message &message) noexcept : native_(message.native()) {}
    Outgoing(Message &&message) noexcept : native_(message.native()) {}

    zjms_message_t *native() const noexcept { return native_; }

  private:
    zjms_message_t *native_;
};

namespace detail
{

/** Call a function that gives a message, or else the code `none`. */
template <class Function, class... Arguments>
std::optional<Message> message_unless(zjms_err_t none, Function function, Arguments... arguments)
{
    zjms_message_t *message = nullptr;
    const zjms_err_t err = function(arguments..., &message);
    if (err == none)
        return std::nullopt;
    check(err);
    return std::optional<Message>(std::in_place, message);
}

/** Takes messages from the next() of its source until that gives none. */
template <class Source> class MessageIterator
{
  public:
    using iterator_category = std::input_iterator_tag;
    using value_type = Message;
    using difference_type = std::ptrdiff_t;
    using pointer = Message *;
    using reference = Message &;

    MessageIterator() noexcept = default;
    explicit MessageIterator(const Source &source) : source_(&source), message_(std::make_shared<Message>())
    {
        ++*this;
    }

    Message &operator*() const noexcept { return *message_; }
    Message *operator->() const noexcept { return message_.get(); }
    MessageIterator &operator++()
    {
        if (std::optional<Message> next = source_->next())
            *message_ = std::move(*next);
        else
            message_.reset();
        return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(const MessageIterator &other) const noexcept { return message_ == other.message_; }
    bool operator!=(const MessageIterator &other) const noexcept { return message_ != other.message_; }

  private:
    const Source *source_ = nullptr;
    std::shared_ptr<Message> message_; // The standard algorithms copy iterators.
};

} // namespace detail

} // namespace zjms

#endif
