/** What the classes that own an object of the C library have in common. */
#ifndef ZJMS_HANDLE_HPP
#define ZJMS_HANDLE_HPP

#include <utility>

#include <zjms/error.hpp>

namespace zjms
{

namespace detail
{

/** Marks an object that something else owns. */
struct Lent {
};

template <class Native, void (*Destroy)(Native **)> class Handle
{
  public:
    using native_type = Native;

    /** Hold nothing, as after a move. Calls then throw ZJMS_EINVAL. */
    Handle() noexcept = default;
    /** Take over an object that the C API made. */
    explicit Handle(Native *owned) noexcept : native_(owned) {}
    Handle(Lent, Native *lent) noexcept : native_(lent), is_lent_(true) {}

    Handle(Handle &&other) noexcept { swap(other); }
    Handle &operator=(Handle &&other) noexcept
    {
        if (this != &other) {
            reset();
            swap(other);
        }
        return *this;
    }
    Handle(const Handle &) = delete;
    Handle &operator=(const Handle &) = delete;

    /** Lend the object, for a call of the C API. */
    Native *native() const noexcept { return native_; }
    explicit operator bool() const noexcept { return native_ != nullptr; }

  protected:
    ~Handle() { reset(); }

    bool is_lent() const noexcept { return is_lent_; }

    void reset() noexcept
    {
        // Destroying waits for listeners, which may use this handle until they return.
        Native *owned = is_lent_ ? nullptr : native_;
        if (owned)
            Destroy(&owned);
        native_ = nullptr;
        is_lent_ = false;
    }

  private:
    void swap(Handle &other) noexcept
    {
        std::swap(native_, other.native_);
        std::swap(is_lent_, other.is_lent_);
    }

    Native *native_ = nullptr;
    bool is_lent_ = false;
};

/** Call a function whose last parameter receives its result. */
template <class Result, class Function, class... Arguments> Result result_of(Function function, Arguments... arguments)
{
    Result result{};
    check(function(arguments..., &result));
    return result;
}

/** The same, for a result that the caller must destroy. */
template <class Owner, class Function, class... Arguments> Owner make(Function function, Arguments... arguments)
{
    return Owner(result_of<typename Owner::native_type *>(function, arguments...));
}

} // namespace detail

} // namespace zjms

#endif
