bin_PROGRAMS += bin/zjms-admin
bin_zjms_admin_LDADD = libadmin.la libtools.la libserver.la libcore.la $(JANSSON_LIBS)
bin_zjms_admin_SOURCES = bin/zjms-admin.c

# The console runs the same commands.
noinst_LTLIBRARIES += libadmin.la
libadmin_la_SOURCES = bin/admin/commands.h
libadmin_la_SOURCES += bin/admin/keygen.c bin/admin/metrics.c bin/admin/names.c bin/admin/requests.c
libadmin_la_SOURCES += bin/admin/store.c bin/admin/top.c bin/admin/why.c
libadmin_la_SOURCES += bin/admin/admin.c bin/admin/admin.h
libadmin_la_SOURCES += bin/admin/command_table.c bin/admin/command_table.h
libadmin_la_SOURCES += bin/admin/live.c bin/admin/live.h
libadmin_la_SOURCES += bin/admin/rows.c bin/admin/rows.h
libadmin_la_SOURCES += bin/admin/screen.c bin/admin/screen.h
libadmin_la_SOURCES += bin/admin/snapshot.c bin/admin/snapshot.h
libadmin_la_SOURCES += bin/admin/table.c bin/admin/table.h
libadmin_la_SOURCES += bin/admin/text.c bin/admin/text.h
libadmin_la_SOURCES += bin/admin/metrics.h
libadmin_la_SOURCES += bin/admin/console.c
libadmin_la_SOURCES += bin/admin/users.c bin/admin/user_file.c bin/admin/user_file.h
libadmin_la_SOURCES += bin/admin/config.c
