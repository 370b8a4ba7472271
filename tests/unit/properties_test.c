#include "base/config/properties.h"

#include "base/buffer.h"
#include "support/test.h"

static zjms_err_t write_down(void *seen, const properties_entry_t *entry)
{
    if (entry->mistake)
        return properties_check(entry);
    if (strcmp(entry->key, "refused") == 0)
        return error_set(ZJMS_ECONFIG, "no, thanks");
    buffer_printf(seen, "[%s|%s]", entry->key, entry->value);
    return ZJMS_OK;
}

/* The entries as [key|value]..., or the error. */
static const char *entries_of(slice_t bytes)
{
    buffer_t seen = {0};
    zjms_err_t err = properties_parse(bytes, "f", write_down, &seen);
    const char *result = test_format("%s", err == ZJMS_OK ? buffer_slice(&seen).data : zjms_error_detail());
    buffer_free(&seen);
    return result;
}

#define BYTES(literal) ((slice_t){literal, sizeof(literal) - 1})

TEST(every_form_of_the_java_syntax_is_read)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"a=1\nb:2\nc 3\nd\t4\ne\f5", "[a|1][b|2][c|3][d|4][e|5]"},
        {"  a  =  1  \n\tb\t:\t2\t\n", "[a|1][b|2]"},
        {"a=1\r\nb=2\rc=3\n\r\n", "[a|1][b|2][c|3]"},
        {"# one\n  ! two \\\na=1\n \t\n", "[a|1]"},
        {"a\nb=\nc :\n=d", "[a|][b|][c|][|d]"},
        {"a==1\nb = :2\nc d=e", "[a|=1][b|:2][c|d=e]"},
        {"a=x # y ! z", "[a|x # y ! z]"},
        {"a=1,\\\n    2,\\\r\n\t3\nb=4", "[a|1,2,3][b|4]"},
        {"lo\\\n  ng = \\\n  # kept", "[long|# kept]"},
        {"a=1\\\n\nb=2\\", "[a|1][b|2]"},
        {"a=1\\\\\nb=2\\\\\\\n3", "[a|1\\][b|2\\3]"},
        {"a\\ b\\=c\\:d = \\ x\\t\\n\\r\\f\\q\\ \nb=1", "[a b=c:d| x\t\n\r\fq ][b|1]"},
        {"\\#a=1", "[#a|1]"},
        {"\\u0041=\\u00e9\\u20AC\\ud83d\\ude00\\u0020", "[A|é€😀 ]"},
        {"a=\\u00\\\n  41", "[a|A]"},
        {"\xef\xbb\xbf# first\na=café", "[a|café]"},
        {"\u00a0a\u00a0=\u00a0x\u00a0y\u00a0\n\ufeffb=\u200b\\u00a0", "[a|x\u00a0y][b|\u00a0]"},
        {"a=caf\xe9", "[a|café]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ck_assert_str_eq(entries_of(slice_of(cases[i][0])), cases[i][1]);
}

TEST(utf16_is_known_by_its_byte_order_mark)
{
    ck_assert_str_eq(entries_of(BYTES("\xff\xfek\0=\0\xe9\0\r\0\n\0")), "[k|é]");
    ck_assert_str_eq(entries_of(BYTES("\xfe\xff\0k\0=\0\xe9")), "[k|é]");
    assert_contains(entries_of(BYTES("\xff\xfek\0=")), "f is not valid UTF-16");
    assert_contains(entries_of(BYTES("k\0=\0v\0")), "f, line 1: there is a NUL byte");
}

TEST(a_mistake_names_the_line_where_its_entry_starts)
{
    static const char *const cases[][2] = {
        {"a=1\r\n\r\nb=\\u12", "f, line 3: \\u needs four"},
        {"a=\\\n1\npath=C:\\users", "f, line 3: \\u needs four"},
        {"a=\\ud83d!", "f, line 1: \\uD83D is only half"},
        {"a=\\ude00", "f, line 1: \\uDE00 is only half"},
        {"a=\\u0000", "f, line 1: \\u0000 is not allowed"},
        {"#\na=1, \\ \n  2", "f, line 2: a space follows the last backslash"},
        {"#\r#\rrefused=\\\n1", "f, line 3: no, thanks"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(entries_of(slice_of(cases[i][0])), cases[i][1]);
}

TEST(only_an_optional_file_may_be_missing)
{
    assert_ok(properties_read("absent", true, write_down, NULL));
    assert_err(properties_read("absent", false, write_down, NULL), ZJMS_ECONFIG);
    assert_contains(zjms_error_detail(), "cannot read absent: No such file");
    assert_err(properties_read(".", true, write_down, NULL), ZJMS_ECONFIG);
    assert_contains(zjms_error_detail(), "Is a directory");
}

TEST(a_file_that_never_ends_is_refused)
{
    assert_err(properties_read("/dev/zero", false, write_down, NULL), ZJMS_ECONFIG);
    assert_contains(zjms_error_detail(), "too large");
}
