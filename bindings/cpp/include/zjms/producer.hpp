/** Producers: they send messages to a queue or a topic. */
#ifndef ZJMS_PRODUCER_HPP
#define ZJMS_PRODUCER_HPP

#include <zjms/message.hpp>

namespace zjms
{

/** What takes the place of a producer's own settings for one send. */
struct SendOptions {
    Destination destination{};
    std::optional<zjms_delivery_mode_t> delivery_mode{};
    std::optional<int> priority{};
    std::optional<Duration> time_to_live{};
    std::optional<Duration> delivery_delay{};
};

namespace detail
{

struct NativeSendOptions : Handle<zjms_send_options_t, zjms_send_options_destroy> {
    explicit NativeSendOptions(const SendOptions &options)
        : Handle(result_of<zjms_send_options_t *>(zjms_send_options_new))
    {
        check(zjms_send_options_set_destination(native(), options.destination.native()));
        if (options.delivery_mode)
            check(zjms_send_options_set_delivery_mode(native(), *options.delivery_mode));
        if (options.priority)
            check(zjms_send_options_set_priority(native(), *options.priority));
        if (options.time_to_live)
            check(zjms_send_options_set_time_to_live(native(), options.time_to_live->as_lifetime()));
        if (options.delivery_delay)
            check(zjms_send_options_set_delivery_delay(native(), options.delivery_delay->as_delay()));
    }
};

template <class Done> void on_sent(zjms_message_t *sent, zjms_err_t err, const char *detail, void *user) noexcept
{
    Message message(Lent(), sent);
    finish_async<Done>(err, detail, user, message);
}

} // namespace detail

class Producer : public detail::Handle<zjms_producer_t, zjms_producer_destroy>
{
  public:
    using Handle::Handle;

    void close() const { check(zjms_producer_close(native())); }

    void send(Outgoing message) const { check(zjms_producer_send(native(), message.native())); }
    void send(std::string_view text) const { send(text_message(text)); }
    void send(Bytes bytes) const { send(bytes_message(bytes)); }
    void send(Outgoing message, const SendOptions &options) const
    {
        check(zjms_producer_send_with(native(), message.native(), detail::NativeSendOptions(options).native()));
    }
    /** For a producer that has no destination. */
    void send_to(const Destination &to, Outgoing message) const
    {
        check(zjms_producer_send_to(native(), to.native(), message.native()));
    }

    /** `done` takes the `Message &` that was sent and a `const Error *`, which is null for success. */
    template <class Done> void send_async(Outgoing message, Done done) const
    {
        detail::start_async(std::move(done), [&](void *user) {
            return zjms_producer_send_async(native(), message.native(), detail::on_sent<Done>, user);
        });
    }
    template <class Done> void send_async(Outgoing message, const SendOptions &options, Done done) const
    {
        const detail::NativeSendOptions with(options);
        detail::start_async(std::move(done), [&](void *user) {
            check(zjms_send_options_set_completion(with.native(), detail::on_sent<Done>, user));
            return zjms_producer_send_with(native(), message.native(), with.native());
        });
    }

    /** Send only if that takes no waiting. False means that nothing was sent, and that `done` will not be called. */
    [[nodiscard]] bool try_send(Outgoing message, const SendOptions &options = {}) const
    {
        return try_send_with(message, detail::NativeSendOptions(options));
    }
    template <class Done>
    [[nodiscard]] bool try_send_async(Outgoing message, const SendOptions &options, Done done) const
    {
        const detail::NativeSendOptions with(options);
        auto kept = std::make_unique<Done>(std::move(done));
        check(zjms_send_options_set_completion(with.native(), detail::on_sent<Done>, kept.get()));
        return try_send_with(message, with) && kept.release();
    }

    /** Readable while the destination has room. */
    int fd() const { return get<int>(zjms_producer_fd); }
    Destination destination() const { return detail::destination_of(zjms_producer_get_destination, native()); }

    zjms_delivery_mode_t delivery_mode() const { return get<zjms_delivery_mode_t>(zjms_producer_get_delivery_mode); }
    void set_delivery_mode(zjms_delivery_mode_t value) const
    {
        check(zjms_producer_set_delivery_mode(native(), value));
    }
    int priority() const { return get<int>(zjms_producer_get_priority); }
    void set_priority(int value) const { check(zjms_producer_set_priority(native(), value)); }
    /** `forever` if messages never expire. */
    std::chrono::milliseconds time_to_live() const
    {
        const auto ms = get<std::int64_t>(zjms_producer_get_time_to_live);
        return ms == 0 ? forever : detail::duration_of(ms);
    }
    void set_time_to_live(Duration value) const
    {
        check(zjms_producer_set_time_to_live(native(), value.as_lifetime()));
    }
    std::chrono::milliseconds delivery_delay() const
    {
        return detail::duration_of(get<std::int64_t>(zjms_producer_get_delivery_delay));
    }
    void set_delivery_delay(Duration value) const
    {
        check(zjms_producer_set_delivery_delay(native(), value.as_delay()));
    }
    std::chrono::milliseconds send_timeout() const
    {
        return detail::duration_of(get<std::int64_t>(zjms_producer_get_send_timeout));
    }
    void set_send_timeout(Duration value) const { check(zjms_producer_set_send_timeout(native(), value.as_timeout())); }
    bool disable_message_id() const { return get<bool>(zjms_producer_get_disable_message_id); }
    void set_disable_message_id(bool value) const { check(zjms_producer_set_disable_message_id(native(), value)); }
    bool disable_message_timestamp() const { return get<bool>(zjms_producer_get_disable_message_timestamp); }
    void set_disable_message_timestamp(bool value) const
    {
        check(zjms_producer_set_disable_message_timestamp(native(), value));
    }

    // What it sets on every message that it sends

    void set_property(const CString &name, const Value &value) const
    {
        check(zjms_producer_set_property(native(), name.c_str(), value.native()));
    }
    void clear_properties() const { check(zjms_producer_clear_properties(native())); }
    void set_correlation_id(const CString &value) const
    {
        check(zjms_producer_set_correlation_id(native(), value.c_str()));
    }
    void set_type(const CString &value) const { check(zjms_producer_set_type(native(), value.c_str())); }
    void set_reply_to(const Destination &value) const { check(zjms_producer_set_reply_to(native(), value.native())); }
    /** The message that holds those, lent until the producer is destroyed. */
    Message overrides() const { return {detail::Lent(), get<zjms_message_t *>(zjms_producer_get_overrides)}; }

  private:
    bool try_send_with(Outgoing message, const detail::NativeSendOptions &options) const
    {
        return detail::in_time(zjms_producer_try_send(native(), message.native(), options.native()));
    }

    template <class Result, class Getter> Result get(Getter getter) const
    {
        return detail::result_of<Result>(getter, native());
    }
};

} // namespace zjms

#endif
