# Maven builds the jars. This builds the JNI library that goes inside them, and only on request, since it needs a JDK.
JAVA_HOME ?= $(patsubst %/bin/javac,%,$(realpath $(shell command -v javac)))
JAVA_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/include -isystem "$(JAVA_HOME)/include" -isystem "$(JAVA_HOME)/include/linux"
JAVA_NATIVE_FILES = $(wildcard $(srcdir)/bindings/java/src/main/c/*.c)
JAVA_NATIVE = bindings/java/resources/org/zjms/libzjms-jni.so

.PHONY: java-native java-tidy
java-native: $(JAVA_NATIVE)

# Threads that outlive a class loader still run its code as they end, so it is never unloaded.
$(JAVA_NATIVE): $(JAVA_NATIVE_FILES) bindings/java/src/main/c/bridge.h libzjms.la
	@$(MKDIR_P) $(@D)
	$(AM_V_CCLD)$(CC) $(JAVA_CPPFLAGS) $(CPPFLAGS) $(AM_CFLAGS) $(CFLAGS) -fPIC -shared $(JAVA_NATIVE_FILES) $(LDFLAGS) \
		-Wl,-z,nodelete -Wl,--no-undefined -Wl,--enable-new-dtags -Wl,-rpath,'$(libdir)' -L.libs -lzjms -o $@

java-tidy:
	@clang-tidy --quiet $(JAVA_NATIVE_FILES) -- $(JAVA_CPPFLAGS) -std=c11 -fno-caret-diagnostics

CLEANFILES += $(JAVA_NATIVE)
EXTRA_DIST += bindings/java/pom.xml bindings/java/spotbugs-exclude.xml bindings/java/src bindings/java/examples
EXTRA_DIST += bindings/java/maven.sh bindings/java/test.sh
TESTS += bindings/java/test.sh
