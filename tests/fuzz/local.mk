# Each NAME_fuzz.c here is a libFuzzer target, with an optional NAME.dict and seeds/NAME/. They link only with clang
# and -fsanitize=fuzzer-no-link in CFLAGS, as `./quickstart fuzz` arranges.
FUZZERS = $(patsubst $(srcdir)/%.c,%,$(wildcard $(srcdir)/tests/fuzz/*_fuzz.c))
EXTRA_DIST += $(wildcard $(addprefix $(srcdir)/tests/fuzz/,*.[ch] *.dict seeds))
CLEANFILES += $(FUZZERS)

tests/fuzz/%_fuzz: tests/fuzz/%_fuzz.c libserver.la libcore.la
	@$(MKDIR_P) $(@D)
	$(AM_V_CCLD)$(LIBTOOL) $(AM_V_lt) --tag=CC --mode=link $(COMPILE) -Wno-missing-prototypes -fsanitize=fuzzer \
		$(LDFLAGS) -o $@ $(filter %.c,$^) libserver.la libcore.la $(JANSSON_LIBS)

tests/fuzz/frames_fuzz: $(SIMULATED_WORLD)
tests/fuzz/stranger_fuzz tests/fuzz/user_fuzz: tests/fuzz/client_port.c

.PHONY: fuzzers
fuzzers: $(FUZZERS)
tests/fuzz/console_fuzz: $(addprefix bin/console/,address.c call.c listing.c origin.c) bin/admin/rows.c \
	$(addprefix bin/common/,base64.c json_value.c progress.c tool.c typed.c)
