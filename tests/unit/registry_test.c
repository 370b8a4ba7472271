#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/name.h"
#include "registry/delivery_log_file.h"
#include "registry/digest.h"
#include "registry/subscriber.h"
#include "registry/temporary.h"
#include "support/process.h"
#include "unit/endpoint.h"

static mode_t mode_of(const char *path)
{
    struct stat status;
    ck_assert_msg(stat(path, &status) == 0, "%s is missing", path);
    return status.st_mode & ALLPERMS;
}

static uid128_t lock_new_connection(const home_t *home, home_lock_t **lock_p)
{
    uid128_t connection;
    assert_ok(uid_random(&connection));
    assert_ok(lock_connection(home, connection, lock_p));
    return connection;
}

static zjms_err_t count_record(void *count, const record_t *record)
{
    (void)record;
    ++*(int *)count;
    return ZJMS_OK;
}

static int count_records(const home_t *home, registry_kind_t kind, zjms_err_t expected)
{
    int count = 0;
    assert_err(record_each(home, kind, count_record, &count), expected);
    return count;
}

static void put_nil(const home_t *home, registry_kind_t kind, const char *key)
{
    assert_ok(record_put(home, kind, &(record_t){.key = slice_of(key)}));
}

TEST(a_new_home_and_its_parents_are_made_private)
{
    home_t *home = NULL;
    umask(0);
    assert_ok(home_open("a/b/home", &home));
    put_nil(home, REGISTRY_NAMES, "key");
    ck_assert_str_eq(home->path, test_path("a/b/home"));
    ck_assert_str_eq(output_of("find a -perm /077"), "");
    home_destroy(&home);
}

TEST(a_home_that_cannot_be_made_is_named_in_the_error)
{
    home_t *home = NULL;
    test_write_file("file", "");
    assert_err(home_open("file/home", &home), ZJMS_EIO);
    assert_contains(zjms_error_detail(), "file/home");
    assert_contains(zjms_error_detail(), "ZJMS_HOME");
}

TEST(all_that_is_made_in_a_setgid_home_follows_its_group_access_whatever_the_umask)
{
    output_of("mkdir home && chmod 2770 home");
    umask(077);
    endpoint_t *endpoint = open_endpoint();
    subscriber_t *subscriber = NULL;
    delivery_log_t *delivery_log = NULL;
    const subscriber_config_t config = {.connection = endpoint->id, .topic = slice_of("topic:t")};
    assert_ok(subscriber_new(endpoint->reactor, endpoint->home, &config, &subscriber));
    assert_ok(delivery_log_file_create(endpoint->home, "one", &delivery_log));
    assert_ok(home_set_host(endpoint->home, endpoint->id));

    ck_assert_int_eq(mode_of("home/registry/subscribers"), 02770);
    ck_assert_str_eq(output_of("find home -type s -printf '%%m '"), "660 660 ");
    ck_assert_str_eq(output_of("find home ! -perm 660 ! -perm 2770"), "");
    delivery_log_file_unmap(&delivery_log);
    subscriber_destroy(&subscriber);
}

/* What systemd's RestrictSUIDSGID= does to the one chmod that the home uses. */
static void forbid_setgid(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fchmodat, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, S_ISGID, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(filter), filter}) != 0)
        test_skip("this kernel has no seccomp filters");
}

TEST(a_program_that_may_not_set_the_setgid_bit_still_shares_what_it_makes)
{
    output_of("mkdir home && { chgrp 12345 home || true; } && chmod 2770 home");
    umask(077);
    forbid_setgid();
    endpoint_t *endpoint = open_endpoint();
    subscriber_t *subscriber = NULL;
    const subscriber_config_t config = {.connection = endpoint->id, .topic = slice_of("topic:t")};
    assert_ok(subscriber_new(endpoint->reactor, endpoint->home, &config, &subscriber));

    ck_assert_int_eq(mode_of("home/registry/subscribers"), 0770);
    ck_assert_str_eq(output_of("find home -mindepth 1 ! -perm 660 ! -perm 770"), "");
    ck_assert_str_eq(output_of("find home ! -gid $(stat -c %%g home)"), "");
    subscriber_destroy(&subscriber);
}

TEST(the_host_id_is_none_until_it_is_written)
{
    home_t *home = open_home();
    uid128_t host;
    assert_ok(uid_random(&host));
    ck_assert(uid_is_none(home_host(home)));
    assert_ok(home_set_host(home, host));
    ck_assert(uid_equals(home_host(open_home()), host));
}

TEST(each_lock_has_one_holder_at_a_time)
{
    home_t *home = open_home();
    home_lock_t *first = NULL;
    home_lock_t *second = NULL;
    assert_ok(lock_client_id(home, "../a b", &first));
    assert_err(lock_client_id(home, "../a b", &second), ZJMS_ECLIENTID);
    assert_ok(lock_client_id(home, "a b", &second));
    ck_assert(!dispatcher_is_running(home));
    lock_release(&first);
    lock_release(&second);
    assert_ok(lock_client_id(home, "../a b", &second));
    lock_release(&second);

    assert_ok(lock_dispatcher(home, &first));
    assert_err(lock_dispatcher(home, &second), ZJMS_EBUSY);
    ck_assert(dispatcher_is_running(home));
    lock_release(&first);
    ck_assert(!dispatcher_is_running(home));
}

TEST(a_forked_child_cannot_release_its_parents_lock)
{
    home_t *home = open_home();
    home_lock_t *lock = NULL;
    uid128_t connection = lock_new_connection(home, &lock);
    pid_t child = fork();
    if (child == 0) {
        lock_release(&lock);
        _exit(0);
    }
    ck_assert_int_eq(waitpid(child, NULL, 0), child);
    ck_assert(connection_is_alive(home, connection));
    lock_release(&lock);
}

TEST(a_forked_child_does_not_keep_its_dead_parents_lock)
{
    home_t *home = open_home();
    int hold[2];
    ck_assert_int_eq(pipe(hold), 0);
    pid_t parent = fork();
    if (parent == 0) {
        home_lock_t *lock = NULL;
        char byte;
        close(hold[1]);
        if (lock_dispatcher(home, &lock) != ZJMS_OK)
            _exit(1);
        _exit(fork() == 0 ? (int)read(hold[0], &byte, 1) : 0);
    }
    int status = -1;
    ck_assert_int_eq(waitpid(parent, &status, 0), parent);
    ck_assert_int_eq(status, 0);
    WAIT_UNTIL(!dispatcher_is_running(home));
    close(hold[1]);
}

TEST(a_record_is_put_replaced_and_removed_and_each_change_shows_in_its_generation)
{
    home_t *home = open_home();
    const home_t *watcher = open_home();
    const slice_t key = slice_of("../jms/Orders");
    buffer_t storage = {0};
    record_t record;
    assert_ok(record_put(home, REGISTRY_NAMES, &(record_t){.key = key, .value = slice_of("\x01")}));
    assert_ok(record_put(home, REGISTRY_NAMES, &(record_t){.key = key, .value = slice_of("\x02")}));
    assert_ok(record_get(watcher, REGISTRY_NAMES, key, &storage, &record));
    ck_assert(slice_is(record.value, "\x02"));
    ck_assert_int_eq(count_records(watcher, REGISTRY_NAMES, ZJMS_OK), 1);

    assert_ok(record_remove(home, REGISTRY_NAMES, key));
    assert_err(record_get(watcher, REGISTRY_NAMES, key, &storage, &record), ZJMS_ENOTFOUND);
    ck_assert_uint_eq(registry_generation(watcher, REGISTRY_NAMES), 3);
    ck_assert_uint_eq(registry_generation(watcher, REGISTRY_SUBSCRIBERS), 0);
    buffer_free(&storage);
}

TEST(a_record_that_is_cut_short_or_has_any_bit_flipped_is_refused)
{
    buffer_t file = {0};
    record_t record;
    record_pack(&file, &(record_t){.key = slice_of("key"), .value = slice_of("\xa5value")});
    assert_ok(record_parse(buffer_slice(&file), &record));
    for (size_t size = 0; size < file.size; size++)
        assert_err(record_parse((slice_t){file.data, size}, &record), ZJMS_ECORRUPT);
    /* The first byte only counts the fields, and more are allowed. */
    for (size_t bit = 8; bit < 8 * file.size; bit++) {
        uint8_t *byte = (uint8_t *)file.data + bit / 8;
        *byte ^= 1U << bit % 8;
        ck_assert_int_ne(record_parse(buffer_slice(&file), &record), ZJMS_OK);
        *byte ^= 1U << bit % 8;
    }
    buffer_free(&file);
}

TEST(damage_to_a_durable_record_is_reported_and_kept_and_hides_no_other)
{
    home_t *home = open_home();
    put_nil(home, REGISTRY_NAMES, "sound");
    put_nil(home, REGISTRY_NAMES, "damaged");
    const char *path = test_format("home/registry/names/%s", digest_of(slice_of("damaged")).text);
    test_write_file(path, "nonsense");
    ck_assert_int_eq(count_records(home, REGISTRY_NAMES, ZJMS_ECORRUPT), 1);
    assert_contains(zjms_error_detail(), path);
    ck_assert_int_eq(access(path, F_OK), 0);
}

TEST(a_sweep_removes_all_that_the_dead_left_and_nothing_of_the_living)
{
    home_t *home = open_home();
    home_lock_t *locks[2];
    for (size_t i = 0; i < COUNT_OF(locks); i++) {
        subscriber_record_t subscriber = {.connection = lock_new_connection(home, &locks[i]),
                                          .topic = slice_of("topic:t")};
        assert_ok(subscriber_id_new(subscriber.connection, &subscriber.id));
        assert_ok(home_write_file(home, subscriber_socket_name(subscriber.id).text, slice_of(""), false));
        assert_ok(subscriber_record_put(home, &subscriber));
        /* One more, which never got as far as its record. */
        assert_ok(subscriber_id_new(subscriber.connection, &subscriber.id));
        assert_ok(home_write_file(home, subscriber_counters_name(subscriber.id).text, slice_of(""), false));
    }
    test_write_file(test_format("home/registry/subscribers/%s", digest_of(slice_of("torn")).text), "");
    lock_release(&locks[0]);

    registry_sweep(home);

    ck_assert_str_eq(output_of("find home/live home/registry -type f | wc -l"), "3\n");
    ck_assert_int_eq(count_records(home, REGISTRY_SUBSCRIBERS, ZJMS_OK), 1);
    lock_release(&locks[1]);
}

TEST(a_temporary_destination_is_gone_once_deleted_or_its_connection_closes)
{
    home_t *home = open_home();
    home_lock_t *lock = NULL;
    uid128_t connection = lock_new_connection(home, &lock);
    char names[2][NAME_BUFFER_SIZE];
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        name_format_temporary(names[i], i == 0, home_host(home), connection, i);
        assert_ok(temporary_add(home, slice_of(names[i])));
    }
    assert_ok(temporary_remove(home, slice_of(names[0])));
    assert_err(temporary_check(home, slice_of(names[0])), ZJMS_EDESTINATION);
    assert_ok(temporary_check(home, slice_of(names[1])));
    lock_release(&lock);
    assert_err(temporary_check(home, slice_of(names[1])), ZJMS_EDESTINATION);
    assert_contains(zjms_error_detail(), "its connection has closed");
}

TEST(a_ledger_has_its_space_from_the_start_and_is_shared)
{
    home_t *home = open_home();
    delivery_log_t *made = NULL;
    delivery_log_t *mapped = NULL;
    assert_ok(delivery_log_file_create(home, "one", &made));
    struct stat status;
    ck_assert_int_eq(stat("home/ledgers/one", &status), 0);
    ck_assert_uint_ge((size_t)status.st_blocks * 512, sizeof *made);
    assert_ok(delivery_log_file_map(home, "one", &mapped));
    ck_assert(delivery_log_claim(mapped, 0, 0));
    ck_assert_uint_eq(made->turn, 1);
    delivery_log_file_unmap(&made);
    delivery_log_file_unmap(&mapped);
}

TEST(a_ledger_that_is_missing_short_or_elsewhere_is_refused)
{
    home_t *home = open_home();
    delivery_log_t *delivery_log = NULL;
    assert_ok(home_write_file(home, HOME_DELIVERY_LOGS "/short", slice_of("x"), false));
    assert_err(delivery_log_file_map(home, "missing", &delivery_log), ZJMS_ENOTFOUND);
    assert_err(delivery_log_file_map(home, "short", &delivery_log), ZJMS_ECORRUPT);
    assert_err(delivery_log_file_map(home, "../generations", &delivery_log), ZJMS_EPROTOCOL);
}
