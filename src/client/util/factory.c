#include "client/util/factory.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/name.h"
#include "base/utf8.h"
#include "client/util/argument.h"

struct zjms_factory {
    const settings_t *settings;
    _Atomic zjms_domain_t domain;
    pthread_mutex_t mutex;             /* guards `client_id` */
    char client_id[NAME_MAX_SIZE + 1]; /* empty for none */
};

zjms_err_t client_id_check(const char *client_id)
{
    slice_t text = slice_of(client_id);
    if (text.size == 0)
        return error_set(ZJMS_ECLIENTID, "a client id cannot be empty");
    if (text.size > NAME_MAX_SIZE)
        return error_set(ZJMS_ECLIENTID, "a client id of %zu bytes is longer than the limit of %d", text.size,
                         NAME_MAX_SIZE);
    if (!utf8_is_printable(text))
        return error_set(ZJMS_ECLIENTID, "a client id must be UTF-8 with no control characters");
    return ZJMS_OK;
}

zjms_err_t factory_new(const settings_t *settings, zjms_factory_t **self_p)
{
    zjms_factory_t *self = *self_p = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    pthread_mutex_init(&self->mutex, NULL);
    self->settings = settings_share(settings);
    zjms_err_t err = zjms_factory_set_client_id(self, settings->client_id);
    if (err != ZJMS_OK)
        zjms_factory_destroy(self_p);
    return err;
}

zjms_err_t zjms_factory_new(const char *settings_path, zjms_factory_t **self_p)
{
    return zjms_factory_new_with(settings_path, NULL, self_p);
}

zjms_err_t zjms_factory_new_with(const char *settings_path, const char *const *entries, zjms_factory_t **self_p)
{
    if (!self_p)
        return argument_missing("the place for the result");
    *self_p = NULL;
    const settings_t *settings = NULL;
    zjms_err_t err = settings_load_with(settings_path, entries, &settings);
    if (err == ZJMS_OK)
        err = factory_new(settings, self_p);
    settings_destroy(&settings);
    return err;
}

zjms_err_t factory_copy(const zjms_factory_t *self, zjms_factory_t **copy_p)
{
    zjms_err_t err = self ? factory_new(self->settings, copy_p) : zjms_factory_new(NULL, copy_p);
    if (err != ZJMS_OK || !self)
        return err;
    zjms_factory_t *copy = *copy_p;
    copy->domain = self->domain;
    pthread_mutex_t *mutex = (pthread_mutex_t *)&self->mutex;
    pthread_mutex_lock(mutex);
    memcpy(copy->client_id, self->client_id, sizeof copy->client_id);
    pthread_mutex_unlock(mutex);
    return ZJMS_OK;
}

void zjms_factory_destroy(zjms_factory_t **self_p)
{
    if (!self_p || !*self_p)
        return;
    settings_destroy(&(*self_p)->settings);
    pthread_mutex_destroy(&(*self_p)->mutex);
    free(*self_p);
    *self_p = NULL;
}

zjms_err_t zjms_factory_set_client_id(zjms_factory_t *self, const char *client_id)
{
    if (!self)
        return argument_missing("the factory");
    zjms_err_t err = client_id ? client_id_check(client_id) : ZJMS_OK;
    if (err != ZJMS_OK)
        return err;
    const char *text = client_id ? client_id : "";
    pthread_mutex_lock(&self->mutex);
    memmove(self->client_id, text, strlen(text) + 1);
    pthread_mutex_unlock(&self->mutex);
    return ZJMS_OK;
}

const char *zjms_factory_client_id(const zjms_factory_t *self)
{
    return self && self->client_id[0] ? self->client_id : NULL;
}

zjms_err_t zjms_factory_set_domain(zjms_factory_t *self, zjms_domain_t domain)
{
    if (!self)
        return argument_missing("the factory");
    if (domain != ZJMS_DOMAIN_ANY && domain != ZJMS_DOMAIN_QUEUE && domain != ZJMS_DOMAIN_TOPIC)
        return error_set(ZJMS_EINVAL, "%d is not a domain", (int)domain);
    self->domain = domain;
    return ZJMS_OK;
}

zjms_domain_t zjms_factory_domain(const zjms_factory_t *self)
{
    return self ? self->domain : ZJMS_DOMAIN_ANY;
}

const char *zjms_factory_home(const zjms_factory_t *self)
{
    return self ? self->settings->home : NULL;
}

const settings_t *factory_settings(const zjms_factory_t *self)
{
    return self->settings;
}
