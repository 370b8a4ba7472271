/* Bash completion of the tools. */
#include "support/home.h"

#include <string.h>
#include <unistd.h>

static const char *prelude = "";

static const char *completions_of(const char *line)
{
    return output_of("%s source %s; COMP_LINE=%s; COMP_POINT=${#COMP_LINE}; COMP_WORDBREAKS=' :';"
                     " _zjms \"${COMP_LINE%%%% *}\"; printf %%s \"${COMPREPLY[*]}\"",
                     prelude, quoted(test_source_path("bin/completion.bash")), quoted(line));
}

static const char *const cases[][2] = {
    {"zjms-send --pri", "--print-ids --priority"},
    {"zjms-recv topic:t --dr", "--drain"},
    {"zjms-recv --on-slow ", "block conflate drop"},
    {"zjms-recv q", "queue:"},
    {"zjms-shell --v", "--version"},
    {"zjms-dispatcher --de", "--detach"},
    {"zjms-send --ttl q", ""},
    {"zjms-send -H q", ""},
    {"zjms-send --json q", "queue:"},
    {"zjms-send --reply-to q", "queue:"},
    {"zjms-admin su", "subscription"},
    {"zjms-admin t", "top topic"},
    {"zjms-admin status ", ""},
    {"zjms-admin peer ", "list retire reidentify"},
    {"zjms-admin --count 3 to", "top topic"},
    {"zjms-admin queue create --owner ", ""},
    {"zjms-admin --json queue re", "requeue resume"},
};

TEST_EACH(options_and_commands_complete, COUNT_OF(cases))
{
    ck_assert_str_eq(completions_of(cases[_i][0]), cases[_i][1]);
}

TEST(every_command_of_the_admin_completes)
{
    const char *in_source = output_of("sed -nE 's/^    \\{\"([a-z.-]+)\", \".*/\\1/p' %s",
                                      quoted(test_source_path("bin/admin/command_table.c")));
    assert_contains(in_source, "queue.set-owner\n");

    for (const char *at = in_source; *at; at = strchr(at, '\n') + 1) {
        int first = (int)strcspn(at, ".\n");
        int size = (int)strcspn(at, "\n");
        const char *offered = completions_of(test_format("zjms-admin %.*s ", first < size ? first : 0, at));
        const char *last = first < size ? at + first + 1 : at;
        assert_contains(test_format(" %s ", offered), test_format(" %.*s ", (int)(at + size - last), last));
    }
}

TEST(queue_names_complete_and_stay_text)
{
    test_home_start(NULL);
    output_of("zjms-send queue:orders a; zjms-send 'queue:x$(touch made)' a");
    /* Completion soon gives up on a dispatcher, and a busy machine may need longer. */
    prelude = "zjms-admin() { ZJMS_CONNECT_TIMEOUT=forever command zjms-admin \"$@\"; };";

    ck_assert_str_eq(completions_of("zjms-recv queue:or"), "orders");
    ck_assert_str_eq(completions_of("zjms-admin queue purge x"), "x\\$\\(touch\\ made\\)");
    ck_assert_int_ne(access("made", F_OK), 0);
}
