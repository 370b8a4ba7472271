#include "base/config/settings.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/config/foreign.h"
#include "base/config/properties.h"
#include "base/config/settings_state.h"
#include "base/name.h"
#include "base/nearest.h"
#include "base/numbers.h"

typedef struct {
    loaded_t *loaded;
    const char *file;
    unsigned scopes;
    bool is_homes; /* whether this is the home's own file, which every program reads */
} source_t;

static nearest_t find_nearest_key(const char *mistyped, unsigned scopes)
{
    nearest_t nearest = {.typed = slice_of(mistyped)};
    for (const setting_t *setting = setting_table; setting->key; setting++)
        if (setting->scope & scopes)
            nearest_offer(&nearest, slice_of(setting->key));
    return nearest;
}

static zjms_err_t refuse_key(const char *key, const char *mistyped, unsigned scopes)
{
    nearest_t nearest = find_nearest_key(mistyped, scopes);
    return error_set(ZJMS_ECONFIG, "unknown key \"%.300s\"; the nearest valid key is \"%.*s%s\"", key,
                     (int)MIN(mistyped - key, 300), key, nearest.best);
}

/* Whether ignoring this bad entry could make a client misbehave. Its key may be misspelt, so this is a best guess. */
static bool is_for_clients(const properties_entry_t *entry)
{
    const char *key = entry->key, *dot = strrchr(key, '.');
    if (slice_starts_with(slice_of(key), "queue.") || strcmp(key, "queue") == 0)
        return false;
    if (key[0] == '[' || strcmp(key, "topic") == 0)
        return true;
    nearest_t nearest = find_nearest_key(dot ? dot + 1 : key, ~0U);
    if (!nearest_is_close(&nearest))
        return strstr(entry->value, "://") != NULL; /* It was meant to say where to connect. */
    unsigned flags = setting_find(nearest.best)->flags;
    return (flags & SETTING_READ_BY_CLIENT) && (setting_find(key) || !(flags & SETTING_CHECKED_BY_DISPATCHER));
}

static bool is_optional(const source_t *source, const properties_entry_t *entry)
{
    settings_reader_t reader = source->loaded->reader;
    return source->is_homes &&
           (reader == SETTINGS_FOR_ADMINISTRATOR || (reader == SETTINGS_FOR_CLIENT && !is_for_clients(entry)));
}

/* Keep the error that was just recorded, unless there is an earlier one. */
static zjms_err_t keep_error(const char *place, char **kept_p)
{
    if (*kept_p || asprintf(kept_p, "%s%s", place, zjms_error_detail()) >= 0)
        return ZJMS_OK;
    *kept_p = NULL;
    return error_no_memory();
}

/* The entry's place without its last colon, or NULL if it came from no file. */
static char *copy_place(const properties_entry_t *entry)
{
    size_t size = strlen(entry->place);
    return size > strlen(": ") ? strndup(entry->place, size - strlen(": ")) : NULL;
}

static void note_source(const settings_t *settings, const setting_t *setting, char *source)
{
    origin_t *origin = origin_of(settings, setting);
    free(origin->source);
    origin->source = source;
    origin->is_given = true;
}

static void note_variable(const settings_t *settings, const setting_t *setting, const char *name)
{
    buffer_t source = {0};
    buffer_printf(&source, "environment %s", name);
    note_source(settings, setting, source.data);
    origin_of(settings, setting)->is_from_environment = true;
}

/* Reading into `parsed` first leaves the real settings as they were after a mistake. */
static zjms_err_t try_value(const source_t *source, const setting_t *setting, const properties_entry_t *entry,
                            policy_t *policy)
{
    if (properties_check(entry) != ZJMS_OK)
        return error_set(ZJMS_ECONFIG, "%s: %s", entry->key,
                         setting->flags & SETTING_SECRET
                             ? "write the value without quotes round it and with no comment after it, or \\# for a #"
                             : zjms_error_detail());
    settings_t parsed = {0};
    zjms_err_t err = setting_apply(setting, entry->key, entry->value, source->file, &parsed);
    *policy = parsed.policy;
    setting_free_all(&parsed);
    return err;
}

static zjms_err_t add_rule(const source_t *source, const properties_entry_t *entry)
{
    const char *key = entry->key, *value = entry->value;
    const char *last_word = strrchr(key, '.') + 1;
    const setting_t *setting = setting_find(last_word);
    size_t size = (size_t)(last_word - 1 - key);
    if (!setting && strchr(value, '='))
        return error_set(ZJMS_ECONFIG, "the key ends after \"%.300s\"; a colon or a space in a name needs a backslash",
                         key);
    if (!setting)
        return refuse_key(key, last_word, SETTING_FOR_DESTINATION);
    if (setting->scope != SETTING_FOR_DESTINATION)
        return error_set(ZJMS_ECONFIG, "%s cannot be set for one destination; write it as \"%s\"", last_word,
                         last_word);
    if (size < NAME_PREFIX_SIZE)
        return error_set(ZJMS_ECONFIG, "the name is missing from \"%s\"; write %.5s.NAME.%s", key, key, last_word);
    rule_t *rule = calloc(1, sizeof *rule + size + 1);
    if (!rule)
        return error_no_memory();
    rule->setting = setting;

    /* Only a topic's name passes the check with wildcards. */
    memcpy(rule->pattern, key, size);
    memcpy(rule->pattern, NAME_TOPIC, NAME_PREFIX_SIZE);
    zjms_err_t err = name_check(slice_of(rule->pattern), true) == ZJMS_OK
                         ? try_value(source, setting, entry, &rule->policy)
                         : error_set(ZJMS_ECONFIG, "%.300s: %s", key, zjms_error_detail());
    if (err != ZJMS_OK) {
        free(rule);
        return err;
    }
    memcpy(rule->pattern, key, NAME_PREFIX_SIZE - 1);
    rule->source = copy_place(entry);
    rule->is_optional = is_optional(source, entry);
    list_append(&source->loaded->rules, &rule->link);
    return foreign_check(slice_of(rule->pattern)) == ZJMS_OK ? ZJMS_OK : keep_error(entry->place, &rule->complaint);
}

/* This runs after all sources are read, because any of them may set literal_names. */
static zjms_err_t check_rules(loaded_t *self)
{
    zjms_err_t err = ZJMS_OK;
    LIST_EACH (rule_t, rule, &self->rules, link) {
        if (err != ZJMS_OK || !rule->complaint ||
            settings_policy(&self->settings, slice_of(rule->pattern)).literal_names)
            continue;
        err = error_set(ZJMS_ECONFIG, "%s", rule->complaint);
        if (rule->is_optional)
            err = keep_error("", &self->mistake);
    }
    return err;
}

static zjms_err_t apply_entry(const source_t *source, const properties_entry_t *entry)
{
    const char *key = entry->key;
    if (entry->mistake)
        return properties_check(entry);
    if (slice_starts_with(slice_of(key), "queue.") || slice_starts_with(slice_of(key), "topic."))
        return add_rule(source, entry);
    if (strcmp(key, "queue") == 0 || strcmp(key, "topic") == 0)
        return error_set(ZJMS_ECONFIG, "a colon or a space ends a key, so write %s.NAME.KEY = VALUE", key);
    if (key[0] == '[')
        return error_set(ZJMS_ECONFIG, "there are no [sections]; write KEY, queue.NAME.KEY or topic.NAME.KEY");
    const setting_t *setting = setting_find(key);
    const char *dot = strrchr(key, '.');
    const setting_t *suffix = dot ? setting_find(dot + 1) : NULL;
    if (suffix && suffix->scope == SETTING_FOR_DESTINATION)
        return error_set(ZJMS_ECONFIG, "unknown key \"%.300s\"; write queue.NAME%s or topic.NAME%s", key, dot, dot);
    if (!setting)
        return refuse_key(key, key, source->scopes);
    if (!(setting->scope & source->scopes))
        return error_set(ZJMS_ECONFIG, "%s belongs in a connection factory's settings file, not in the home's", key);
    zjms_err_t err = try_value(source, setting, entry, &(policy_t){0});
    if (err != ZJMS_OK)
        return err;
    note_source(&source->loaded->settings, setting, copy_place(entry));
    return setting_apply(setting, key, entry->value, source->file, &source->loaded->settings);
}

static zjms_err_t accept_entry(void *user, const properties_entry_t *entry)
{
    const source_t *source = user;
    zjms_err_t err = apply_entry(source, entry);
    return err == ZJMS_ECONFIG && is_optional(source, entry) ? keep_error(entry->place, &source->loaded->mistake) : err;
}

static zjms_err_t accept_home(void *user, const properties_entry_t *entry)
{
    return strcmp(entry->key, "home") == 0 ? accept_entry(user, entry) : ZJMS_OK;
}

/* An empty variable counts as unset. */
static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

zjms_err_t settings_find_home(char **home_p)
{
    const char *given = variable("ZJMS_HOME"), *state = variable("XDG_STATE_HOME"), *user_home = variable("HOME");
    if (given) {
        zjms_err_t err = properties_resolve_path(NULL, given, home_p);
        return err != ZJMS_ECONFIG
                   ? err
                   : error_set(err, "ZJMS_HOME is the folder through which this host's programs meet: %s",
                               zjms_error_detail());
    }
    bool has_state = state && state[0] == '/';
    struct passwd entry, *found = NULL;
    char texts[4096];
    if (!has_state && !user_home && getpwuid_r(geteuid(), &entry, texts, sizeof texts, &found) == 0 && found)
        user_home = found->pw_dir;
    if (!has_state && !user_home)
        return error_set(ZJMS_ECONFIG, "this user has no home directory; set ZJMS_HOME to a directory for zjms");
    buffer_t path = {0};
    buffer_printf(&path, "%s%s/zjms", has_state ? state : user_home, has_state ? "" : "/.local/state");
    zjms_err_t err = path.failed ? error_no_memory() : properties_resolve_path(NULL, path.data, home_p);
    buffer_free(&path);
    return err;
}

static zjms_err_t take_default_home(settings_t *settings)
{
    if (variable("ZJMS_HOME"))
        note_variable(settings, setting_find("home"), "ZJMS_HOME");
    return settings_find_home(&settings->home);
}

/* A dispatcher reads the file again, perhaps from another working directory. */
static zjms_err_t remember_file(loaded_t *self, const char *file)
{
    char *folder = file[0] == '/' ? NULL : getcwd(NULL, 0);
    buffer_t path = {0};
    buffer_printf(&path, "%s%s%s", folder ? folder : "", folder ? "/" : "", file);
    free(folder);
    self->file = path.data;
    if (stat(file, &self->file_status) != 0)
        self->file_status = (struct stat){0};
    return path.failed ? error_no_memory() : ZJMS_OK;
}

static zjms_err_t read_home_file(loaded_t *self, const char *named_file)
{
    buffer_t path = {0};
    buffer_printf(&path, "%s/zjms.conf", self->settings.home);
    if (path.failed)
        return error_no_memory();
    source_t source = {self, named_file ? named_file : path.data, SETTING_FOR_HOME | SETTING_FOR_DESTINATION, true};
    self->file_is_named = named_file != NULL;
    /* A link shows that there should be a file, so a dispatcher must not silently run with the defaults. */
    bool is_required =
        named_file || (self->reader == SETTINGS_FOR_DISPATCHER && readlink(source.file, &(char){0}, 1) > 0);
    zjms_err_t err = remember_file(self, source.file);
    if (err == ZJMS_OK)
        err = properties_read(source.file, !is_required, accept_entry, &source);
    buffer_free(&path);
    /* The home cannot be entered, so report that instead of a file that may not exist. */
    if (err == ZJMS_ESECURITY && !named_file && eaccess(self->settings.home, X_OK) != 0)
        return error_from_errno(errno,
                                "cannot open the home %s (join its Unix group, or choose another with ZJMS_HOME)",
                                self->settings.home);
    return err;
}

static zjms_err_t read_environment(settings_t *settings)
{
    zjms_err_t err = ZJMS_OK;
    for (const setting_t *setting = setting_table; setting->key && err == ZJMS_OK; setting++) {
        char name[64];
        snprintf(name, sizeof name, "ZJMS_%s", setting->key);
        for (char *letter = name; *letter; letter++)
            if (*letter >= 'a' && *letter <= 'z')
                *letter = (char)(*letter - 'a' + 'A');
        const char *value = variable(name);
        if (!value || setting->scope == SETTING_FOR_FACTORY)
            continue;
        note_variable(settings, setting, name);
        err = setting_apply(setting, name, value, NULL, settings);
    }
    return err;
}

/* The first IPv4 address of an interface, or for NULL the first that other machines could dial. */
static bool find_own_address(const char *interface, char text[INET_ADDRSTRLEN])
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return false;
    bool is_found = false;
    for (const struct ifaddrs *one = interfaces; one && !is_found; one = one->ifa_next) {
        is_found =
            one->ifa_addr && one->ifa_addr->sa_family == AF_INET &&
            (interface ? strcmp(one->ifa_name, interface) == 0 : (one->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP);
        if (is_found)
            inet_ntop(AF_INET, &((const struct sockaddr_in *)(const void *)one->ifa_addr)->sin_addr, text,
                      INET_ADDRSTRLEN);
    }
    freeifaddrs(interfaces);
    return is_found;
}

/* Other hosts cannot dial a wildcard or an interface name, so advertise a real address. */
static zjms_err_t advertise_listen(const char *listen, char **advertise_p)
{
    const char *start = listen + strlen("tcp://"), *port = strrchr(listen, ':');
    char host[NAME_MAX_SIZE + 1], address[INET_ADDRSTRLEN] = "127.0.0.1";
    snprintf(host, sizeof host, "%.*s", (int)(port - start), start);
    bool is_wildcard = strcmp(host, "*") == 0 || strcmp(host, "0.0.0.0") == 0 || strcmp(host, "[::]") == 0;
    bool is_replaced = find_own_address(is_wildcard ? NULL : host, address) || is_wildcard;
    buffer_t text = {0};
    buffer_printf(&text, "tcp://%s%s", is_replaced ? address : host, port);
    *advertise_p = text.data;
    return text.failed ? error_no_memory() : ZJMS_OK;
}

static zjms_err_t read_sources(loaded_t *self, const settings_t *base, const char *factory_path,
                               const char *const *entries)
{
    settings_t *settings = &self->settings;
    source_t factory = {self, factory_path, SETTING_FOR_HOME | SETTING_FOR_DESTINATION | SETTING_FOR_FACTORY, false};
    /* The factory's file is read twice, since it says which home's file comes before it. */
    zjms_err_t err = factory_path ? properties_read(factory_path, false, accept_home, &factory) : ZJMS_OK;
    source_t code = {self, NULL, factory.scopes, false};
    if (err == ZJMS_OK)
        err = properties_visit(entries, accept_home, &code);
    self->home_is_from_file = settings->home || (base && loaded_of(base)->home_is_from_file);
    if (err == ZJMS_OK && !settings->home && base)
        err = properties_resolve_path(NULL, base->home, &settings->home);
    failure_t no_home = {0};
    if (err == ZJMS_OK && !settings->home && (err = take_default_home(settings)) == ZJMS_ECONFIG) {
        error_save(&no_home, err);
        err = properties_resolve_path(NULL, "/nonexistent", &settings->home);
    }
    const char *named_file = self->home_is_from_file ? NULL : variable("ZJMS_CONFIG");
    if (base && self->reader == SETTINGS_FOR_DISPATCHER)
        named_file = loaded_of(base)->file_is_named ? loaded_of(base)->file : NULL;
    if (err == ZJMS_OK && (err = read_home_file(self, named_file)) == ZJMS_ESECURITY && !named_file) {
        error_save(&no_home, err);
        err = ZJMS_OK;
    }
    if (err == ZJMS_OK && factory_path)
        err = properties_read(factory_path, false, accept_entry, &factory);
    if (err == ZJMS_OK)
        err = read_environment(settings);
    if (err == ZJMS_OK)
        err = properties_visit(entries, accept_entry, &code);
    /* A client with a url needs no home. */
    if (no_home.code != ZJMS_OK && ((err == ZJMS_OK && !settings->url[0]) || self->reader == SETTINGS_FOR_DISPATCHER))
        err = error_restore(&no_home);
    if (err == ZJMS_OK)
        err = check_rules(self);
    if (err == ZJMS_OK && settings->listen && !settings->advertise)
        err = advertise_listen(settings->listen, &settings->advertise);
    if (err == ZJMS_OK && settings->client_listen && !settings->client_advertise)
        err = advertise_listen(settings->client_listen, &settings->client_advertise);
    return err;
}

static zjms_err_t load(settings_reader_t reader, const settings_t *base, const char *factory_path,
                       const char *const *entries, const settings_t **self_p)
{
    *self_p = NULL;
    loaded_t *self = calloc(1, sizeof *self + setting_count * sizeof(origin_t));
    if (!self)
        return error_no_memory();
    self->references = 1;
    self->reader = reader;
    list_init(&self->rules);
    self->settings = (settings_t){
        .group = strdup("default"),
        .peers = calloc(1, sizeof(char *)),
        .url = calloc(1, sizeof(char *)),
        .heartbeat_timeout_ms = 30000,
        .resume_timeout_ms = 5000,
        .max_clients = 10000,
        .user_max_connections = 8000,
        .user_max_objects = 16000,
        .user_max_memory = 128 * MIB,
        .max_memory = 256 * MIB,
        .max_message_size = 64 * MIB,
        .connect_timeout_ms = 5000,
        .send_timeout_ms = 10000,
        .close_timeout_ms = 10000,
        .lease_timeout_ms = 3000,
        .outcome_retention_ms = (int64_t)24 * 60 * 60 * 1000,
        .shared_memory = true,
        .policy = POLICY_DEFAULTS,
    };
    *self_p = &self->settings;
    zjms_err_t err = self->settings.group && self->settings.peers && self->settings.url
                         ? read_sources(self, base, factory_path, entries)
                         : error_no_memory();
    if (err != ZJMS_OK)
        settings_destroy(self_p);
    return err;
}

zjms_err_t settings_load(const char *factory_path, const settings_t **self_p)
{
    return load(SETTINGS_FOR_CLIENT, NULL, factory_path, NULL, self_p);
}

zjms_err_t settings_load_beside(const settings_t *base, const char *factory_path, const settings_t **self_p)
{
    return load(SETTINGS_FOR_CLIENT, base, factory_path, NULL, self_p);
}

zjms_err_t settings_load_with(const char *factory_path, const char *const *entries, const settings_t **self_p)
{
    return load(SETTINGS_FOR_CLIENT, NULL, factory_path, entries, self_p);
}

zjms_err_t settings_load_for(settings_reader_t reader, const settings_t **self_p)
{
    return load(reader, NULL, NULL, NULL, self_p);
}

zjms_err_t settings_load_like(const settings_t *earlier, const settings_t **self_p)
{
    return load(SETTINGS_FOR_DISPATCHER, earlier, NULL, NULL, self_p);
}

bool settings_is_given(const settings_t *self, const char *key)
{
    return origin_of(self, setting_find(key))->is_given;
}

const char *settings_mistake(const settings_t *self)
{
    return loaded_of(self)->mistake;
}

const settings_t *settings_share(const settings_t *self)
{
    loaded_of(self)->references++;
    return self;
}

static void loaded_free(loaded_t *self)
{
    LIST_EACH (rule_t, rule, &self->rules, link) {
        free(rule->source);
        free(rule->complaint);
        free(rule);
    }
    for (size_t i = 0; i < setting_count; i++) {
        if (self->origins[i].is_borrowed)
            memset((char *)&self->settings + setting_table[i].offset, 0, setting_table[i].size);
        else
            free(self->origins[i].source);
    }
    free(self->file);
    free(self->mistake);
    setting_free_all(&self->settings);
    free(self);
}

void settings_destroy(const settings_t **self_p)
{
    const settings_t *next = *self_p;
    *self_p = NULL;
    while (next && --loaded_of(next)->references == 0) {
        loaded_t *self = loaded_of(next);
        next = self->first;
        loaded_free(self);
    }
}

policy_t settings_policy(const settings_t *self, slice_t destination)
{
    policy_t policy = self->policy;
    LIST_EACH (rule_t, rule, &loaded_of(self)->rules, link) {
        size_t offset = rule->setting->offset - offsetof(settings_t, policy);
        if (!name_matches(slice_of(rule->pattern), destination))
            continue;
        memcpy((char *)&policy + offset, (const char *)&rule->policy + offset, rule->setting->size);
        policy.has_redelivery_delay |= rule->policy.has_redelivery_delay;
    }
    return policy;
}

static void append_key_rule(const char *pattern, const policy_t *policy, buffer_t *out)
{
    buffer_append(out, pattern, strlen(pattern) + 1);
    buffer_append(out, policy->last_value_key, strlen(policy->last_value_key) + 1);
}

void settings_list_key_rules(const settings_t *self, buffer_t *out)
{
    if (self->policy.last_value_key[0])
        append_key_rule(NAME_TOPIC ">", &self->policy, out);
    LIST_EACH (rule_t, rule, &loaded_of(self)->rules, link)
        if (rule->setting->type == &setting_property && name_is_topic(slice_of(rule->pattern)))
            append_key_rule(rule->pattern, &rule->policy, out);
}
