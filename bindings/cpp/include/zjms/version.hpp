/** Which provider this is, and which JMS it offers. */
#ifndef ZJMS_VERSION_HPP
#define ZJMS_VERSION_HPP

#include <string_view>
#include <vector>

#include <zjms/version.h>

namespace zjms
{

inline std::string_view provider_name() noexcept
{
    return zjms_provider_name();
}
/** The version of the library that is running. */
inline std::string_view version() noexcept
{
    return zjms_version();
}
inline std::string_view jms_version() noexcept
{
    return zjms_jms_version();
}

inline std::vector<std::string_view> jmsx_property_names()
{
    std::vector<std::string_view> names;
    for (const char *const *name = zjms_jmsx_property_names(); *name; name++)
        names.emplace_back(*name);
    return names;
}

} // namespace zjms

#endif
