# Makes section 3 of the manual from the public headers: a page for each header, and an alias for each function.
#
#   awk -v folder=OUT -f section3.awk include/zjms/*.h
#
# With no folder it writes nothing, prints the functions' names, and fails on a comment that is missing or wrong.

function complain(problem) {
    if (folder == "") {
        printf "%s:%d: %s\n", FILENAME, FNR, problem >"/dev/stderr"
        failed = 1
    }
}

function trim(text) {
    sub(/^[ \t]+/, "", text)
    sub(/[ \t]+$/, "", text)
    return text
}

function escape(text,    parts, count, i) {
    count = split(text, parts, "\\")
    text = parts[1]
    for (i = 2; i <= count; i++)
        text = text "\\e" parts[i]
    return (text ~ /^[.']/ ? "\\&" : "") text
}

# Names of the API are bold, and what the header quotes with backticks is italic.
function prose(text,    done, word) {
    text = escape(text)
    while (match(text, /`[^`]+`|(zjms|ZJMS)_[A-Za-z0-9_]+/)) {
        word = substr(text, RSTART, RLENGTH)
        done = done substr(text, 1, RSTART - 1)
        done = done (word ~ /^`/ ? "\\fI" substr(word, 2, length(word) - 2) : "\\fB" word) "\\fR"
        text = substr(text, RSTART + RLENGTH)
    }
    return done text
}

function item(tag, text) {
    return ".TP\n" tag "\n" (text == "" ? "\\&" : prose(text)) "\n"
}

# The comment is held as paragraphs, each with a tag such as "@param" or none.
function take_comment_line(line) {
    sub(/^ *\/\*\*/, "", line)
    sub(/\*\/ *$/, "", line)
    sub(/^ *\*/, "", line)
    line = trim(line)
    if (line == "") {
        is_paragraph_open = 0
    } else if (line ~ /^@/ || !is_paragraph_open) {
        tags[++paragraphs] = match(line, /^@[a-z]+/) ? substr(line, 1, RLENGTH) : ""
        texts[paragraphs] = trim(substr(line, length(tags[paragraphs]) + 1))
        is_paragraph_open = 1
    } else {
        texts[paragraphs] = texts[paragraphs] " " line
    }
}

function format_comment(    i, out, first, rest) {
    for (i = 1; i <= paragraphs; i++) {
        first = rest = texts[i]
        sub(/ .*/, "", first)
        sub(/^[^ ]+ */, "", rest)
        if (tags[i] == "")
            out = out (i > 1 ? ".PP\n" : "") prose(texts[i]) "\n"
        else if (tags[i] == "@param")
            out = out item("\\fI" first "\\fR", rest)
        else if (tags[i] == "@retval")
            out = out item("\\fB" first "\\fR", rest)
        else if (tags[i] in LABELS)
            out = out ".PP\n" LABELS[tags[i]] ": " prose(texts[i]) "\n"
        else
            complain("there is no tag " tags[i])
    }
    return out
}

function check_parameters(name, declaration,    list, count, i, declared, described, parameter) {
    sub(/\);$/, "", declaration)
    sub(/.*\(/, "", declaration)
    count = split(declaration == "void" ? "" : declaration, list, ",")
    for (i = 1; i <= count; i++) {
        sub(/\[.*/, "", list[i])
        sub(/.*[ *]/, "", list[i])
        declared[list[i]]
    }
    for (i = 1; i <= paragraphs; i++) {
        parameter = texts[i]
        sub(/ .*/, "", parameter)
        if (tags[i] == "@param" && !(parameter in declared))
            complain(name " has no parameter " parameter)
        if (tags[i] == "@param")
            described[parameter]
    }
    for (parameter in declared)
        if (!(parameter in described))
            complain(name " does not describe " parameter)
}

# Lines break only before a parameter.
function format_prototype(declaration) {
    gsub(/ /, "\\ ", declaration)
    gsub(/,\\ /, ", ", declaration)
    gsub(/\(/, "(\\:", declaration)
    return ".in +4n\n.ti -4n\n\\fB" declaration "\\fR\n.in\n"
}

function take_function(declaration,    name) {
    sub(/^ZJMS_API /, "", declaration)
    match(declaration, /zjms_[a-z0-9_]+\)?\(/)
    name = substr(declaration, RSTART, RLENGTH)
    sub(/\)?\($/, "", name)
    if (paragraphs == 0 || tags[1] != "")
        complain(name " has no description")
    if (declaration ~ /^typedef/) {
        types = types ".SS " name "\n" format_prototype(declaration) ".PP\n" format_comment()
        return
    }
    check_parameters(name, declaration)
    functions = functions ".SS " name "\n" format_prototype(declaration) ".PP\n" format_comment()
    names[++name_count] = name
}

function take_member(line,    meaning) {
    meaning = match(line, /\/\*\*<.*\*\//) ? trim(substr(line, RSTART + 4, RLENGTH - 6)) : ""
    sub(/[,;]? *(\/\*.*)?$/, "", line)
    gsub(/-/, "\\-", line)
    members = members item("\\fB" trim(line) "\\fR", meaning)
}

function take_compound_type(declaration,    name, inside, list, count, i) {
    name = inside = declaration
    sub(/.*\} */, "", name)
    sub(/;/, "", name)
    if (members == "") {
        sub(/.*\{/, "", inside)
        sub(/\}.*/, "", inside)
        count = split(inside, list, ",")
        for (i = 1; i <= count; i++)
            take_member(list[i])
    }
    if (paragraphs == 0)
        complain(name " has no description")
    types = types ".SS " name "\n" format_comment() members
}

function write_page(    page, path, i, alias) {
    page = "zjms_" class
    for (i = 1; i <= name_count && folder == ""; i++)
        print names[i]
    if (folder == "")
        return
    path = folder "/" page ".3"
    printf ".TH %s 3 \"\" \"zjms\" \"zjms manual\"\n.nh\n.ad l\n.SH NAME\n%s", toupper(page), page >path
    for (i = 1; i <= name_count; i++) {
        if (names[i] == page)
            continue
        printf ",\n%s", names[i] >path
        alias = folder "/" names[i] ".3"
        print ".so man3/" page ".3" >alias
        close(alias)
    }
    print " \\- " escape(summary) >path
    print ".SH SYNOPSIS\n.B #include <zjms.h>\n.PP\nCompile and link with" >path
    printf ".BR \"pkg\\-config \\-\\-cflags \\-\\-libs zjms\" .\n.SH DESCRIPTION\n%s", description >path
    if (types != "")
        printf ".SH TYPES AND CONSTANTS\n%s", types >path
    if (functions != "")
        printf ".SH FUNCTIONS\n%s", functions >path
    print ".SH SEE ALSO\n" (class == "error" ? "" : ".BR zjms_error (3),\n") ".BR zjms (7)" >path
    close(path)
}

BEGIN {
    LABELS["@return"] = "Returns"
    LABELS["@thread"] = "Threads"
    LABELS["@jms"] = "In JMS"
}

FNR == 1 {
    if (class != "")
        write_page()
    class = FILENAME
    gsub(/.*\/|\.h$/, "", class)
    description = types = functions = ""
    name_count = 0
    if ($0 !~ /^\/\*\*/)
        complain("the header has no description")
}

/^\/\*\*/ {
    is_in_comment = 1
    paragraphs = is_paragraph_open = 0
}

is_in_comment {
    take_comment_line($0)
    is_in_comment = $0 !~ /\*\//
    if (!is_in_comment && description == "") {
        description = format_comment()
        summary = texts[1]
        sub(/\.( .*)?$/, "", summary)
        paragraphs = 0
    }
    next
}

/^#define/ && paragraphs > 0 {
    value = $0
    sub(/^#define +[^ ]+ +/, "", value)
    gsub(/-/, "\\-", value)
    types = types ".SS " $2 "\n" format_comment() "Its value is " value ".\n"
    paragraphs = 0
}

/^(ZJMS_API|typedef) / || declaration != "" {
    if (declaration ~ /\{/ && $0 !~ /^\}/) {
        take_member($0)
        next
    }
    declaration = trim(declaration " " trim($0))
    if (declaration !~ /;$/)
        next
    if (declaration ~ /\{/)
        take_compound_type(declaration)
    else if (declaration ~ /\(/)
        take_function(declaration)
    declaration = members = ""
    paragraphs = 0
}

END {
    write_page()
    exit failed
}
