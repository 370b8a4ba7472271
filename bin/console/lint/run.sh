#!/bin/bash
# Usage, from a build directory: bin/console/lint/run.sh [--write]
# Checks the format, the lint and the types of the console's page. With --write, it formats the files first.
set -euo pipefail

HERE=$(dirname "$(readlink -f "$0")")
TOOLS=$PWD/console-lint

mkdir -p "$TOOLS"
if ! cmp -s "$HERE/package-lock.json" "$TOOLS/installed.json"; then
    cp "$HERE"/package{,-lock}.json "$TOOLS"
    (cd "$TOOLS" && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error && cp package-lock.json installed.json)
fi
# The configuration imports its plugins, so it must stand beside them.
cp "$HERE/eslint.config.js" "$TOOLS"
PATH=$TOOLS/node_modules/.bin:$PATH
cd "$HERE/.."
status=0
prettier --log-level=warn --print-width=120 "${1:---check}" page lint/{*.js,tsconfig.json} || status=1
eslint --config "$TOOLS/eslint.config.js" --max-warnings=0 page || status=1
tsc --project lint || status=1
exit "$status"
