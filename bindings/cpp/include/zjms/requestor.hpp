/** Requestors: they send a message and wait for its reply. */
#ifndef ZJMS_REQUESTOR_HPP
#define ZJMS_REQUESTOR_HPP

#include <zjms/session.hpp>

namespace zjms
{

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

    /** The producer that sends the requests. */
    const Producer &producer() const noexcept { return producer_; }

  private:
    Session session_;
    Producer producer_;
};

} // namespace zjms

#endif
