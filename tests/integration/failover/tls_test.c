/* A database that takes only TLS and a password. Its certificate and the password file are in the test's folder. */
#include "integration/failover/pair.h"

static void make_certificate(const char *name)
{
    output_of("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout %s.key -out %s.crt "
              "-subj /CN=database 2>&1",
              name, name);
}

static void require_tls(test_server_t *server)
{
    make_certificate("server");
    const char *folder = quoted(test_server_sql(server, "SHOW data_directory"));
    test_server_sql(server, "CREATE USER guest PASSWORD 'open:sesame'; CREATE SCHEMA AUTHORIZATION guest");
    test_server_crash(server);
    output_of("set -e; umask 077; folder=%s; echo '*:*:postgres:guest:open\\:sesame' >pgpass; "
              "cp server.key server.crt \"$folder\"; chown --reference \"$folder\" \"$folder\"/server.*; "
              "echo 'ssl = on' >>\"$folder/postgresql.conf\"; "
              "echo 'hostssl all guest 127.0.0.1/32 scram-sha-256' >\"$folder/pg_hba.conf\"",
              folder);
    test_server_restart(server);
}

/* The first of its two servers is away. `name` is only checked against the certificate, and never looked up. */
static test_home_t *new_verifying_dispatcher(const test_server_t *server, const char *name, const char *authority)
{
    return new_dispatcher(test_format("host=%s,%s hostaddr=127.0.0.1,127.0.0.1 port=%d,%d user=guest dbname=postgres "
                                      "connect_timeout=60 passfile=pgpass sslmode=verify-full sslrootcert=%s",
                                      name, name, reserve_port(), test_server_port(server), authority),
                          "connect_timeout = 1m\nsend_timeout = 1m");
}

static void expect_refusal(const test_home_t *home, const char *cause)
{
    assert_contains(process_errors(assert_exit(start_in(home, "zjms-dispatcher"), 2)), cause);
}

TEST(a_server_that_cannot_be_verified_stops_the_start)
{
    test_server_t *server = test_server_start();
    make_certificate("other");
    expect_refusal(new_verifying_dispatcher(server, "database", "other.crt"), "does not support SSL");
    require_tls(server);
    expect_refusal(new_verifying_dispatcher(server, "database", "other.crt"), "certificate verify failed");
    expect_refusal(new_verifying_dispatcher(server, "database", "missing.crt"), "missing.crt");
    expect_refusal(new_verifying_dispatcher(server, "elsewhere", "server.crt"), "does not match host name");
}

TEST(a_detached_dispatcher_uses_tls_with_files_in_the_folder_where_it_started)
{
    test_server_t *server = test_server_start();
    require_tls(server);
    test_home_t *home = new_verifying_dispatcher(server, "database", "server.crt");
    ck_assert_str_eq(run_in(home, "{ zjms-dispatcher --detach && zjms-send queue:q a && zjms-recv queue:q --count 1; "
                                  "zjms-dispatcher --stop; } 2>&1"),
                     "a\n");
}
