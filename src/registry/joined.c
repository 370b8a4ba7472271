#include "registry/joined.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "base/pack.h"
#include "registry/names.h"

#define JOINED_FILE "registry/joined"
#define UNJOINED_PUBLISH_FILE "registry/published-unjoined"

enum { LINKING_S = 60 };

static zjms_err_t count_member(void *count, const record_t *record)
{
    member_t member;
    *(size_t *)count += member_parse(record->value, &member) && member.endpoint.size > 0;
    return ZJMS_OK;
}

bool home_read_joined(const home_t *home, buffer_t *out)
{
    return home_read_file(home, JOINED_FILE, REGISTRY_MAX_RECORD_SIZE, out) == ZJMS_OK;
}

zjms_err_t home_write_joined(const home_t *home, slice_t content)
{
    slice_t key = slice_of(JOINING_SUBSCRIPTION_KEY);
    bool is_joining = content.size == 0;
    zjms_err_t err = ZJMS_OK;
    if (is_joining != record_exists(home, REGISTRY_SUBSCRIPTIONS, key))
        err = is_joining ? record_put(home, REGISTRY_SUBSCRIPTIONS, &(record_t){.key = key})
                         : record_remove(home, REGISTRY_SUBSCRIPTIONS, key);
    buffer_t found = {0};
    bool is_current = err == ZJMS_OK && home_read_joined(home, &found) && slice_equals(buffer_slice(&found), content);
    buffer_free(&found);
    return err != ZJMS_OK || is_current ? err : home_write_file(home, JOINED_FILE, content, true);
}

bool home_knows_other_hosts(const home_t *home)
{
    size_t members = 0;
    record_each(home, REGISTRY_MEMBERS, count_member, &members);
    return members > 1;
}

bool home_has_joined(const home_t *home)
{
    failure_t last;
    error_save(&last, ZJMS_OK);
    buffer_t content = {0};
    bool has_joined = home_read_joined(home, &content) ? content.size > 0 : home_knows_other_hosts(home);
    buffer_free(&content);
    error_restore(&last);
    return has_joined;
}

void home_note_unjoined_publish(const home_t *home)
{
    failure_t last;
    error_save(&last, ZJMS_OK);
    home_write_file(home, UNJOINED_PUBLISH_FILE, slice_of(""), false);
    error_restore(&last);
}

bool home_has_unjoined_publishes(const home_t *home)
{
    struct stat file;
    if (fstatat(home->fd, UNJOINED_PUBLISH_FILE, &file, 0) != 0)
        return false;
    if (fstatat(home->fd, JOINED_FILE, &file, 0) != 0 || file.st_size == 0 || time(NULL) - file.st_mtime < LINKING_S)
        return true;
    home_remove_file(home, UNJOINED_PUBLISH_FILE, false);
    return false;
}

zjms_err_t caught_up_put(const home_t *home, uid128_t host, uint64_t generation)
{
    buffer_t value = {0};
    pack_uint(&value, generation);
    record_t record = {.key = uid_slice(&host), .host = home_host(home), .value = buffer_slice(&value)};
    zjms_err_t err = value.failed ? error_no_memory() : record_put(home, REGISTRY_CAUGHT_UP, &record);
    buffer_free(&value);
    return err;
}

bool caught_up_parse(const record_t *record, uid128_t *host, uint64_t *generation)
{
    scan_t scan = scan_of(record->value);
    *generation = scan_uint(&scan);
    if (scan.failed || record->key.size != UID_SIZE)
        return false;
    memcpy(host->bytes, record->key.data, UID_SIZE);
    return true;
}
