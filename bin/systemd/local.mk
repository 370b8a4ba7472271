# systemd looks for users' units under share/ in /usr, /usr/local and ~/.local alike.
systemunitdir = $(prefix)/lib/systemd/system
userunitdir = $(datadir)/systemd/user
sysusersdir = $(prefix)/lib/sysusers.d

systemunit_DATA = bin/systemd/system/zjms-dispatcher.service
userunit_DATA = bin/systemd/user/zjms-dispatcher.service
dist_sysusers_DATA = bin/systemd/zjms.conf
EXTRA_DIST += bin/systemd/system.service.in bin/systemd/user.service.in
CLEANFILES += $(systemunit_DATA) $(userunit_DATA)

bin/systemd/%/zjms-dispatcher.service: bin/systemd/%.service.in config.status
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SED) 's|[@]bindir@|$(bindir)|' $< >$@
