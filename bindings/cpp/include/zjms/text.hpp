/** Names and settings, on their way to and from the C library. */
#ifndef ZJMS_TEXT_HPP
#define ZJMS_TEXT_HPP

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <zjms/error.hpp>

namespace zjms
{

/**
 * A parameter that takes any kind of string, or nullptr or std::nullopt for none. It copies only a string_view, which
 * has no NUL at its end. A NUL inside would cut the text short, and so throws ZJMS_EINVAL.
 */
class CString
{
  public:
    CString(const char *text = nullptr) noexcept : borrowed_(text) {}
    CString(std::nullptr_t) noexcept {}
    CString(std::nullopt_t) noexcept {}
    CString(const std::string &text) : borrowed_(without_nul(text).data()) {}
    CString(std::string_view text) : is_copied_(true), copy_(without_nul(text)) {}
    template <class Text> CString(const std::optional<Text> &text) : CString(text ? CString(*text) : CString()) {}

    const char *c_str() const noexcept { return is_copied_ ? copy_.c_str() : borrowed_; }

  private:
    static std::string_view without_nul(std::string_view text)
    {
        if (text.find('\0') != std::string_view::npos)
            throw Error(ZJMS_EINVAL, "a name, selector, header or setting cannot contain a NUL");
        return text;
    }

    const char *borrowed_ = nullptr;
    bool is_copied_ = false; /* gcc 12 warns falsely of a std::optional here */
    std::string copy_;
};

/** Keys and values that are given in code rather than in a file. */
using Settings = std::vector<std::pair<std::string, std::string>>;

namespace detail
{

inline std::optional<std::string_view> optional_text(const char *text) noexcept
{
    return text ? std::optional<std::string_view>(text) : std::nullopt;
}

inline std::string_view text_or_empty(const char *text) noexcept
{
    return text ? text : "";
}

inline std::vector<const char *> entries_of(const Settings &settings)
{
    std::vector<const char *> entries;
    for (const auto &[key, value] : settings) {
        entries.push_back(CString(key).c_str());
        entries.push_back(CString(value).c_str());
    }
    entries.push_back(nullptr);
    return entries;
}

} // namespace detail

} // namespace zjms

#endif
