/* What loaded settings keep besides their values, for the files of this folder. */
#ifndef BASE_CONFIG_SETTINGS_STATE_H
#define BASE_CONFIG_SETTINGS_STATE_H

#include <stdatomic.h>
#include <sys/stat.h>

#include "base/config/setting.h"
#include "base/list.h"

/* One queue.NAME.KEY or topic.NAME.KEY. */
typedef struct {
    list_t link;
    const setting_t *setting;
    policy_t policy;  /* only the setting's field counts */
    char *source;     /* "FILE, line N" */
    char *complaint;  /* the error for a pattern in another broker's syntax; dropped if literal_names is set */
    bool is_optional; /* whether the reader may do without it */
    char pattern[];
} rule_t;

/* Where the value of one row of the table came from. */
typedef struct {
    char *source;  /* "FILE, line N" or "environment NAME"; NULL for the default */
    bool is_given; /* also by the program, which leaves no `source` */
    bool is_from_environment;
    bool is_borrowed; /* the value and `source` belong to `first` */
} origin_t;

typedef struct {
    settings_t settings;
    atomic_uint references;
    list_t rules;
    bool home_is_from_file;
    settings_reader_t reader;
    char *mistake;

    char *file; /* the home's file, as an absolute path */
    bool file_is_named;
    struct stat file_status; /* just before it was read; all zeros if there was none */
    const settings_t *first; /* after settings_load_again, those that the process loaded first */
    origin_t origins[];
} loaded_t;

static inline loaded_t *loaded_of(const settings_t *settings)
{
    return CONTAINER_OF(settings, loaded_t, settings);
}

static inline origin_t *origin_of(const settings_t *settings, const setting_t *setting)
{
    return &loaded_of(settings)->origins[setting - setting_table];
}

/* Load for a dispatcher, from the home and the file of `earlier`. */
zjms_err_t settings_load_like(const settings_t *earlier, const settings_t **self_p);

#endif
