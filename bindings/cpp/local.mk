# The C++ layer is only headers, so installing it needs no C++ compiler.
AM_CPPFLAGS += -I$(top_srcdir)/bindings/cpp/include
AM_CXXFLAGS = -std=c++17 -pthread -Wall -Wextra -Wshadow $(WERROR)

include_HEADERS += bindings/cpp/include/zjms.hpp
pkginclude_HEADERS += bindings/cpp/include/zjms/browser.hpp
pkginclude_HEADERS += bindings/cpp/include/zjms/callback.hpp
pkginclude_HEADERS += bindings/cpp/include/zjms/connection.hpp
pkginclude_HEADERS += bindings/cpp/include/zjms/consumer.hpp
pkginclude_HEADERS += bindings/cpp/include/zjms/context.hpp
pkginclude_HEADERS += bindings/cpp/include/zjms/destination.hpp
pkginclude_HEADERS += bindings/cpp/include/zjms/directory.hpp
pkginclude_HEADERS += bindings/cpp/include/zjms/duration.hpp
pkginclude_HEADERS += bindings/cpp/include/zjms/error.hpp
pkginclude_HEADERS += bindings/cpp/include/zjms/factory.hpp
pkginclude_HEADERS += bindings/cpp/include/zjms/handle.hpp
pkginclude_HEADERS += bindings/cpp/include/zjms/message.hpp
pkginclude_HEADERS += bindings/cpp/include/zjms/producer.hpp
pkginclude_HEADERS += bindings/cpp/include/zjms/requestor.hpp
pkginclude_HEADERS += bindings/cpp/include/zjms/session.hpp
pkginclude_HEADERS += bindings/cpp/include/zjms/text.hpp
pkginclude_HEADERS += bindings/cpp/include/zjms/value.hpp
pkginclude_HEADERS += bindings/cpp/include/zjms/version.hpp
pkginclude_HEADERS += bindings/cpp/include/zjms/xa.hpp

cmakedir = $(libdir)/cmake/zjms
nodist_cmake_DATA = bindings/cpp/zjms-config.cmake bindings/cpp/zjms-config-version.cmake
CLEANFILES += $(nodist_cmake_DATA)
bindings/cpp/%.cmake: bindings/cpp/cmake/%.cmake.in config.status
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SED) -e 's|[@]libdir@|$(libdir)|' -e 's|[@]includedir@|$(includedir)|' \
		-e 's|[@]version@|$(PACKAGE_VERSION)|' $< >$@

if HAVE_CHECK
check_PROGRAMS += bindings/cpp/tests/cpp
TESTS += bindings/cpp/tests/cpp
endif
bindings/cpp/tests/%.o: CXXCOMPILE += $(TEST_CFLAGS)
bindings_cpp_tests_cpp_LDADD = libsupport.la libcore.la
bindings_cpp_tests_cpp_SOURCES = bindings/cpp/tests/support.hpp
bindings_cpp_tests_cpp_SOURCES += bindings/cpp/tests/cpp_callback_test.cpp
bindings_cpp_tests_cpp_SOURCES += bindings/cpp/tests/cpp_message_test.cpp
bindings_cpp_tests_cpp_SOURCES += bindings/cpp/tests/cpp_session_test.cpp

TESTS += bindings/cpp/tests/headers.sh
EXTRA_DIST += bindings/cpp/cmake bindings/cpp/tests/headers.sh bindings/cpp/.clang-format bindings/cpp/.clang-tidy
EXTRA_DIST += bindings/cpp/tests/.clang-tidy

# The tests instantiate the templates. The header by itself has the path analyser start from each of its functions.
CPP_FILES = $(patsubst $(srcdir)/%,%,$(shell find $(addprefix $(srcdir)/,bindings/cpp tests) -name '*.cpp'))
.PHONY: cpp-tidy
cpp-tidy: $(addprefix cpp-tidy/,$(CPP_FILES))
	@clang-tidy --quiet $(srcdir)/bindings/cpp/include/zjms.hpp -- $(AM_CPPFLAGS) -x c++ -std=c++17 \
		-Xclang -analyzer-opt-analyze-headers -fno-caret-diagnostics
cpp-tidy/%: %
	@clang-tidy --quiet $< -- $(DEFS) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(CPPFLAGS) -std=c++17 -fno-caret-diagnostics
