/** How any callable, even a move-only one, is kept for the C library and called by it. No exception passes. */
#ifndef ZJMS_CALLBACK_HPP
#define ZJMS_CALLBACK_HPP

#include <memory>
#include <mutex>
#include <optional>
#include <type_traits>
#include <utility>

#include <zjms/error.hpp>

namespace zjms
{

namespace detail
{

template <class... Arguments> class Callback
{
  public:
    virtual ~Callback() = default;
    virtual void call(Arguments... arguments) = 0;

    template <class Function> static std::shared_ptr<Callback> of(Function function)
    {
        static_assert(std::is_void_v<std::invoke_result_t<Function &, Arguments...>>,
                      "a listener returns nothing: to fail, it throws");
        struct Holder final : Callback {
            explicit Holder(Function &&moved) : held(std::move(moved)) {}
            void call(Arguments... arguments) override { held(arguments...); }
            Function held;
        };
        return std::make_shared<Holder>(std::move(function));
    }
};

/** Holds a listener. Each call shares it, so that a listener may replace itself or destroy its owner. */
template <class... Arguments> class ListenerSlot
{
  public:
    using Listener = std::shared_ptr<Callback<Arguments...>>;

    Listener get() const
    {
        const std::lock_guard<std::mutex> lock(mutex_);
        return listener_;
    }

    /** `tell` gives the library the change. Whenever the library might call, there is a listener here. */
    template <class Tell> void set(const Listener &listener, Tell tell)
    {
        const Listener earlier = get();
        if (listener)
            replace(earlier, listener);
        const zjms_err_t err = tell();
        if (err != ZJMS_OK) {
            replace(listener, earlier);
            throw_last(err);
        }
        if (!listener)
            replace(earlier, nullptr);
    }

  private:
    // A running listener may have set another meanwhile, which then stays.
    void replace(const Listener &expected, const Listener &listener)
    {
        const std::lock_guard<std::mutex> lock(mutex_);
        if (listener_ == expected)
            listener_ = listener;
    }

    mutable std::mutex mutex_;
    Listener listener_;
};

/** Call a function that start_async() kept, with the failure or nullptr as its last argument, and free it. */
template <class Function, class... Arguments>
void finish_async(zjms_err_t err, const char *detail, void *user, Arguments &...arguments) noexcept
{
    const std::unique_ptr<Function> function(static_cast<Function *>(user));
    try {
        std::optional<Error> error;
        if (err != ZJMS_OK)
            error.emplace(err, detail ? detail : zjms_strerror(err));
        (*function)(arguments..., error ? &std::as_const(*error) : nullptr);
    } catch (...) {
        // The work has ended either way, and there is no caller to tell.
    }
}

template <class Function> void on_done(zjms_err_t err, const char *detail, void *user) noexcept
{
    finish_async<Function>(err, detail, user);
}

/** `start` gives the library the pointer. It is called back exactly once if that succeeds, and otherwise never. */
template <class Function, class Start> void start_async(Function function, Start start)
{
    auto kept = std::make_unique<Function>(std::move(function));
    check(start(static_cast<void *>(kept.get())));
    static_cast<void>(kept.release()); // NOLINT(bugprone-unused-return-value): finish_async frees it
}

} // namespace detail

} // namespace zjms

#endif
