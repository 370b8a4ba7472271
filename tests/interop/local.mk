check_PROGRAMS += tests/interop/peer tests/interop/cpp-peer
tests_interop_peer_LDADD = libzjms.la
tests_interop_peer_LDFLAGS = -no-install
tests_interop_cpp_peer_SOURCES = tests/interop/cpp_peer.cpp
tests_interop_cpp_peer_LDADD = libzjms.la
tests_interop_cpp_peer_LDFLAGS = -no-install
tests/interop/%.o: CXXCOMPILE += $(TEST_CFLAGS)

TESTS += tests/interop/interop_test.py
EXTRA_DIST += $(addprefix tests/interop/,interop_test.py JavaPeer.java lines.py python_peer.py)
