/** The exception that every failing call throws. */
#ifndef ZJMS_ERROR_HPP
#define ZJMS_ERROR_HPP

#include <stdexcept>
#include <string>

#include <zjms.h>

namespace zjms
{

/** A failure. what() is a sentence that names the cause. */
class Error : public std::runtime_error
{
  public:
    Error(zjms_err_t code, const std::string &detail, int cause = 0)
        : std::runtime_error(detail), code_(code), cause_(cause)
    {
    }

    /** ZJMS_EINDOUBT means that the work may have been done; any other code means that it was not. */
    zjms_err_t code() const noexcept { return code_; }
    /** A short phrase for the code. */
    const char *summary() const noexcept { return zjms_strerror(code_); }
    /** The errno value behind it, or 0. */
    int cause() const noexcept { return cause_; }
    /** Whether the work was certainly not done, and the same call may succeed later. */
    bool is_retriable() const noexcept { return zjms_err_is_retriable(code_); }

  private:
    zjms_err_t code_;
    int cause_;
};

namespace detail
{

[[noreturn]] [[gnu::cold]] inline void throw_last(zjms_err_t err)
{
    throw Error(err, zjms_error_detail(), zjms_error_cause());
}

} // namespace detail

/** Throw if a function of the C API has just failed. */
inline void check(zjms_err_t err)
{
    if (err != ZJMS_OK)
        detail::throw_last(err);
}

} // namespace zjms

#endif
