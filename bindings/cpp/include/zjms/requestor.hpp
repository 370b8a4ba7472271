/** Requestors: they send a message and wait for its reply. */
#ifndef ZJMS_REQUESTOR_HPP
#define ZJMS_REQUESTOR_HPP

#include <future>

#include <zjms/session.hpp>

namespace zjms
{

namespace detail
{

template <class Done> void on_reply(zjms_message_t *native, zjms_err_t err, const char *detail, void *user) noexcept
{
    Message reply(native);
    finish_async<Done>(err, detail, user, reply);
}

} // namespace detail

class Requestor : public detail::Handle<zjms_requestor_t, zjms_requestor_destroy>
{
  public:
    Requestor() = default;
    /** It takes a session of its own, which acknowledges by itself, because closing the requestor closes that. */
    Requestor(Session session, const Destination &to)
        : Handle(detail::result_of<zjms_requestor_t *>(zjms_requestor_new, session.native(), to.native())),
          session_(std::move(session)), producer_(detail::Lent(), zjms_requestor_producer(native()))
    {
    }

    Requestor(Requestor &&) noexcept = default;
    Requestor &operator=(Requestor &&) noexcept = default;
    ~Requestor() { reset(); }

    void close() const { check(zjms_requestor_close(native())); }

    /** Nothing if the request was sent, but no reply came in time. */
    std::optional<Message> request(Outgoing message, Duration timeout) const
    {
        return detail::message_unless(ZJMS_ETIMEDOUT, zjms_requestor_request, native(), message.native(),
                                      timeout.as_timeout());
    }
    std::optional<Message> request(std::string_view text, Duration timeout) const
    {
        return request(text_message(text), timeout);
    }

    /**
     * `done` takes the reply as a `Message &`, which it may move away, and a `const Error *`, which is null for
     * success. Many requests may be in flight, if the service sets each reply's correlation id.
     */
    template <class Done> void request_async(Outgoing message, Duration timeout, Done done) const
    {
        detail::start_async(std::move(done), [&](void *user) {
            return zjms_requestor_request_async(native(), message.native(), timeout.as_timeout(),
                                                detail::on_reply<Done>, user);
        });
    }
    /** The future gives what request() would, or throws. */
    [[nodiscard]] std::future<std::optional<Message>> request_async(Outgoing message, Duration timeout) const
    {
        std::promise<std::optional<Message>> promise;
        auto future = promise.get_future();
        request_async(message, timeout, [kept = std::move(promise)](Message &reply, const Error *error) mutable {
            if (!error)
                kept.set_value(std::move(reply));
            else if (error->code() == ZJMS_ETIMEDOUT)
                kept.set_value(std::nullopt);
            else
                kept.set_exception(std::make_exception_ptr(*error));
        });
        return future;
    }
    [[nodiscard]] std::future<std::optional<Message>> request_async(std::string_view text, Duration timeout) const
    {
        return request_async(text_message(text), timeout);
    }

    /** Have each request throw ZJMS_ENOCONSUMER at once when nobody is consuming. */
    void set_require_consumer(bool require) const { check(zjms_requestor_set_require_consumer(native(), require)); }

    /** The producer that sends the requests. */
    const Producer &producer() const noexcept { return producer_; }

  private:
    Session session_;
    Producer producer_;
};

} // namespace zjms

#endif
