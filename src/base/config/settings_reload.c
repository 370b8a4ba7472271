#include "base/config/settings_reload.h"

#include <stdlib.h>

#include "base/config/settings_state.h"

const char *settings_file(const settings_t *self)
{
    return loaded_of(self)->file;
}

bool settings_file_has_changed(const settings_t *self)
{
    const struct stat *then = &loaded_of(self)->file_status;
    struct stat now;
    if (then->st_mode != 0 && !S_ISREG(then->st_mode))
        return false;
    if (stat(settings_file(self), &now) != 0)
        return then->st_mode != 0;
    return now.st_ino != then->st_ino || now.st_size != then->st_size || now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != then->st_mtim.tv_nsec;
}

void settings_keep(const settings_t *fresh, const settings_t *running, const setting_t *setting)
{
    origin_t *origin = origin_of(fresh, setting);
    const origin_t *kept = origin_of(running, setting);
    char *field = (char *)&loaded_of(fresh)->settings + setting->offset;
    if (!origin->is_borrowed) {
        free(origin->source);
        if (setting->type->is_allocated)
            free(*(void **)(void *)field);
    }
    memcpy(field, (const char *)running + setting->offset, setting->size);
    *origin = *kept;
    origin->is_borrowed = setting->type->is_allocated;
    if (!origin->is_borrowed && kept->source)
        origin->source = strdup(kept->source);
}

/* A pipe that was read once is now empty, which would reset every setting, and opening a new one would block. */
static bool can_be_read_again(const loaded_t *self)
{
    struct stat now;
    return (self->file_status.st_mode == 0 || S_ISREG(self->file_status.st_mode)) &&
           (stat(self->file, &now) != 0 || S_ISREG(now.st_mode));
}

zjms_err_t settings_load_again(const settings_t *running, const settings_t **fresh_p)
{
    const loaded_t *loaded = loaded_of(running);
    *fresh_p = NULL;
    if (!can_be_read_again(loaded))
        return error_set(ZJMS_ECONFIG, "%s is not a regular file, so it cannot be read again", loaded->file);
    zjms_err_t err = settings_load_like(running, fresh_p);
    if (err != ZJMS_OK)
        return err;
    loaded_of(*fresh_p)->first = settings_share(loaded->first ? loaded->first : running);
    /* A relative path in the environment must go on meaning what it did. */
    for (const setting_t *setting = setting_table; setting->key; setting++)
        if (origin_of(running, setting)->is_from_environment)
            settings_keep(*fresh_p, running, setting);
    return ZJMS_OK;
}
