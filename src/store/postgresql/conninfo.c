#include "store/postgresql/conninfo.h"

#include <stdio.h>

#include "base/slice.h"
#include "store/postgresql/libpq.h"

static const char *value_of(const PQconninfoOption *option, const char *keyword)
{
    for (; option->keyword; option++)
        if (strcmp(option->keyword, keyword) == 0 && option->val && *option->val)
            return option->val;
    return NULL;
}

static bool has_bare_at_in_path(const char *uri)
{
    const char *authority = strstr(uri, "://"), *path = authority ? strchr(authority + strlen("://"), '/') : NULL;
    return path && path[strcspn(path, "@?")] == '@';
}

/*
 * A password with a character that needed escaping ends up partly in another field, which libpq's errors would show.
 */
static bool may_hold_password(const PQconninfoOption *option, const char *text)
{
    const char *keyword = option->keyword, *value = option->val;
    bool is_uri = slice_starts_with(slice_of(text), "postgres");
    if (!value || !*value)
        return false;
    if (strstr(keyword, "password"))
        return is_uri && strstr(value, "?password=");
    if (strcasestr(value, "password=") || strcasestr(value, "pwd=") || strstr(value, "://"))
        return true;
    if (strcmp(keyword, "port") == 0)
        return value[strspn(value, "0123456789, ")] != '\0';
    if (strcmp(keyword, "host") == 0)
        return strchr(value + 1, '@') != NULL; /* a leading one names an abstract socket */
    return is_uri && strcmp(keyword, "dbname") == 0 && has_bare_at_in_path(text);
}

zjms_err_t conninfo_parse(const char *text, conninfo_t *self)
{
    zjms_err_t err = libpq_load();
    if (err != ZJMS_OK)
        return err;
    PQconninfoOption *options = pq.conninfoParse(text, NULL);
    bool is_sound = options != NULL;
    for (const PQconninfoOption *option = options; is_sound && option->keyword; option++)
        is_sound = !may_hold_password(option, text);
    if (is_sound) {
        const char *name = value_of(options, "dbname"), *host = value_of(options, "host");
        self->text = text;
        snprintf(self->place, sizeof self->place, "the database%s%.63s%s%.110s", name ? " " : "", name ? name : "",
                 host ? " on " : "", host ? host : "");
    }
    pq.conninfoFree(options);
    if (!is_sound)
        return error_set(ZJMS_ECONFIG,
                         "store: the connection string is malformed or has an unknown option (it is not shown, as it "
                         "may hold a password); write postgresql://USER@HOST:PORT/DATABASE?OPTION=VALUE, with %%40 for "
                         "@, %%2F for / and %%25 for %% in a password, or OPTION='VALUE' pairs with spaces between");
    return ZJMS_OK;
}
