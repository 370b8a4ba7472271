/* Any bytes, as a properties file whose entries go on to every reader of values. */
#include <stdlib.h>

#include "base/config/foreign.h"
#include "base/config/properties.h"
#include "base/config/setting.h"
#include "base/nearest.h"
#include "base/utf8.h"

static zjms_err_t accept_entry(void *settings, const properties_entry_t *entry)
{
    const char *key = entry->key, *value = entry->value;
    if (!utf8_is_valid(slice_of(key)) || !utf8_is_valid(slice_of(value)))
        abort();
    properties_check(entry);
    foreign_meaning(slice_of(value));
    const setting_t *setting = setting_find(key);
    if (setting)
        setting_apply(setting, key, value, "/fuzz", settings);
    else
        nearest_offer(&(nearest_t){.typed = slice_of(key)}, slice_of(value));
    return ZJMS_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    settings_t settings = {0};
    zjms_err_t err = properties_parse((slice_t){(const char *)data, size}, "fuzz", accept_entry, &settings);
    if (err != ZJMS_OK && (err != ZJMS_ECONFIG || !slice_starts_with(slice_of(zjms_error_detail()), "fuzz")))
        abort();
    setting_free_all(&settings);
    return 0;
}
