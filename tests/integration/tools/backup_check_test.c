/* zjms-admin store check FILE. */
#include "support/home.h"

static void make_backup(void)
{
    test_home_t *home = test_home_start(NULL);
    output_of("zjms-send queue:q first needle-in-a-body && mkdir kept && zjms-admin store backup kept/backup");
    test_dispatcher_stop(home);
}

TEST(a_backup_is_verified_with_no_home_and_nothing_is_written)
{
    make_backup();
    const char *name = "'kept/a backup?mode=rw#100%'";
    output_of("mv kept/backup %s", name);
    const char *before = output_of("stat -c %%y kept; ls -l kept; cksum kept/*");
    const char *report = output_of("ZJMS_HOME=$PWD/nowhere zjms-admin store check %s --json", name);
    assert_contains(report, "\"messages\":2,");
    assert_contains(report, "\"findings\":0,");
    ck_assert_str_eq(output_of("stat -c %%y kept; ls -l kept; cksum kept/*"), before);
    output_of("test ! -e nowhere");
}

TEST(a_backup_from_the_first_release_is_verified)
{
    const char *backup = quoted(test_source_path("tests/integration/store-format-1/backup.zjms"));
    assert_contains(output_of("zjms-admin store check %s --json", backup), "\"version\":1,");
}

#define OVERWRITE(text, at) "cp kept/backup bad && printf '" text "' | dd of=bad bs=1 conv=notrunc seek=" at

TEST(a_file_that_could_not_be_restored_is_refused_with_the_cause)
{
    static const char *const cases[][2] = {
        {"true", "No such file"},
        {"mkdir bad", "is a folder"},
        {"mkfifo bad", "a pipe or a device"},
        {"touch bad", "is empty"},
        {"head -c 40 kept/backup >bad", "is truncated"},
        {"head -c -1 kept/backup >bad", "is truncated"},
        {"gzip <kept/backup >bad", "is not a backup of a zjms store"},
        {OVERWRITE("GPKG", "68"), "another program's SQLite database"},
        {OVERWRITE("c", "63"), "use the newer zjms"},
        {OVERWRITE("N", "$(grep -abo needle bad | cut -d: -f1)"), "is damaged, and cannot be restored"},
        {OVERWRITE("not a table of tables", "100"), "is damaged, and cannot be restored"},
    };
    make_backup();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        process_t *check = process_run("rm -rf bad; %s && zjms-admin store check bad", cases[i][0]);
        ck_assert_msg(process_wait(check) != 0, "accepted after: %s", cases[i][0]);
        assert_contains(process_errors(check), cases[i][1]);
    }
}
