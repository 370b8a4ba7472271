/** The directory, which finds destinations and connection factories by name. */
#ifndef ZJMS_DIRECTORY_HPP
#define ZJMS_DIRECTORY_HPP

#include <exception>

#include <zjms/destination.hpp>
#include <zjms/factory.hpp>

namespace zjms
{

/** One name of a listing. */
struct Binding {
    std::string name;
    zjms_binding_kind_t kind;
    std::string target; /**< "queue:NAME" or "topic:NAME"; for a factory its settings file, if any. */
    zjms_binding_source_t source;
};

class Directory : public detail::Handle<zjms_directory_t, zjms_directory_destroy>
{
  public:
    /** Open the directory of a factory's home, with a jndi.properties file and with names that hide the file's. */
    explicit Directory(const Factory &factory = {}, const CString &path = {}, const Settings &names = {})
        : Handle(detail::result_of<zjms_directory_t *>(zjms_directory_new_with, factory.native(), path.c_str(),
                                                       detail::entries_of(names).data()))
    {
    }
    /** Take over a directory that the C API made. */
    explicit Directory(zjms_directory_t *owned) noexcept : Handle(owned) {}

    Destination lookup_destination(const CString &name) const
    {
        return detail::make<Destination>(zjms_directory_lookup_destination, native(), name.c_str());
    }
    Factory lookup_factory(const CString &name) const
    {
        return detail::make<Factory>(zjms_directory_lookup_factory, native(), name.c_str());
    }

    void bind_destination(const CString &name, const Destination &to) const
    {
        check(zjms_directory_bind_destination(native(), name.c_str(), to.native()));
    }
    void rebind_destination(const CString &name, const Destination &to) const
    {
        check(zjms_directory_rebind_destination(native(), name.c_str(), to.native()));
    }
    void bind_factory(const CString &name, const CString &path = {}) const
    {
        check(zjms_directory_bind_factory(native(), name.c_str(), path.c_str()));
    }
    void rebind_factory(const CString &name, const CString &path = {}) const
    {
        check(zjms_directory_rebind_factory(native(), name.c_str(), path.c_str()));
    }
    void unbind(const CString &name) const { check(zjms_directory_unbind(native(), name.c_str())); }

    std::vector<Binding> list(const CString &prefix = {}) const
    {
        Listing listing;
        check(zjms_directory_list(native(), prefix.c_str(), add, &listing));
        if (listing.failure)
            std::rethrow_exception(listing.failure);
        return std::move(listing.bindings);
    }

  private:
    struct Listing {
        std::vector<Binding> bindings;
        std::exception_ptr failure;
    };

    static void add(const char *name, zjms_binding_kind_t kind, const char *target, zjms_binding_source_t source,
                    void *user) noexcept
    {
        auto &listing = *static_cast<Listing *>(user);
        try {
            listing.bindings.push_back({name, kind, target, source});
        } catch (...) {
            listing.failure = std::current_exception();
        }
    }
};

} // namespace zjms

#endif
