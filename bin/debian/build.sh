#!/bin/bash
# Usage, from a build directory: bin/debian/build.sh FOLDER
# Builds the Debian packages from the tarball of `make dist`, and leaves them in FOLDER with their source package.
set -euo pipefail

mkdir -p "$1"
OUTPUT=$(readlink -f "$1")
VERSION=$(sed -n 's/^Version: //p' zjms.pc)
WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT

make -s dist
cp "zjms-$VERSION.tar.gz" "$WORK/zjms_$VERSION.orig.tar.gz"
tar -C "$WORK" -xf "zjms-$VERSION.tar.gz"
cd "$WORK/zjms-$VERSION"
cp -r bin/debian debian
cat >debian/changelog <<END
zjms ($VERSION-1) unstable; urgency=medium

  * Package version $VERSION.

 -- $(sed -n 's/^Maintainer: //p' debian/control)  $(date -R -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}")
END
dpkg-buildpackage --no-sign
cp "$WORK"/*_* "$OUTPUT"
