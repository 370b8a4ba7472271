/** XA: a session's part in global transactions. */
#ifndef ZJMS_XA_HPP
#define ZJMS_XA_HPP

#include <vector>

#include <zjms/duration.hpp>
#include <zjms/handle.hpp>
#include <zjms/value.hpp>

namespace zjms
{

/** The name of a branch. */
class Xid : public detail::Handle<zjms_xid_t, zjms_xid_destroy>
{
  public:
    using Handle::Handle;

    Xid(std::int32_t format, Bytes global, Bytes qualifier = {})
        : Handle(detail::result_of<zjms_xid_t *>(zjms_xid_new, format, global.data(), global.size(), qualifier.data(),
                                                 qualifier.size()))
    {
    }

    std::int32_t format_id() const noexcept { return zjms_xid_format_id(native()); }
    Bytes global_id() const noexcept { return part_of(zjms_xid_global_id, native()); }
    Bytes branch() const noexcept { return part_of(zjms_xid_branch, native()); }

    friend bool operator==(const Xid &left, const Xid &right) noexcept
    {
        return zjms_xid_equals(left.native(), right.native());
    }
    friend bool operator!=(const Xid &left, const Xid &right) noexcept { return !(left == right); }

  private:
    friend class XaResource;

    template <class Getter> static Bytes part_of(Getter getter, const zjms_xid_t *xid) noexcept
    {
        std::size_t size = 0;
        const void *data = getter(xid, &size);
        return {data, size};
    }
};

/** Lent by an XA session, until that is destroyed. */
class XaResource
{
  public:
    explicit XaResource(zjms_xa_t *lent) noexcept : native_(lent) {}

    zjms_xa_t *native() const noexcept { return native_; }

    void start(const Xid &xid, zjms_xa_flag_t flag = ZJMS_XA_NO_FLAGS) const
    {
        check(zjms_xa_start(native_, xid.native(), flag));
    }
    void end(const Xid &xid, zjms_xa_flag_t flag = ZJMS_XA_SUCCESS) const
    {
        check(zjms_xa_end(native_, xid.native(), flag));
    }
    /** False if the branch had no work, and so is finished. */
    [[nodiscard]] bool prepare(const Xid &xid) const
    {
        return !detail::result_of<bool>(zjms_xa_prepare, native_, xid.native());
    }
    void commit(const Xid &xid) const { check(zjms_xa_commit(native_, xid.native(), false)); }
    void commit_one_phase(const Xid &xid) const { check(zjms_xa_commit(native_, xid.native(), true)); }
    void rollback(const Xid &xid) const { check(zjms_xa_rollback(native_, xid.native())); }
    void forget(const Xid &xid) const { check(zjms_xa_forget(native_, xid.native())); }

    std::vector<Xid> recover() const
    {
        const zjms_xid_t *const *lent = nullptr;
        const auto count = detail::result_of<std::size_t>(zjms_xa_recover, native_, &lent);
        std::vector<Xid> xids;
        xids.reserve(count);
        for (std::size_t i = 0; i < count; i++)
            xids.emplace_back(zjms_xid_format_id(lent[i]), Xid::part_of(zjms_xid_global_id, lent[i]),
                              Xid::part_of(zjms_xid_branch, lent[i]));
        return xids;
    }

    /** Zero stands for the dispatcher's default. */
    std::chrono::milliseconds timeout() const
    {
        return detail::duration_of(detail::result_of<std::int64_t>(zjms_xa_get_timeout, native_));
    }
    void set_timeout(Duration value) const { check(zjms_xa_set_timeout(native_, value.as_lifetime())); }
    bool is_same_manager(const XaResource &other) const noexcept
    {
        return zjms_xa_is_same_manager(native_, other.native_);
    }

  private:
    zjms_xa_t *native_;
};

} // namespace zjms

#endif
