#include "registry/key_rules.h"

#include "base/name.h"
#include "registry/lock.h"
#include "registry/record.h"

#define RULES_FILE "registry/key-rules"

enum { LARGEST_FILE = 64 << 20 };

zjms_err_t key_rules_write(const home_t *home, const settings_t *settings)
{
    buffer_t texts = {0};
    settings_list_key_rules(settings, &texts);
    zjms_err_t err = texts.failed      ? error_no_memory()
                     : texts.size == 0 ? home_remove_file(home, RULES_FILE, false)
                                       : home_write_file(home, RULES_FILE, buffer_slice(&texts), false);
    buffer_free(&texts);
    return err == ZJMS_OK ? home_raise_generation(home, REGISTRY_SUBSCRIPTIONS) : err;
}

zjms_err_t key_rules_read(key_rules_t *self, const home_t *home, const settings_t *settings)
{
    buffer_clear(&self->texts);
    if (settings)
        settings_list_key_rules(settings, &self->texts);
    failure_t last;
    error_save(&last, ZJMS_OK);
    buffer_t file = {0};
    /* A dispatcher that has stopped may have had rules that are gone by now. */
    if (home && home_read_file(home, RULES_FILE, LARGEST_FILE, &file) == ZJMS_OK && dispatcher_is_running(home))
        buffer_append(&self->texts, file.data, file.size);
    buffer_free(&file);
    error_restore(&last);
    return self->texts.failed ? error_no_memory() : ZJMS_OK;
}

void key_rules_free(key_rules_t *self)
{
    buffer_free(&self->texts);
}

static slice_t next_text(slice_t *rest)
{
    slice_t text = {rest->data, strnlen(rest->data, rest->size)};
    *rest = slice_after(*rest, text.size + (text.size < rest->size));
    return text;
}

slice_t key_rules_find(const key_rules_t *self, slice_t topic)
{
    slice_t found = {0};
    for (slice_t rest = buffer_slice(&self->texts); rest.size > 0;) {
        slice_t pattern = next_text(&rest), property = next_text(&rest);
        if (name_matches(pattern, topic))
            found = property;
    }
    return found;
}

bool key_rules_overlap(const key_rules_t *self, slice_t pattern)
{
    if (!name_has_wildcards(pattern))
        return key_rules_find(self, pattern).size > 0;
    for (slice_t rest = buffer_slice(&self->texts); rest.size > 0;) {
        slice_t rule = next_text(&rest), property = next_text(&rest);
        if (property.size > 0 && name_patterns_overlap(rule, pattern))
            return true;
    }
    return false;
}

void key_rules_narrow(const key_rules_t *self, slice_t pattern, key_rules_t *narrow)
{
    for (slice_t rest = buffer_slice(&self->texts); rest.size > 0;) {
        const char *start = rest.data;
        slice_t rule = next_text(&rest);
        next_text(&rest);
        if (name_patterns_overlap(rule, pattern))
            buffer_append(&narrow->texts, start, (size_t)(rest.data - start));
    }
}
