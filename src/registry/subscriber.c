#include "registry/subscriber.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/name.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "registry/lock.h"

#define SOCKET "sock"
#define UNRESPONSIVE "silent"

enum { SUBSCRIBER_FIELDS = 10, UNRESPONSIVE_FILE_SIZE = 16 };

zjms_err_t subscriber_id_new(uid128_t connection, uid128_t *id)
{
    zjms_err_t err = uid_random(id);
    memcpy(id->bytes, connection.bytes, UID_SIZE / 2);
    return err;
}

bool subscriber_id_of(const record_t *record, uid128_t *id)
{
    if (record->key.size != UID_SIZE)
        return false;
    memcpy(id->bytes, record->key.data, UID_SIZE);
    return true;
}

static live_name_t live_name(uid128_t id, const char *suffix)
{
    live_name_t name;
    snprintf(name.text, sizeof name.text, HOME_LIVE "/%s.%s", uid_text(id).text, suffix);
    return name;
}

live_name_t subscriber_socket_name(uid128_t id)
{
    return live_name(id, SOCKET);
}

live_name_t subscriber_offer_port_name(uid128_t id)
{
    return live_name(id, "offers");
}

live_name_t subscriber_counters_name(uid128_t id)
{
    return live_name(id, "counters");
}

bool subscriber_is_socket_path(slice_t path)
{
    static const char folder[] = "/" HOME_LIVE "/", suffix[] = "." SOCKET;
    size_t size = strlen(folder) + UID_TEXT_SIZE + strlen(suffix);
    if (path.size < size)
        return false;
    const char *id = path.data + path.size - size + strlen(folder);
    return slice_is((slice_t){id - strlen(folder), strlen(folder)}, folder) &&
           uid_parse((slice_t){id, UID_TEXT_SIZE}, &(uid128_t){0}) &&
           slice_is((slice_t){id + UID_TEXT_SIZE, strlen(suffix)}, suffix);
}

static zjms_err_t remove_if_dead(void *home, const char *file)
{
    uid128_t id;
    char path[sizeof HOME_LIVE + NAME_MAX + 1];
    snprintf(path, sizeof path, HOME_LIVE "/%s", file);
    if (uid_parse((slice_t){file, strcspn(file, ".")}, &id) && !connection_is_alive(home, id) &&
        !subscriber_record_exists(home, id))
        home_remove_file(home, path, false);
    return ZJMS_OK;
}

void subscriber_files_sweep(const home_t *home)
{
    home_each_file(home, HOME_LIVE, remove_if_dead, (void *)home);
}

int64_t subscriber_unresponsive_read(const home_t *home, uid128_t id)
{
    live_name_t name = live_name(id, UNRESPONSIVE);
    /* There is seldom one, and looking must not leave an error's detail behind. */
    if (faccessat(home->fd, name.text, F_OK, 0) != 0)
        return NEVER;
    buffer_t file = {0};
    home_read_file(home, name.text, UNRESPONSIVE_FILE_SIZE, &file);
    scan_t scan = scan_of(buffer_slice(&file));
    int64_t since_ms = scan_int(&scan);
    buffer_free(&file);
    return scan.failed ? NEVER : since_ms;
}

void subscriber_unresponsive_write(const home_t *home, uid128_t id, int64_t since_ms)
{
    buffer_t file = {0};
    pack_int(&file, since_ms);
    home_write_file(home, live_name(id, UNRESPONSIVE).text, buffer_slice(&file), false);
    buffer_free(&file);
}

void subscriber_unresponsive_remove(const home_t *home, uid128_t id)
{
    home_remove_file(home, live_name(id, UNRESPONSIVE).text, false);
}

zjms_err_t subscriber_record_put(const home_t *home, const subscriber_record_t *subscriber)
{
    buffer_t value = {0};
    bool conflates = subscriber->on_slow == ZJMS_ON_SLOW_CONFLATE;
    pack_array(&value, SUBSCRIBER_FIELDS + conflates);
    pack_str(&value, subscriber->topic);
    pack_str(&value, subscriber->selector);
    pack_bool(&value, subscriber->no_local);
    pack_uint(&value, conflates ? ZJMS_ON_SLOW_DROP : subscriber->on_slow);
    pack_int(&value, subscriber->stall_timeout_ms);
    pack_uint(&value, subscriber->window);
    pack_uint(&value, subscriber->pid);
    pack_str(&value, subscriber->client_id);
    pack_str(&value, subscriber->endpoint);
    pack_str(&value, subscriber->public_key);
    if (conflates)
        pack_bin(&value, subscriber->key_rules.data, subscriber->key_rules.size);
    record_t record = {uid_slice(&subscriber->id), subscriber->host, subscriber->connection, buffer_slice(&value)};
    zjms_err_t err = value.failed ? error_no_memory() : record_put(home, REGISTRY_SUBSCRIBERS, &record);
    buffer_free(&value);
    return err;
}

bool subscriber_record_exists(const home_t *home, uid128_t id)
{
    return record_exists(home, REGISTRY_SUBSCRIBERS, uid_slice(&id));
}

zjms_err_t subscriber_record_remove(const home_t *home, uid128_t id)
{
    zjms_err_t err = record_remove(home, REGISTRY_SUBSCRIBERS, uid_slice(&id));
    home_remove_file(home, subscriber_socket_name(id).text, false);
    home_remove_file(home, subscriber_offer_port_name(id).text, false);
    home_remove_file(home, subscriber_counters_name(id).text, false);
    subscriber_unresponsive_remove(home, id);
    return err;
}

bool topic_is_usable(slice_t text)
{
    return name_is_topic(text) && text.size < NAME_BUFFER_SIZE && !memchr(text.data, '\0', text.size);
}

bool subscriber_record_parse(const record_t *record, subscriber_record_t *subscriber)
{
    scan_t scan = scan_of(record->value);
    subscriber->host = record->host;
    subscriber->connection = record->connection;
    uint32_t later_fields = scan_fields(&scan, SUBSCRIBER_FIELDS);
    subscriber->topic = scan_str(&scan);
    subscriber->selector = scan_str_or_nil(&scan);
    subscriber->no_local = scan_bool(&scan);
    subscriber->on_slow = (zjms_on_slow_t)scan_uint_up_to(&scan, ZJMS_ON_SLOW_DROP);
    subscriber->stall_timeout_ms = scan_int(&scan);
    subscriber->window = scan_uint_up_to(&scan, UINT32_MAX);
    subscriber->pid = scan_uint(&scan);
    subscriber->client_id = scan_str_or_nil(&scan);
    subscriber->endpoint = scan_str_or_nil(&scan);
    subscriber->public_key = scan_str_or_nil(&scan);
    subscriber->key_rules = later_fields > 0 && !scan_nil(&scan) ? scan_bin(&scan) : (slice_t){0};
    if (subscriber->key_rules.data)
        subscriber->on_slow = ZJMS_ON_SLOW_CONFLATE;
    return !scan.failed && topic_is_usable(subscriber->topic) && subscriber_id_of(record, &subscriber->id);
}

void pending_publisher_add(const home_t *home, uid128_t id, uid128_t publisher)
{
    void *memory = NULL;
    if (home_map_file(home, subscriber_counters_name(id).text, 0, sizeof(subscriber_file_t), &memory) != ZJMS_OK)
        return;
    subscriber_file_t *file = memory;
    bool has_place = false;
    file->pending_count++;
    for (size_t i = 0; i < MOST_PENDING_PUBLISHERS && !has_place; i++)
        has_place = atomic_compare_exchange_strong(&file->pending_publishers[i], &(uint64_t){0},
                                                   pending_publisher_key(publisher));
    if (!has_place)
        file->pending_count--;
    munmap(memory, sizeof *file);
}

void subscriber_count_end_record(const home_t *home, uid128_t id)
{
    void *memory = NULL;
    if (home_map_file(home, subscriber_counters_name(id).text, 0, sizeof(subscriber_counters_t), &memory) != ZJMS_OK)
        return;
    ((subscriber_counters_t *)memory)->end_records++;
    munmap(memory, sizeof(subscriber_counters_t));
}

void pending_publisher_remove(subscriber_file_t *file, uint64_t publisher_key)
{
    for (size_t i = 0; i < MOST_PENDING_PUBLISHERS && file->pending_count > 0; i++)
        if (file->pending_publishers[i] == publisher_key) {
            file->pending_publishers[i] = 0;
            file->pending_count--;
        }
}

bool subscriber_counters_read(const home_t *home, uid128_t id, subscriber_counters_t *counters)
{
    *counters = (subscriber_counters_t){0};
    void *memory = NULL;
    if (home_map_file(home, subscriber_counters_name(id).text, 0, sizeof *counters, &memory) != ZJMS_OK)
        return false;
    const subscriber_counters_t *live = memory;
    counters->received = live->received;
    counters->missed = live->missed;
    counters->gaps = live->gaps;
    counters->unknown_gaps = live->unknown_gaps;
    counters->expired = live->expired;
    counters->waiting = live->waiting;
    counters->publishers = live->publishers;
    counters->relayed = live->relayed;
    munmap(memory, sizeof *counters);
    return true;
}

#define SHOWN_COUNTERS(c)                                                                                             \
    {                                                                                                                 \
        &(c)->received, &(c)->missed, &(c)->gaps, &(c)->unknown_gaps, &(c)->expired, &(c)->waiting, &(c)->publishers, \
            &(c)->relayed                                                                                             \
    }

void subscriber_counters_pack(buffer_t *out, const subscriber_counters_t *counters)
{
    const _Atomic uint64_t *const shown[] = SHOWN_COUNTERS(counters);
    pack_array(out, COUNT_OF(shown));
    for (size_t i = 0; i < COUNT_OF(shown); i++)
        pack_uint(out, *shown[i]);
}

bool subscriber_counters_scan(scan_t *scan, subscriber_counters_t *counters)
{
    _Atomic uint64_t *const shown[] = SHOWN_COUNTERS(counters);
    memset(counters, 0, sizeof *counters);
    scan_fields(scan, COUNT_OF(shown));
    for (size_t i = 0; i < COUNT_OF(shown); i++)
        *shown[i] = scan_uint(scan);
    return !scan->failed;
}
