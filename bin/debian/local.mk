EXTRA_DIST += bin/debian/build.sh bin/debian/clean bin/debian/control bin/debian/rules bin/debian/source/format
EXTRA_DIST += $(addprefix bin/debian/,$(addsuffix .install,libzjms1 libzjms-dev zjms-dispatcher zjms-doc zjms-tools))
EXTRA_DIST += bin/debian/zjms-dispatcher.prerm tests/checks/debian.sh
EXTRA_DIST += bin/debian/zjms-console.install
