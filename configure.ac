AC_PREREQ([2.69])
AC_INIT([zjms], [1.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_SRCDIR([include/zjms.h])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
dnl Only the tests and the benchmark need C++, which they compile as they do C.
: "${CXXFLAGS=$CFLAGS}"
AC_PROG_CXX
AM_PROG_AR
: "${AR_FLAGS=cr}"
LT_INIT
AS_IF([test "$enable_shared" = no], [AC_MSG_ERROR([--disable-shared is not supported; both libraries are installed])])
AM_CONDITIONAL([STATIC_LIBRARY], [test "$enable_static" = yes])
AC_CHECK_TOOL([OBJCOPY], [objcopy])
dnl With link-time optimisation, gcc must be told to put real code in a partial link.
AS_CASE([" $CFLAGS"], [*" -flto"*], [$CC --version | grep -q clang || PARTIAL_LINK_FLAGS=-flinker-output=nolto-rel])
AC_SUBST([PARTIAL_LINK_FLAGS])
AC_PROG_AWK

dnl A 32-bit system needs these for files over 2 GiB and for dates after 2038. No public header has either type.
AC_CHECK_SIZEOF([long])
AS_IF([test "$ac_cv_sizeof_long" -lt 8], [CPPFLAGS="$CPPFLAGS -D_FILE_OFFSET_BITS=64 -D_TIME_BITS=64"])
dnl glibc had a library of its own for this before 2.34.
AC_SEARCH_LIBS([dlsym], [dl])
AC_CHECK_FUNCS([mallinfo2])

PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

dnl ZJMS_NEED(VARIABLE, pkg-config module, Debian package)
AC_DEFUN([ZJMS_NEED],
    [PKG_CHECK_MODULES([$1], [$2], [], [AC_MSG_ERROR([$2 is missing: on Debian or Ubuntu, install $3])])])

ZJMS_NEED([ZMQ], [libzmq >= 4.3], [libzmq3-dev])
ZJMS_NEED([CZMQ], [libczmq >= 4.2], [libczmq-dev])
ZJMS_NEED([SQLITE], [sqlite3 >= 3.31], [libsqlite3-dev])
ZJMS_NEED([JANSSON], [jansson], [libjansson-dev])
ZJMS_NEED([EDIT], [libedit], [libedit-dev])

dnl msgpack-c changed its pkg-config name in version 6.
PKG_CHECK_EXISTS([msgpack-c], [MSGPACK_MODULE=msgpack-c], [MSGPACK_MODULE=msgpack])
AC_SUBST([MSGPACK_MODULE])
ZJMS_NEED([MSGPACK], [$MSGPACK_MODULE], [libmsgpack-dev])

AC_ARG_WITH([sodium], [AS_HELP_STRING([--without-sodium], [leave out users and client_listen, which need libsodium])])
AS_IF([test "$with_sodium" != no],
    [PKG_CHECK_MODULES([SODIUM], [libsodium >= 1.0.15], [AC_DEFINE([HAVE_SODIUM], [1], [The dispatcher has libsodium.])],
        [AS_IF([test "$with_sodium" = yes], [AC_MSG_ERROR([libsodium is missing: install libsodium-dev])],
            [AC_MSG_WARN([libsodium is missing, so there are no users or network clients: install libsodium-dev])])])])

AC_ARG_WITH([console], [AS_HELP_STRING([--without-console], [do not build the console, which needs libmicrohttpd])])
have_microhttpd=no
AS_IF([test "$with_console" != no],
    [PKG_CHECK_MODULES([MICROHTTPD], [libmicrohttpd >= 0.9.71], [have_microhttpd=yes],
        [AS_IF([test "$with_console" = yes], [AC_MSG_ERROR([the console needs libmicrohttpd 0.9.71 or later])])
         AC_MSG_WARN([libmicrohttpd is missing, so there is no console: on Debian or Ubuntu, install libmicrohttpd-dev])])])
AM_CONDITIONAL([HAVE_MICROHTTPD], [test "$have_microhttpd" = yes])

dnl Only its header is needed here. The library is loaded at run time, and only for a store in PostgreSQL.
AC_ARG_WITH([postgresql], [AS_HELP_STRING([--without-postgresql], [leave out the PostgreSQL store])])
have_libpq=no
AS_IF([test "$with_postgresql" != no],
    [PKG_CHECK_MODULES([LIBPQ], [libpq >= 14], [have_libpq=yes; AC_DEFINE([HAVE_LIBPQ], [1], [libpq is there.])],
        [AS_IF([test "$with_postgresql" = yes], [AC_MSG_ERROR([libpq 14 or later is missing: on Debian or Ubuntu, install libpq-dev])])
         AC_MSG_WARN([libpq 14 or later is missing, so there is no PostgreSQL store: on Debian or Ubuntu, install libpq-dev])])])
AM_CONDITIONAL([HAVE_LIBPQ], [test "$have_libpq" = yes])

PKG_CHECK_MODULES([CHECK], [check], [have_check=yes],
    [have_check=no; AC_MSG_WARN([Check is missing, so there are no tests: on Debian or Ubuntu, install check])])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

dnl ZJMS_PEER(VARIABLE, pkg-config module): a client library that only the benchmark uses.
AC_DEFUN([ZJMS_PEER],
    [PKG_CHECK_MODULES([$1], [$2], [have_$1=yes; AC_DEFINE([HAVE_$1], [1], [The benchmark has $2.])], [have_$1=no])
     AM_CONDITIONAL([HAVE_$1], [test "$have_$1" = yes])])

ZJMS_PEER([HIREDIS], [hiredis])
ZJMS_PEER([NATS], [libnats])
ZJMS_PEER([RABBITMQ], [librabbitmq])

dnl iceoryx has no pkg-config module, and keeps its headers in a folder that is named for its version.
for folder in /usr/include/iceoryx/v2.* /usr/local/include/iceoryx/v2.*; do
    AS_IF([test -d "$folder/iceoryx_binding_c"],
        [AC_CHECK_LIB([iceoryx_binding_c], [iox_runtime_init], [ICEORYX_CFLAGS="-isystem $folder"])])
done
AS_IF([test -n "$ICEORYX_CFLAGS"], [AC_DEFINE([HAVE_ICEORYX], [1], [The benchmark has iceoryx.])])
AC_SUBST([ICEORYX_CFLAGS])
AM_CONDITIONAL([HAVE_ICEORYX], [test -n "$ICEORYX_CFLAGS"])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

AC_CONFIG_FILES([Makefile zjms.pc:src/zjms.pc.in])
AC_OUTPUT
