/** The name of a queue or a topic. */
#ifndef ZJMS_DESTINATION_HPP
#define ZJMS_DESTINATION_HPP

#include <zjms/handle.hpp>
#include <zjms/text.hpp>

namespace zjms
{

class Destination : public detail::Handle<zjms_destination_t, zjms_destination_destroy>
{
  public:
    using Handle::Handle;

    /** From "queue:NAME" or "topic:NAME", in any kind of string. */
    template <class Text, std::enable_if_t<std::is_convertible_v<const Text &, std::string_view>, int> = 0>
    Destination(const Text &text)
        : Handle(detail::result_of<zjms_destination_t *>(zjms_destination_new, CString(text).c_str()))
    {
    }

    static Destination queue(const CString &name)
    {
        return detail::make<Destination>(zjms_destination_new_queue, name.c_str());
    }
    static Destination topic(const CString &name)
    {
        return detail::make<Destination>(zjms_destination_new_topic, name.c_str());
    }
    Destination copy() const { return detail::make<Destination>(zjms_destination_copy, native()); }

    std::string_view name() const noexcept { return detail::text_or_empty(zjms_destination_name(native())); }
    std::string_view text() const noexcept { return detail::text_or_empty(zjms_destination_text(native())); }
    bool is_queue() const noexcept { return zjms_destination_is_queue(native()); }
    bool is_topic() const noexcept { return zjms_destination_is_topic(native()); }
    bool is_temporary() const noexcept { return zjms_destination_is_temporary(native()); }

    /** A Context takes a destination wherever it takes a name. */
    operator CString() const noexcept { return zjms_destination_text(native()); }

    friend bool operator==(const Destination &left, const Destination &right) noexcept
    {
        return zjms_destination_equals(left.native(), right.native());
    }
    friend bool operator!=(const Destination &left, const Destination &right) noexcept { return !(left == right); }
};

namespace detail
{

/** Copy what a getter lends. The copy holds nothing if there is no destination. */
template <class Getter, class Native> Destination destination_of(Getter getter, Native *native)
{
    const auto *lent = result_of<const zjms_destination_t *>(getter, native);
    return lent ? make<Destination>(zjms_destination_copy, lent) : Destination();
}

} // namespace detail

} // namespace zjms

#endif
