#!/bin/bash
# Usage, from a build directory: bindings/java/maven.sh ARGUMENT...
# Builds the JNI library there, and then runs Maven on the Java provider.
set -euo pipefail

make -s V=0 LIBTOOLFLAGS=--silent all java-native
# Maven's own work is too brief to repay the optimizing compiler.
export MAVEN_OPTS=${MAVEN_OPTS:--XX:TieredStopAtLevel=1 -XX:+UseSerialGC}
exec mvn -B -q -Dstyle.color=never -f "$(dirname "$(readlink -f "$0")")/pom.xml" -Dzjms.build="$PWD" "$@"
