#!/usr/bin/env python3
"""Print letters.inc, the table in identifier.c, from the Unicode categories that Java's identifiers are defined by."""

import sys
import textwrap
import unicodedata

OTHER, LETTER, DIGIT, MARK = range(4)


def class_of(code_point: int) -> int:
    category = unicodedata.category(chr(code_point))
    if category[0] == "L" or category in ("Nl", "Sc", "Pc"):
        return LETTER
    if category == "Nd":
        return DIGIT
    return MARK if category in ("Mn", "Mc", "Cf") else OTHER


def main() -> None:
    classes = [class_of(code_point) for code_point in range(sys.maxunicode + 1)]
    stretches = [f"{at << 2 | kind:#x}," for at, kind in enumerate(classes) if at == 0 or kind != classes[at - 1]]
    print(f"/* Made by letters.py from Unicode {unicodedata.unidata_version}. */")
    print(textwrap.fill(" ".join(stretches), 120))


if __name__ == "__main__":
    main()
