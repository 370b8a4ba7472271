/** Typed values: properties, map entries and stream fields. */
#ifndef ZJMS_VALUE_HPP
#define ZJMS_VALUE_HPP

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include <zjms/text.hpp>

namespace zjms
{

/** Bytes that something else owns. Any contiguous container of std::byte or unsigned char converts to it. */
class Bytes
{
  public:
    Bytes() noexcept = default;
    Bytes(const void *data, std::size_t size) noexcept : view_(size ? static_cast<const char *>(data) : "", size) {}
    explicit Bytes(std::string_view text) noexcept : Bytes(text.data(), text.size()) {}
    template <class Container, class Element = std::decay_t<decltype(*std::data(std::declval<const Container &>()))>,
              std::enable_if_t<std::is_same_v<Element, std::byte> || std::is_same_v<Element, unsigned char>, int> = 0>
    Bytes(const Container &container) noexcept : Bytes(std::data(container), std::size(container))
    {
    }

    /** Not aligned. It is never null, which the C API would take for a null value. */
    const unsigned char *data() const noexcept { return reinterpret_cast<const unsigned char *>(view_.data()); }
    std::size_t size() const noexcept { return view_.size(); }
    bool empty() const noexcept { return view_.empty(); }
    const unsigned char *begin() const noexcept { return data(); }
    const unsigned char *end() const noexcept { return data() + size(); }
    /** The same bytes as characters. */
    std::string_view view() const noexcept { return view_; }

    friend bool operator==(Bytes left, Bytes right) noexcept { return left.view_ == right.view_; }
    friend bool operator!=(Bytes left, Bytes right) noexcept { return !(left == right); }

  private:
    std::string_view view_ = "";
};

class Value;

namespace detail
{

template <class T> inline constexpr bool is_optional = false;
template <class T> inline constexpr bool is_optional<std::optional<T>> = true;

template <class T> constexpr zjms_type_t type_of() noexcept
{
    if constexpr (std::is_same_v<T, Value>) {
        return ZJMS_ANY;
    } else if constexpr (std::is_same_v<T, bool>) {
        return ZJMS_BOOL;
    } else if constexpr (std::is_same_v<T, char16_t>) {
        return ZJMS_CHAR;
    } else if constexpr (std::is_same_v<T, float>) {
        return ZJMS_FLOAT;
    } else if constexpr (std::is_same_v<T, double>) {
        return ZJMS_DOUBLE;
    } else if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, std::string_view>) {
        return ZJMS_STRING;
    } else if constexpr (std::is_same_v<T, Bytes>) {
        return ZJMS_BYTES;
    } else {
        static_assert(std::is_integral_v<T> && std::is_signed_v<T> && sizeof(T) <= 8 && !std::is_same_v<T, char> &&
                          !std::is_same_v<T, wchar_t>,
                      "a JMS value is a bool, signed integer, char16_t, float, double, string or zjms::Bytes");
        return sizeof(T) == 1 ? ZJMS_BYTE : sizeof(T) == 2 ? ZJMS_SHORT : sizeof(T) == 4 ? ZJMS_INT : ZJMS_LONG;
    }
}

/** Take out a value that the library has already converted to type_of<T>(). */
template <class T> T unwrap(const zjms_value_t &value)
{
    if constexpr (std::is_same_v<T, Value>) {
        return T(value);
    } else if constexpr (std::is_floating_point_v<T>) {
        return static_cast<T>(value.real);
    } else if constexpr (std::is_integral_v<T>) {
        return static_cast<T>(value.integer);
    } else {
        if (value.type == ZJMS_NULL)
            throw Error(ZJMS_ENULLVALUE, "the value is null or absent: read it as a std::optional or a zjms::Value");
        return T(Bytes(value.data, value.size).view());
    }
}

} // namespace detail

/** A value whose JMS type follows from its C++ type. It borrows a string or bytes, as a string_view does. */
class Value
{
  public:
    Value() noexcept = default;
    Value(std::nullptr_t) noexcept {}
    Value(std::nullopt_t) noexcept {}
    explicit Value(const zjms_value_t &value) noexcept : value_(value) {}
    Value(const char *text) noexcept : value_(zjms_string(text)) {}
    Value(std::string_view text) noexcept : value_(zjms_string_n(Bytes(text).view().data(), text.size())) {}
    Value(const std::string &text) noexcept : Value(std::string_view(text)) {}
    Value(Bytes bytes) noexcept : value_(zjms_bytes(bytes.data(), bytes.size())) {}
    template <class T> Value(const std::optional<T> &value) noexcept : Value(value ? Value(*value) : Value()) {}
    template <class Number, std::enable_if_t<std::is_arithmetic_v<Number>, int> = 0> Value(Number number) noexcept
    {
        value_.type = detail::type_of<Number>();
        if constexpr (std::is_floating_point_v<Number>)
            value_.real = static_cast<double>(number);
        else
            value_.integer = number; // NOLINT(bugprone-signed-char-misuse): a JMS byte is a signed number
    }

    zjms_type_t type() const noexcept { return static_cast<zjms_type_t>(value_.type); }
    std::string_view type_name() const noexcept { return zjms_type_name(type()); }
    bool is_null() const noexcept { return type() == ZJMS_NULL; }
    const zjms_value_t &native() const noexcept { return value_; }

    /** Convert by the rules of JMS. A std::optional is empty for a null. Only a string gives a string_view. */
    template <class T> T as() const
    {
        if constexpr (detail::is_optional<T>) {
            return is_null() ? T() : T(as<typename T::value_type>());
        } else {
            if (std::is_same_v<T, std::string_view> && !is_null() && type() != ZJMS_STRING)
                throw Error(ZJMS_EFORMAT, "only a string can be viewed: read other values as a std::string");
            char text[ZJMS_VALUE_TEXT_SIZE];
            zjms_value_t converted{};
            check(zjms_value_convert(value_, detail::type_of<T>(), text, &converted));
            return detail::unwrap<T>(converted);
        }
    }

  private:
    zjms_value_t value_{};
};

/** Properties or map entries that are written in place, as {{"qty", 2}, {"item", "tin"}}. */
using Fields = std::initializer_list<std::pair<CString, Value>>;

} // namespace zjms

#endif
