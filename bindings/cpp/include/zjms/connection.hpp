/** Connections: a program's membership of its host's home. */
#ifndef ZJMS_CONNECTION_HPP
#define ZJMS_CONNECTION_HPP

#include <map>

#include <zjms/factory.hpp>
#include <zjms/requestor.hpp>

namespace zjms
{

namespace detail
{

/**
 * Holds an exception listener. A connection that is destroyed from one of its callbacks finishes closing later, and may
 * report a failure meanwhile. So the library is given a number to look up, rather than a pointer that could dangle.
 */
class ExceptionSlot
{
  public:
    using Slot = ListenerSlot<const Error &>;

    ExceptionSlot() = default;
    ExceptionSlot(const ExceptionSlot &) = delete;
    ExceptionSlot &operator=(const ExceptionSlot &) = delete;
    ~ExceptionSlot()
    {
        if (number_ == 0)
            return;
        const std::lock_guard<std::mutex> lock(registry().mutex);
        registry().slots.erase(number_);
    }

    void set(zjms_connection_t *connection, const Slot::Listener &listener)
    {
        void *user = reinterpret_cast<void *>(number());
        slot_.set(listener, [&] {
            return zjms_connection_set_exception_listener(connection, listener ? on_exception : nullptr, user);
        });
    }

  private:
    struct Registry {
        std::mutex mutex;
        std::map<std::uintptr_t, const Slot *> slots;
        std::uintptr_t last_number = 0;
    };

    // It is never freed, since connections may outlive static destructors. Shared libraries all see the same one.
    [[gnu::visibility("default")]] static Registry &registry()
    {
        static auto *const instance = new Registry;
        return *instance;
    }

    std::uintptr_t number()
    {
        const std::lock_guard<std::mutex> lock(registry().mutex);
        if (number_ == 0)
            number_ = registry().slots.emplace(++registry().last_number, &slot_).first->first;
        return number_;
    }

    static Slot::Listener find(std::uintptr_t wanted)
    {
        const std::lock_guard<std::mutex> lock(registry().mutex);
        const auto found = registry().slots.find(wanted);
        return found == registry().slots.end() ? nullptr : found->second->get();
    }

    static void on_exception(zjms_err_t err, const char *text, void *user) noexcept
    {
        try {
            if (const Slot::Listener listener = find(reinterpret_cast<std::uintptr_t>(user)))
                listener->call(Error(err, text, zjms_error_cause()));
        } catch (...) {
            // There is no one else to tell.
        }
    }

    Slot slot_;
    std::uintptr_t number_ = 0;
};

} // namespace detail

class Connection : public detail::Handle<zjms_connection_t, zjms_connection_destroy>
{
  public:
    /** Open a connection, which delivers nothing until start(). */
    explicit Connection(const Factory &factory = {})
        : Connection(detail::result_of<zjms_connection_t *>(zjms_connection_new, factory.native()))
    {
    }
    Connection(const Factory &factory, const CString &user, const CString &password)
        : Connection(detail::result_of<zjms_connection_t *>(zjms_connection_new_as, factory.native(), user.c_str(),
                                                            password.c_str()))
    {
    }
    /** Take over a connection that the C API made. */
    explicit Connection(zjms_connection_t *owned)
        : Handle(owned), exceptions_(std::make_shared<detail::ExceptionSlot>())
    {
    }

    Connection(Connection &&) noexcept = default;
    Connection &operator=(Connection &&) noexcept = default;
    /** It cannot report sends that were not confirmed, as close() does. */
    ~Connection() { reset(); }

    void close() const { check(zjms_connection_close(native())); }
    void start() const { check(zjms_connection_start(native())); }
    void stop() const { check(zjms_connection_stop(native())); }

    Session session(zjms_session_mode_t mode = ZJMS_AUTO_ACKNOWLEDGE) const
    {
        return detail::make<Session>(zjms_session_new, native(), mode);
    }
    Session xa_session() const { return detail::make<Session>(zjms_session_new_xa, native()); }

    std::optional<std::string_view> client_id() const
    {
        return detail::optional_text(detail::result_of<const char *>(zjms_connection_get_client_id, native()));
    }
    void set_client_id(const CString &value) const { check(zjms_connection_set_client_id(native(), value.c_str())); }

    /** Have `listener` called with a `const Error &` for each failure that no call could throw. */
    template <class Listener> void set_exception_listener(Listener listener) const
    {
        install(detail::Callback<const Error &>::of(std::move(listener)));
    }
    void set_exception_listener(std::nullptr_t) const { install(nullptr); }
    bool has_exception_listener() const
    {
        zjms_exception_listener_t listener = nullptr;
        check(zjms_connection_get_exception_listener(native(), &listener, nullptr));
        return listener != nullptr;
    }

    void delete_temporary(const Destination &destination) const
    {
        check(zjms_connection_delete_temporary(native(), destination.native()));
    }
    zjms_outcome_t transaction_outcome(const CString &transaction_id) const
    {
        return detail::result_of<zjms_outcome_t>(zjms_connection_transaction_outcome, native(), transaction_id.c_str());
    }

  private:
    friend class Context;

    Connection(detail::Lent lent, zjms_connection_t *connection,
               std::shared_ptr<detail::ExceptionSlot> exceptions) noexcept
        : Handle(lent, connection), exceptions_(std::move(exceptions))
    {
    }

    void install(const detail::ExceptionSlot::Slot::Listener &listener) const
    {
        const auto exceptions = exceptions_; // The listener may destroy this connection at once.
        if (!exceptions)
            throw Error(ZJMS_EINVAL, "the connection has been moved from");
        exceptions->set(native(), listener);
    }

    std::shared_ptr<detail::ExceptionSlot> exceptions_; // Contexts that share a connection share this too.
};

} // namespace zjms

#endif
