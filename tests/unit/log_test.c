#include "base/log.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "support/test.h"

static const char *logged(const char *text)
{
    int saved = dup(STDERR_FILENO), fd = open("log", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    dup2(fd, STDERR_FILENO);
    log_warning("%s", text);
    dup2(saved, STDERR_FILENO);
    close(saved);
    close(fd);
    return test_read_file("log", NULL);
}

TEST(text_from_users_cannot_forge_a_line_or_drive_a_terminal)
{
    assert_contains(logged("é\nerror: x\r\033[2J\xff\xc2\x9b\xe2\x80\xa8"),
                    "Z warning: é\\x0aerror: x\\x0d\\x1b[2J\\xff\\xc2\\x9b\\xe2\\x80\\xa8\n");
}

TEST(a_long_text_is_cut_and_still_one_line)
{
    char text[10000] = "";
    memset(text, '\n', sizeof text - 1);
    const char *line = logged(text);
    ck_assert_uint_le(strlen(line), 4096);
    ck_assert_str_eq(strchr(line, '\n'), "\n");
}

TEST(lines_below_the_threshold_are_dropped)
{
    log_set_threshold(LOG_LEVEL_ERROR);
    ck_assert_str_eq(logged("quiet"), "");
}
