# Section 3 is made from the headers. Only the script knows the pages' names, so they are installed by these rules.
EXTRA_DIST += man/section3.awk
HEADER_PATHS = $(addprefix $(srcdir)/,$(pkginclude_HEADERS))

all-local: man/man3.stamp
man/man3.stamp: man/section3.awk $(pkginclude_HEADERS)
	$(AM_V_GEN)rm -rf man/man3 && $(MKDIR_P) man/man3 && \
		$(AWK) -v folder=man/man3 -f $(srcdir)/man/section3.awk $(HEADER_PATHS) && touch $@

install-data-local: man/man3.stamp
	$(MKDIR_P) "$(DESTDIR)$(mandir)/man3"
	$(INSTALL_DATA) man/man3/*.3 "$(DESTDIR)$(mandir)/man3"

uninstall-local: man/man3.stamp
	for page in man/man3/*.3; do rm -f "$(DESTDIR)$(mandir)/man3/$${page##*/}"; done

clean-local:
	rm -rf man/man3 man/man3.stamp test-logs
