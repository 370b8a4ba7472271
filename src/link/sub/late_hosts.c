#include "link/sub/late_hosts.h"

#include "registry/joined.h"

bool late_hosts_remove(late_hosts_t *self, uid128_t host)
{
    size_t at = 0;
    while (at < self->ids.size && memcmp(self->ids.data + at, host.bytes, UID_SIZE) != 0)
        at += UID_SIZE;
    bool is_listed = at < self->ids.size;
    if (uid_is_none(host) || is_listed == self->is_all_others)
        return false;
    if (is_listed) {
        self->ids.size -= UID_SIZE;
        memmove(self->ids.data + at, self->ids.data + self->ids.size, UID_SIZE);
    } else {
        buffer_append(&self->ids, host.bytes, UID_SIZE);
    }
    return true;
}

typedef struct {
    late_hosts_t *hosts;
    bool has_removed;
} reading_t;

static zjms_err_t read_record(void *user, const record_t *record)
{
    reading_t *reading = user;
    uid128_t host;
    uint64_t generation;
    if (caught_up_parse(record, &host, &generation) && generation >= reading->hosts->subscribed)
        reading->has_removed |= late_hosts_remove(reading->hosts, host);
    return ZJMS_OK;
}

bool late_hosts_read(late_hosts_t *self, const home_t *home)
{
    uint64_t up_to = registry_generation(home, REGISTRY_CAUGHT_UP) + 1;
    reading_t reading = {self, false};
    if (up_to != self->read_up_to && record_each(home, REGISTRY_CAUGHT_UP, read_record, &reading) == ZJMS_OK)
        self->read_up_to = up_to;
    return reading.has_removed;
}
