/** Connection factories: the settings from which connections are made. */
#ifndef ZJMS_FACTORY_HPP
#define ZJMS_FACTORY_HPP

#include <zjms/handle.hpp>
#include <zjms/text.hpp>

namespace zjms
{

/** One that holds nothing, Factory(), stands for the default factory. */
class Factory : public detail::Handle<zjms_factory_t, zjms_factory_destroy>
{
  public:
    using Handle::Handle;

    /** From a settings file, or by default the home's own. */
    static Factory from_file(const CString &path = {}) { return detail::make<Factory>(zjms_factory_new, path.c_str()); }
    /** With settings, such as {{"home", "/srv/zjms"}}, that win over those of the file and the environment. */
    static Factory with(const Settings &settings, const CString &path = {})
    {
        return detail::make<Factory>(zjms_factory_new_with, path.c_str(), detail::entries_of(settings).data());
    }

    std::optional<std::string_view> client_id() const noexcept
    {
        return detail::optional_text(zjms_factory_client_id(native()));
    }
    void set_client_id(const CString &value) { check(zjms_factory_set_client_id(native(), value.c_str())); }
    zjms_domain_t domain() const noexcept { return zjms_factory_domain(native()); }
    void set_domain(zjms_domain_t value) { check(zjms_factory_set_domain(native(), value)); }
    std::string_view home() const noexcept { return detail::text_or_empty(zjms_factory_home(native())); }
};

} // namespace zjms

#endif
