/** Sessions and their transactions. */
#ifndef ZJMS_SESSION_HPP
#define ZJMS_SESSION_HPP

#include <zjms/browser.hpp>
#include <zjms/consumer.hpp>
#include <zjms/producer.hpp>
#include <zjms/xa.hpp>

namespace zjms
{

class Session : public detail::Handle<zjms_session_t, zjms_session_destroy>
{
  public:
    using Handle::Handle;

    void close() const { check(zjms_session_close(native())); }
    zjms_session_mode_t mode() const { return detail::result_of<zjms_session_mode_t>(zjms_session_get_mode, native()); }
    XaResource xa() const { return XaResource(detail::result_of<zjms_xa_t *>(zjms_session_get_xa, native())); }

    Producer producer(const Destination &to = {}) const
    {
        return detail::make<Producer>(zjms_producer_new, native(), to.native());
    }
    Consumer consumer(const Destination &from, const CString &selector = {}, bool no_local = false) const
    {
        return detail::make<Consumer>(no_local ? zjms_consumer_new_no_local : zjms_consumer_new, native(),
                                      from.native(), selector.c_str());
    }
    Consumer durable_consumer(const Destination &topic, const CString &name, const CString &selector = {},
                              bool no_local = false) const
    {
        return detail::make<Consumer>(zjms_consumer_new_durable, native(), topic.native(), name.c_str(),
                                      selector.c_str(), no_local);
    }
    Consumer shared_consumer(const Destination &topic, const CString &name, const CString &selector = {}) const
    {
        return detail::make<Consumer>(zjms_consumer_new_shared, native(), topic.native(), name.c_str(),
                                      selector.c_str());
    }
    Consumer shared_durable_consumer(const Destination &topic, const CString &name, const CString &selector = {}) const
    {
        return detail::make<Consumer>(zjms_consumer_new_shared_durable, native(), topic.native(), name.c_str(),
                                      selector.c_str());
    }
    Browser browser(const Destination &queue, const CString &selector = {}) const
    {
        return detail::make<Browser>(zjms_browser_new, native(), queue.native(), selector.c_str());
    }
    Browser browser(const Destination &queue, zjms_browse_t which, const CString &selector = {}) const
    {
        return detail::make<Browser>(zjms_browser_new_with, native(), queue.native(), selector.c_str(), which);
    }
    /** The client id is needed only if several subscriptions have the name. */
    Browser subscription_browser(const CString &name, zjms_browse_t which = ZJMS_BROWSE_WAITING,
                                 const CString &selector = {}, const CString &client_id = {}) const
    {
        return detail::make<Browser>(zjms_browser_new_subscription, native(), name.c_str(), client_id.c_str(),
                                     selector.c_str(), which);
    }
    Destination temporary_queue() const
    {
        return detail::make<Destination>(zjms_session_new_temporary_queue, native());
    }
    Destination temporary_topic() const
    {
        return detail::make<Destination>(zjms_session_new_temporary_topic, native());
    }
    void unsubscribe(const CString &name) const { check(zjms_session_unsubscribe(native(), name.c_str())); }
    /** Throws ZJMS_ENOCONSUMER if nobody is consuming from it. */
    void check_consumer(const Destination &of) const { check(zjms_session_check_consumer(native(), of.native())); }
    void set_on_slow(zjms_on_slow_t on_slow) const { check(zjms_session_set_on_slow(native(), on_slow)); }

    void acknowledge() const { check(zjms_session_acknowledge(native())); }
    void acknowledge_delivery(std::uint64_t tag) const { check(zjms_session_acknowledge_delivery(native(), tag)); }
    void release_delivery(std::uint64_t tag) const
    {
        check(zjms_session_release_delivery(native(), tag, ZJMS_REDELIVERY_DELAY));
    }
    void release_delivery(std::uint64_t tag, Duration delay) const
    {
        check(zjms_session_release_delivery(native(), tag, delay.as_delay()));
    }
    void recover() const { check(zjms_session_recover(native())); }
    void recover(Duration delay) const { check(zjms_session_recover_after(native(), delay.as_delay())); }

    void commit() const { check(zjms_session_commit(native())); }
    void rollback() const { check(zjms_session_rollback(native())); }
    void rollback(Duration delay) const { check(zjms_session_rollback_after(native(), delay.as_delay())); }
    std::string transaction_id() const
    {
        return detail::result_of<const char *>(zjms_session_transaction_id, native());
    }

    /** `done` takes a `const Error *`, which is null for success. With none, flush() reports a failure. */
    template <class Done> void acknowledge_async(Done done) const
    {
        start(zjms_session_acknowledge_async, std::move(done));
    }
    void acknowledge_async() const { check(zjms_session_acknowledge_async(native(), nullptr, nullptr)); }
    template <class Done> void commit_async(Done done) const { start(zjms_session_commit_async, std::move(done)); }
    void commit_async() const { check(zjms_session_commit_async(native(), nullptr, nullptr)); }

    /** `accepted` receives, even when this throws, how many of the session's sends are known to be safe. */
    void flush(std::uint64_t *accepted = nullptr) const { check(zjms_session_flush(native(), accepted)); }

  private:
    template <class Function, class Done> void start(Function function, Done done) const
    {
        detail::start_async(std::move(done),
                            [&](void *user) { return function(native(), detail::on_done<Done>, user); });
    }
};

/** Rolls a transacted session back at the end of its scope, unless it has been committed. */
class [[nodiscard]] Transaction
{
  public:
    /** Throws ZJMS_ESTATE for a session that could not roll back. The session must outlive this. */
    explicit Transaction(const Session &session) : session_(session.native())
    {
        if (session.mode() != ZJMS_SESSION_TRANSACTED)
            throw Error(ZJMS_ESTATE, "a transaction needs a session with the mode ZJMS_SESSION_TRANSACTED");
    }
    Transaction(const Transaction &) = delete;
    Transaction &operator=(const Transaction &) = delete;
    ~Transaction()
    {
        if (session_)
            zjms_session_rollback(session_);
    }

    void commit()
    {
        if (!session_)
            throw Error(ZJMS_ESTATE, "the transaction has been committed already");
        check(zjms_session_commit(session_));
        session_ = nullptr;
    }

  private:
    zjms_session_t *session_;
};

} // namespace zjms

#endif
