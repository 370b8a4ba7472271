if HAVE_CHECK
include tests/support/local.mk
include tests/unit/local.mk
include tests/sim/local.mk
include tests/integration/local.mk
include tests/torture/local.mk
endif
include tests/fuzz/local.mk
include tests/bench/local.mk
include tests/checks/local.mk
include tests/docs/local.mk
include tests/interop/local.mk
include tests/console/local.mk
