CHECKS = tests/checks/layers.sh tests/checks/rules.sh tests/checks/api.sh tests/checks/install.sh tests/checks/bench.sh
TESTS += $(CHECKS)
EXTRA_DIST += $(CHECKS) tests/checks/common.sh

installcheck-local:
	$(srcdir)/tests/checks/install.sh "$(prefix)" "$(libdir)"
TESTS += tests/checks/postgresql.sh
EXTRA_DIST += tests/checks/postgresql.sh
TESTS += tests/checks/sockets_only.sh
EXTRA_DIST += tests/checks/sockets_only.sh
