#include "console/origin.h"

static bool is_listed(const origin_policy_t *policy, const address_t *address)
{
    for (size_t i = 0; i < policy->allowed_count; i++)
        if (strcmp(policy->allowed[i].host, address->host) == 0)
            return true;
    return false;
}

/*
 * Another site can point its own name at this machine, and the browser then takes the console for that site. It cannot
 * do so with a number, nor get past the check of a certificate.
 */
static bool is_own_name(const origin_policy_t *policy, const address_t *address)
{
    return policy->has_tls || address_is_numeric(address) || strcmp(address->host, "localhost") == 0 ||
           is_listed(policy, address);
}

/* A proxy in front may have taken off the TLS, so either scheme will do. */
static bool is_same_origin(const address_t *host, slice_t origin)
{
    const char *scheme = slice_starts_with(origin, "https://") ? "https://" : "http://";
    address_t address;
    return slice_starts_with(origin, scheme) && address_parse(slice_after(origin, strlen(scheme)), &address) &&
           strcmp(address.host, host->host) == 0 && address.port == host->port;
}

zjms_err_t origin_check(const origin_policy_t *policy, slice_t host, slice_t origin)
{
    address_t address;
    if (!address_parse(host, &address))
        return error_set(ZJMS_ESECURITY, "the Host header is missing or malformed");
    if (!is_own_name(policy, &address))
        return error_set(ZJMS_ESECURITY, "this console is not called %s; if it is, start it with --allow-host",
                         address.host);
    if (origin.data && !is_same_origin(&address, origin))
        return error_set(ZJMS_ESECURITY, "the request comes from another site");
    return ZJMS_OK;
}
