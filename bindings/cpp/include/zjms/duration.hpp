/** Timeouts, lifetimes and points in time. */
#ifndef ZJMS_DURATION_HPP
#define ZJMS_DURATION_HPP

#include <chrono>
#include <cmath>
#include <cstdint>
#include <limits>

#include <zjms/error.hpp>

namespace zjms
{

/** A timeout or a time to live that never ends. */
inline constexpr std::chrono::milliseconds forever = std::chrono::milliseconds::max();
/** A timeout that never waits. */
inline constexpr std::chrono::milliseconds no_wait{0};

using Time = std::chrono::time_point<std::chrono::system_clock, std::chrono::milliseconds>;

/** A parameter that takes any std::chrono::duration, and rounds it away from zero to whole milliseconds. */
class Duration
{
  public:
    template <class Count, class Period> Duration(std::chrono::duration<Count, Period> duration)
    {
        // An integer count could overflow on its way to milliseconds, as hours::max() does.
        const double ms = std::chrono::duration<double, std::milli>(duration).count();
        if (std::isnan(ms))
            throw Error(ZJMS_EINVAL, "the duration is not a number");
        if (ms < 0)
            ms_ = -1;
        else if (ms < static_cast<double>(endless))
            ms_ = static_cast<std::int64_t>(std::ceil(ms));
    }

    /** What is left until a deadline that has passed is negative, and means not to wait. */
    std::int64_t as_timeout() const { return ms_ < 0 ? ZJMS_NO_WAIT : as_lifetime(); }
    std::int64_t as_lifetime() const { return ms_ == endless ? ZJMS_FOREVER : as_delay(); }
    std::int64_t as_delay() const
    {
        if (ms_ < 0)
            throw Error(ZJMS_EINVAL, "a delay or a time to live cannot be negative");
        return ms_;
    }

  private:
    static constexpr std::int64_t endless = std::numeric_limits<std::int64_t>::max();

    std::int64_t ms_ = endless;
};

namespace detail
{

inline std::chrono::milliseconds duration_of(std::int64_t ms) noexcept
{
    return ms == ZJMS_FOREVER ? forever : std::chrono::milliseconds(ms);
}

/** False for a call that timed out. Any other failure throws. */
inline bool in_time(zjms_err_t err)
{
    check(err == ZJMS_ETIMEDOUT ? ZJMS_OK : err);
    return err == ZJMS_OK;
}

inline Time time_of(std::int64_t ms) noexcept
{
    return Time(std::chrono::milliseconds(ms));
}

} // namespace detail

} // namespace zjms

#endif
