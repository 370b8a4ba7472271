/* Bash completion of the tools. */
#include "support/home.h"

#include <unistd.h>

static const char *completions_of(const char *line)
{
    return output_of("source %s; COMP_LINE=%s; COMP_POINT=${#COMP_LINE}; COMP_WORDBREAKS=' :';"
                     " _zjms \"${COMP_LINE%%%% *}\"; printf %%s \"${COMPREPLY[*]}\"",
                     quoted(test_source_path("bin/completion.bash")), quoted(line));
}

static const char *const cases[][2] = {
    {"zjms-send --pri", "--print-ids --priority"},
    {"zjms-recv topic:t --dr", "--drain"},
    {"zjms-recv --on-slow ", "block drop"},
    {"zjms-recv q", "queue:"},
    {"zjms-shell --v", "--version"},
    {"zjms-dispatcher --de", "--detach"},
    {"zjms-admin su", "subscription"},
    {"zjms-admin --json queue re", "requeue"},
};

TEST_EACH(options_and_commands_complete, COUNT_OF(cases))
{
    ck_assert_str_eq(completions_of(cases[_i][0]), cases[_i][1]);
}

TEST(queue_names_complete_and_stay_text)
{
    test_home_start(NULL);
    output_of("zjms-send queue:orders a; zjms-send 'queue:x$(touch made)' a");

    ck_assert_str_eq(completions_of("zjms-recv queue:or"), "orders");
    ck_assert_str_eq(completions_of("zjms-admin queue purge x"), "x\\$\\(touch\\ made\\)");
    ck_assert_int_ne(access("made", F_OK), 0);
}
