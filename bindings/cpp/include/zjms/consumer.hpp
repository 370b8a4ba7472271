/** Consumers: they receive from a queue, a live topic or a stored subscription. */
#ifndef ZJMS_CONSUMER_HPP
#define ZJMS_CONSUMER_HPP

#include <exception>

#include <zjms/message.hpp>

namespace zjms
{

class Consumer : public detail::Handle<zjms_consumer_t, zjms_consumer_destroy>
{
  public:
    using Handle::Handle;
    using iterator = detail::MessageIterator<Consumer>;

    Consumer() = default;
    Consumer(Consumer &&) noexcept = default;
    Consumer &operator=(Consumer &&) noexcept = default;
    /** It waits for a running listener before it frees that. */
    ~Consumer() { reset(); }

    void close() const { check(zjms_consumer_close(native())); }

    /** Wait for as long as it takes. */
    Message receive() const { return detail::make<Message>(zjms_consumer_receive, native(), ZJMS_FOREVER); }
    /** Nothing if no message came in time. */
    std::optional<Message> receive(Duration timeout) const
    {
        return detail::message_unless(ZJMS_ETIMEDOUT, zjms_consumer_receive, native(), timeout.as_timeout());
    }
    /** Only a message that has already reached this process, so that it never waits. */
    std::optional<Message> try_receive() const
    {
        return detail::message_unless(ZJMS_ETIMEDOUT, zjms_consumer_try_receive, native());
    }
    /** Wait until a receive would return at once, but take nothing. False if that did not happen in time. */
    bool wait(Duration timeout = forever) const
    {
        return detail::in_time(zjms_consumer_wait(native(), timeout.as_timeout()));
    }
    std::optional<Message> receive_body(zjms_body_kind_t kind, Duration timeout = forever) const
    {
        return detail::message_unless(ZJMS_ETIMEDOUT, zjms_consumer_receive_body, native(), kind, timeout.as_timeout());
    }
    /** The automatic acknowledgement is left to settle(). */
    std::optional<Message> receive_deferred(Duration timeout = forever) const
    {
        return detail::message_unless(ZJMS_ETIMEDOUT, zjms_consumer_receive_deferred, native(), timeout.as_timeout());
    }
    void settle(bool is_handled) const { check(zjms_consumer_settle(native(), is_handled)); }
    /** End a waiting receive, or a loop over the consumer, from any thread. */
    void wake() const { check(zjms_consumer_wake(native())); }

    /** A loop over the consumer receives until it is closed or woken. */
    iterator begin() const { return iterator(*this); }
    iterator end() const noexcept { return {}; }

    /**
     * Have `listener` called with each `Message &`, on the session's thread. If it throws, a session that acknowledges
     * by itself delivers the message again, and `on_throw` is called with the std::exception_ptr.
     */
    template <class Listener, class OnThrow> void set_listener(Listener listener, OnThrow on_throw)
    {
        set_listener([first = std::move(listener), then = std::move(on_throw)](Message &message) mutable {
            try {
                return first(message);
            } catch (...) {
                then(std::current_exception());
                throw;
            }
        });
    }
    template <class Listener> void set_listener(Listener listener)
    {
        install(detail::Callback<Message &>::of(std::move(listener)));
    }
    /** Go back to receiving. */
    void set_listener(std::nullptr_t) { install(nullptr); }
    bool has_listener() const
    {
        zjms_listener_t listener = nullptr;
        check(zjms_consumer_get_listener(native(), &listener, nullptr));
        return listener != nullptr;
    }

    /** Readable while a receive would return at once. */
    int fd() const { return detail::result_of<int>(zjms_consumer_fd, native()); }
    std::uint64_t missed() const noexcept { return zjms_consumer_missed(native()); }
    bool missed_unknown() const noexcept { return zjms_consumer_missed_unknown(native()); }
    bool drained() const { return detail::result_of<bool>(zjms_consumer_get_drained, native()); }
    Destination destination() const { return detail::destination_of(zjms_consumer_get_destination, native()); }
    std::optional<std::string_view> selector() const
    {
        return detail::optional_text(detail::result_of<const char *>(zjms_consumer_get_selector, native()));
    }
    bool no_local() const { return detail::result_of<bool>(zjms_consumer_get_no_local, native()); }

  private:
    friend iterator;
    using Slot = detail::ListenerSlot<Message &>;

    std::optional<Message> next() const
    {
        zjms_message_t *message = nullptr;
        const zjms_err_t err = zjms_consumer_receive(native(), ZJMS_FOREVER, &message);
        if (err == ZJMS_ECLOSED || err == ZJMS_ETIMEDOUT)
            return std::nullopt;
        check(err);
        return Message(message);
    }

    void install(const Slot::Listener &listener)
    {
        if (!slot_)
            slot_ = std::make_shared<Slot>();
        const std::shared_ptr<Slot> slot = slot_; // The listener may destroy this consumer at once.
        slot->set(listener,
                  [&] { return zjms_consumer_set_listener(native(), listener ? on_message : nullptr, slot.get()); });
    }

    static zjms_err_t on_message(zjms_message_t *lent, void *user) noexcept
    {
        try {
            const Slot::Listener listener = static_cast<Slot *>(user)->get();
            if (!listener)
                return ZJMS_ESTATE;
            Message message(detail::Lent(), lent);
            listener->call(message);
            return message.copy_failed_ ? ZJMS_ENOMEM : ZJMS_OK;
        } catch (...) {
            return ZJMS_ESTATE;
        }
    }

    std::shared_ptr<Slot> slot_;
};

} // namespace zjms

#endif
