# venv.sh builds the package, and only on request, since it needs Python's headers.
python_c_files = $(wildcard $(srcdir)/bindings/python/native/*.c)
PYTHON_CPPFLAGS = -I$(top_srcdir)/include -isystem "$$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')"

.PHONY: python-tidy
python-tidy:
	@$(CC) $(PYTHON_CPPFLAGS) $(AM_CFLAGS) -fsyntax-only $(python_c_files)
	@clang-tidy --quiet $(python_c_files) -- $(PYTHON_CPPFLAGS) -std=c11 -fno-caret-diagnostics

EXTRA_DIST += ruff.toml $(addprefix bindings/python/,MANIFEST.in constraints.txt pyproject.toml setup.py native)
EXTRA_DIST += $(addprefix bindings/python/,add_licenses.py lint.sh test.sh venv.sh wheel.sh src/zjms tests)
TESTS += bindings/python/test.sh
