/** Contexts: a connection and a session in one, with destinations given by name. */
#ifndef ZJMS_CONTEXT_HPP
#define ZJMS_CONTEXT_HPP

#include <zjms/connection.hpp>

namespace zjms
{

/** A name is "queue:NAME", "topic:NAME", a name in the directory, or a Destination. */
class Context : public detail::Handle<zjms_context_t, zjms_context_destroy>
{
  public:
    /** Open a context with a connection of its own. */
    explicit Context(zjms_session_mode_t mode = ZJMS_AUTO_ACKNOWLEDGE) : Context(Factory(), mode) {}
    explicit Context(const Factory &factory, zjms_session_mode_t mode = ZJMS_AUTO_ACKNOWLEDGE)
        : Context(detail::result_of<zjms_context_t *>(zjms_context_new, factory.native(), mode))
    {
    }
    Context(const Factory &factory, const CString &user, const CString &password,
            zjms_session_mode_t mode = ZJMS_AUTO_ACKNOWLEDGE)
        : Context(detail::result_of<zjms_context_t *>(zjms_context_new_as, factory.native(), user.c_str(),
                                                      password.c_str(), mode))
    {
    }
    /** Take over a context that the C API made. */
    explicit Context(zjms_context_t *owned) : Context(owned, nullptr) {}

    Context(Context &&) noexcept = default;
    Context &operator=(Context &&) noexcept = default;
    /** It cannot report sends that were not confirmed, as close() does. */
    ~Context() { reset(); }

    /** Open a context whose session is an XA session. */
    static Context xa(const Factory &factory = {})
    {
        return detail::make<Context>(zjms_context_new_xa, factory.native());
    }
    /** Open a context that shares this one's connection, as for another thread. */
    Context derive(zjms_session_mode_t mode = ZJMS_AUTO_ACKNOWLEDGE) const
    {
        return {detail::result_of<zjms_context_t *>(zjms_context_new_derived, native(), mode), connection_.exceptions_};
    }
    void close() const { check(zjms_context_close(native())); }

    const Connection &connection() const noexcept { return connection_; }
    const Session &session() const noexcept { return session_; }
    /** The producer behind send(), whose delivery mode and the like you can set. */
    const Producer &sender() const noexcept { return sender_; }

    void set_client_id(const CString &value) const { check(zjms_context_set_client_id(native(), value.c_str())); }
    bool auto_start() const { return detail::result_of<bool>(zjms_context_get_auto_start, native()); }
    void set_auto_start(bool value) const { check(zjms_context_set_auto_start(native(), value)); }
    void start() const { check(zjms_context_start(native())); }
    void stop() const { check(zjms_context_stop(native())); }

    void acknowledge() const { check(zjms_context_acknowledge(native())); }
    void recover() const { check(zjms_context_recover(native())); }
    void commit() const { check(zjms_context_commit(native())); }
    void rollback() const { check(zjms_context_rollback(native())); }
    Transaction transaction() const { return Transaction(session_); }

    Destination lookup(const CString &name) const
    {
        return detail::make<Destination>(zjms_context_lookup, native(), name.c_str());
    }

    void send(const CString &to, Outgoing message) const
    {
        check(zjms_context_send(native(), to.c_str(), message.native()));
    }
    void send(const CString &to, std::string_view text, Fields properties = {}) const
    {
        send_with(to, text_message(text), properties);
    }
    void send(const CString &to, Bytes bytes, Fields properties = {}) const
    {
        send_with(to, bytes_message(bytes), properties);
    }

    Producer producer(const CString &to = {}) const
    {
        return detail::make<Producer>(zjms_context_new_producer, native(), to.c_str());
    }
    Consumer consumer(const CString &from, const CString &selector = {}, bool no_local = false) const
    {
        return detail::make<Consumer>(no_local ? zjms_context_new_consumer_no_local : zjms_context_new_consumer,
                                      native(), from.c_str(), selector.c_str());
    }
    Consumer durable_consumer(const CString &topic, const CString &name, const CString &selector = {},
                              bool no_local = false) const
    {
        return detail::make<Consumer>(zjms_context_new_consumer_durable, native(), topic.c_str(), name.c_str(),
                                      selector.c_str(), no_local);
    }
    Consumer shared_consumer(const CString &topic, const CString &name, const CString &selector = {}) const
    {
        return detail::make<Consumer>(zjms_context_new_consumer_shared, native(), topic.c_str(), name.c_str(),
                                      selector.c_str());
    }
    Consumer shared_durable_consumer(const CString &topic, const CString &name, const CString &selector = {}) const
    {
        return detail::make<Consumer>(zjms_context_new_consumer_shared_durable, native(), topic.c_str(), name.c_str(),
                                      selector.c_str());
    }
    Browser browser(const CString &queue, const CString &selector = {}) const
    {
        return detail::make<Browser>(zjms_context_new_browser, native(), queue.c_str(), selector.c_str());
    }
    /** It has a session of its own on this context's connection, which it starts as a consumer does. */
    Requestor requestor(const CString &to) const
    {
        Requestor made(connection_.session(), lookup(to));
        if (auto_start())
            start();
        return made;
    }

  private:
    Context(zjms_context_t *owned, const std::shared_ptr<detail::ExceptionSlot> &shared)
        : Handle(owned), connection_(detail::Lent(), zjms_context_connection(owned),
                                     shared ? shared : std::make_shared<detail::ExceptionSlot>()),
          session_(detail::Lent(), zjms_context_session(owned)), sender_(detail::Lent(), zjms_context_producer(owned))
    {
    }

    void send_with(const CString &to, Message message, Fields properties) const
    {
        message.set_properties(properties);
        send(to, message);
    }

    Connection connection_;
    Session session_;
    Producer sender_;
};

} // namespace zjms

#endif
