include_HEADERS = include/zjms.h
pkginclude_HEADERS =
pkginclude_HEADERS += include/zjms/error.h
pkginclude_HEADERS += include/zjms/types.h
pkginclude_HEADERS += include/zjms/directory.h
