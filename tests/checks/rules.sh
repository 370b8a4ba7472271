#!/bin/bash
# Every rule of JMS has a test that carries its id in a comment.
# shellcheck source=tests/checks/common.sh
. "$(dirname "$0")/common.sh"

RULES=$SOURCES/tests/integration/rules/jms-rules.md
RULE_ID='[A-Z]+-[0-9]+'

listed_rules() {
    sed -nE "s/^- \*\*($RULE_ID)\*\*.*/\1/p" "$RULES" | sort -u
}

tested_rules() {
    grep -rhE --include='*_test.c' "^/\* $RULE_ID" "$SOURCES/tests" | grep -oE "$RULE_ID" | sort -u
}

every_rule_has_a_test() {
    [[ -n $(listed_rules) ]] || echo "$RULES lists no rules"
    comm -23 <(listed_rules) <(tested_rules)
}

check every_rule_has_a_test
finish
