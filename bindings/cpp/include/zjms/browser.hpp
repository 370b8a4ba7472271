/** Browsers: they list what is waiting in a queue, and remove nothing. */
#ifndef ZJMS_BROWSER_HPP
#define ZJMS_BROWSER_HPP

#include <zjms/message.hpp>

namespace zjms
{

class Browser : public detail::Handle<zjms_browser_t, zjms_browser_destroy>
{
  public:
    using Handle::Handle;
    using iterator = detail::MessageIterator<Browser>;

    void close() const { check(zjms_browser_close(native())); }

    /** Nothing once there are no more. */
    std::optional<Message> next() const { return detail::message_unless(ZJMS_EEOF, zjms_browser_next, native()); }
    void rewind() const { check(zjms_browser_rewind(native())); }

    /** Each loop over the browser is a new scan. */
    iterator begin() const
    {
        rewind();
        return iterator(*this);
    }
    iterator end() const noexcept { return {}; }

    Destination destination() const { return detail::destination_of(zjms_browser_get_destination, native()); }
    std::optional<std::string_view> selector() const
    {
        return detail::optional_text(detail::result_of<const char *>(zjms_browser_get_selector, native()));
    }
};

} // namespace zjms

#endif
