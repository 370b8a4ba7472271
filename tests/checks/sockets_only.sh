#!/bin/bash
# The rules and the promises hold when ZeroMQ carries everything. ZJMS_SHARED_MEMORY=false runs any other test that way.
# shellcheck source=tests/checks/common.sh
. "$(dirname "$0")/common.sh"

without_shared_memory() { ZJMS_SHARED_MEMORY=false TEST_FILES=$1 quietly tests/integration/integration; }

check without_shared_memory '*/@(rules|promises)/*'
finish
