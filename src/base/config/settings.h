/*
 * The settings of one home, as zjms.conf(5) lists them. They are read once and never change, so any thread may read
 * them. Later sources win: the defaults, the home's zjms.conf (or $ZJMS_CONFIG), a factory's file, and then environment
 * variables, such as ZJMS_MAX_DISK for max_disk.
 */
#ifndef BASE_CONFIG_SETTINGS_H
#define BASE_CONFIG_SETTINGS_H

#include "base/buffer.h"
#include "base/error.h"
#include "base/policy.h"
#include "base/slice.h"

/* The most that max_message_size may be. SQLite holds at most a billion bytes in a row. */
enum { SETTINGS_LARGEST_MESSAGE = 896 << 20 };

typedef struct {
    uint16_t first; /* 0 for any port */
    uint16_t last;
} port_range_t;

/* A text that is not set is NULL, and a duration of ZJMS_FOREVER never ends. Paths are absolute. */
typedef struct {
    char *home; /* never NULL; it may not exist yet */
    char *client_id;

    char *host;
    char *group;
    char *listen;
    char *advertise; /* unless set, `listen` with a real address for a wildcard or an interface */
    char **peers;    /* tcp://ADDRESS:PORT each, then NULL; never NULL itself */
    char *key_file;
    char *beacon;
    port_range_t topic_ports;

    /* For a client over the network. */
    char **url;       /* as `peers`; with none, the client uses its home */
    char *server_key; /* in Z85, however it was written */
    char *user;
    char *password;

    char *client_listen;
    char *client_advertise; /* as `advertise` is for `listen` */
    uint32_t max_clients;
    int64_t heartbeat_timeout_ms;
    int64_t resume_timeout_ms;
    uint32_t user_max_connections;
    uint32_t user_max_objects;
    uint64_t user_max_message_size; /* 0 for max_message_size */
    uint64_t user_max_memory;

    char *store; /* a libpq connection string, or NULL for the embedded store */
    int64_t lease_timeout_ms;

    uint64_t max_memory;
    uint64_t max_disk; /* 0 for no limit */
    uint64_t max_message_size;
    int64_t connect_timeout_ms;
    int64_t send_timeout_ms;
    int64_t close_timeout_ms;
    int64_t outcome_retention_ms;
    bool shared_memory;

    policy_t policy; /* for destinations that no rule matches; ask settings_policy */
} settings_t;

/*
 * `factory_path` is NULL, or a factory's settings file, which may also give `client_id` and `home`. Such a home
 * takes the place of $ZJMS_HOME and $ZJMS_CONFIG. Nothing is created. A mistake gives ZJMS_ECONFIG.
 */
zjms_err_t settings_load(const char *factory_path, const settings_t **self_p);
/* The same, except that a file which gives no home belongs to that of `base`. */
zjms_err_t settings_load_beside(const settings_t *base, const char *factory_path, const settings_t **self_p);
/* As settings_load, with `entries` as for properties_visit. They win over every other source. */
zjms_err_t settings_load_with(const char *factory_path, const char *const *entries, const settings_t **self_p);

/*
 * Who reads the settings, which decides what bad lines in the home's file are ignored. The functions above load for a
 * client, so a mistake that affects only the dispatcher does not stop every program on the host.
 */
typedef enum { SETTINGS_FOR_DISPATCHER, SETTINGS_FOR_CLIENT, SETTINGS_FOR_ADMINISTRATOR } settings_reader_t;

/* A dispatcher ignores no bad line, and an admin tool ignores them all. */
zjms_err_t settings_load_for(settings_reader_t reader, const settings_t **self_p);
/* The error for the first bad line that was ignored, or NULL. */
const char *settings_mistake(const settings_t *self);

/* Whether a file, the environment or the program gave this key a value, even its default. */
bool settings_is_given(const settings_t *self, const char *key);

/* The home that a program with no factory file uses, found without reading any settings. The caller frees it. */
zjms_err_t settings_find_home(char **home_p);

/* Another reference to the same settings, to be destroyed separately. */
const settings_t *settings_share(const settings_t *self);
void settings_destroy(const settings_t **self_p);

/*
 * How long a network client bears its dispatcher's silence. A lost machine closes no link, so where a standby can take
 * over, this is little more than that takes.
 */
static inline int64_t settings_silence_limit_ms(const settings_t *self)
{
    int64_t take_over_ms = self->lease_timeout_ms + self->lease_timeout_ms / 2;
    return self->store && take_over_ms < self->heartbeat_timeout_ms ? take_over_ms : self->heartbeat_timeout_ms;
}

/* NULL stands for the defaults. */
static inline bool settings_share_memory(const settings_t *self)
{
    return !self || self->shared_memory;
}

/* `destination` must be canonical. This searches the rules, so cache the result instead of calling it per message. */
policy_t settings_policy(const settings_t *self, slice_t destination);
/* Append each topic pattern that sets last_value_key, and its value, both with a NUL. Later ones win. */
void settings_list_key_rules(const settings_t *self, buffer_t *out);

#endif
