#!/bin/sh
# Usage: embed.sh FOLDER FILE...
# Writes the files, which are in the folder, as the C table PAGE_FILES.
set -eu

folder=$1
shift
number=0
table=
for file; do
    number=$((number + 1))
    echo "static const unsigned char file_${number}[] = {"
    od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
    echo '};'
    table="$table {\"${file#"$folder"/}\", file_$number, sizeof file_$number},"
done
echo "static const page_file_t PAGE_FILES[] = {$table};"
