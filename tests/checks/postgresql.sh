#!/bin/bash
# The store's own tests and the promises hold on PostgreSQL too. TEST_STORE=postgresql runs any other test there.
# shellcheck source=tests/checks/common.sh
. "$(dirname "$0")/common.sh"

if ! grep -q '^#define HAVE_LIBPQ' config.h || ! "$SOURCES/examples/postgresql.sh" find >/dev/null 2>&1; then
    echo "skipped: the package libpq-dev or postgresql is missing"
    [[ ${CI:-} == true ]] && exit 1 || exit 77
fi

on_postgresql() { TEST_STORE=postgresql TEST_FILES=$2 quietly "tests/$1/$1"; }

check on_postgresql unit '*/@(store|shared_body)_test.c'
check on_postgresql integration '*/@(restart|lifetime|redelivery|xa_rules|transaction_rules|depth|fan_out)_test.c'
finish
