/* The commands for users and their rights. A password is never an operand, since other programs can read those. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "admin/commands.h"
#include "admin/text.h"
#include "admin/user_file.h"
#include "base/config/foreign.h"
#include "base/name.h"
#include "base/utf8.h"
#include "client/util/factory.h"
#include "common/tool.h"
#include "wire/login.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef struct {
    char text[LOGIN_PASSWORD_MOST + 8]; /* with room to see that one is too long */
} password_t;

static zjms_err_t check_printable(slice_t password)
{
    return utf8_is_printable(password)
               ? ZJMS_OK
               : error_set(ZJMS_EINVAL, "the password must be one line of UTF-8 with no control characters");
}

static zjms_err_t ask_at_terminal(password_t *password)
{
    const char *typed = getpass("Password: ");
    snprintf(password->text, sizeof password->text, "%s", typed ? typed : "");
    typed = getpass("The same again: ");
    if (!typed || strcmp(typed, password->text) != 0)
        return error_set(ZJMS_EINVAL, "the two passwords differ");
    return check_printable(slice_of(typed));
}

static zjms_err_t read_password(password_t *password)
{
    if (isatty(STDIN_FILENO))
        return ask_at_terminal(password);
    char *text = password->text;
    size_t size = fread(text, 1, sizeof password->text - 1, stdin);
    if (ferror(stdin))
        return error_from_errno(errno, "cannot read the password");
    while (size > 0 && slice_has_at((slice_t){text, size}, size - 1, "\r\n"))
        size--;
    text[size] = '\0';
    zjms_err_t err = check_printable((slice_t){text, size});
    if (err == ZJMS_OK && slice_starts_with(slice_of(text), BYTE_ORDER_MARK))
        memmove(text, text + strlen(BYTE_ORDER_MARK), size + 1 - strlen(BYTE_ORDER_MARK));
    return err;
}

static zjms_err_t choose_password(const admin_t *admin, password_t *password)
{
    uid128_t random;
    if (admin->reads_password)
        return read_password(password);
    zjms_err_t err = admin->password ? ZJMS_OK : uid_random(&random);
    if (err == ZJMS_OK)
        snprintf(password->text, sizeof password->text, "%s",
                 admin->password ? admin->password : uid_text(random).text);
    return err;
}

/* The settings go to a file, to the standard output, or to the caller as a row. */
static zjms_err_t hand_over(admin_t *admin, const credentials_t *credentials, buffer_t *text)
{
    if (admin->collected || admin->json) {
        bool is_shown = admin->collected || (admin->out && strcmp(admin->out, "-") == 0);
        return admin_print(admin,
                           json_pack("[{ss ss* ss* ss*}]", "name", credentials->user, "url", credentials->url,
                                     "server_key", credentials->server_key, "settings", is_shown ? text->data : NULL),
                           NULL);
    }
    if (admin->out && strcmp(admin->out, "-") == 0)
        return text_print(text);
    if (admin->out)
        tool_say("wrote %s; keep it private, and name it in ZJMS_CONFIG", admin->out);
    if (strcmp(admin->action, "user.add") == 0)
        tool_say("%s may do nothing until \"zjms-admin user grant\" gives it rights", credentials->user);
    return ZJMS_OK;
}

static zjms_err_t apply_password(admin_t *admin, const credentials_t *credentials)
{
    buffer_t text = {0};
    user_file_t file = {0};
    json_t *rows = NULL;
    bool writes_file = admin->out && !admin->collected && strcmp(admin->out, "-") != 0, may_be_in_force = false;
    credentials_print(credentials, &text);
    zjms_err_t err = text.failed ? error_no_memory() : ZJMS_OK;
    if (err == ZJMS_OK && writes_file)
        err = user_file_draft(&file, admin->out, admin->replace, buffer_slice(&text));
    if (err == ZJMS_OK) {
        err = admin_ask(admin, admin->action,
                        json_pack("{ss ss}", "name", credentials->user, "password", credentials->password), &rows);
        may_be_in_force = err == ZJMS_OK || err == ZJMS_EINDOUBT || err == ZJMS_ETIMEDOUT;
    }
    if (err == ZJMS_OK && writes_file)
        err = user_file_publish(&file);
    user_file_close(&file, err != ZJMS_OK && may_be_in_force);
    if (err == ZJMS_OK)
        err = hand_over(admin, credentials, &text);
    json_decref(rows);
    buffer_free(&text);
    return err;
}

/* A remote administrator's own url is known to work from outside, which the hosts' own addresses may not. */
static void print_own_url(const admin_t *admin, buffer_t *out)
{
    for (char *const *url = factory_settings(admin->factory)->url; *url && !admin->collected; url++)
        buffer_printf(out, "%s%s", out->size > 0 ? ", " : "", *url);
}

zjms_err_t set_user_password(admin_t *admin)
{
    if (!admin->out && !admin->reads_password && !admin->collected)
        return error_set(ZJMS_EINVAL, "give --out FILE for a settings file with a new password, or --password-stdin to "
                                      "choose one");
    json_t *rows;
    password_t password;
    buffer_t url = {0};
    zjms_err_t err = admin_ask(admin, "user.settings", NULL, &rows);
    const json_t *port = json_array_get(rows, 0);
    if (err == ZJMS_OK && !port && admin->out)
        err = error_set(ZJMS_ECONFIG, "no dispatcher listens for clients, so the file would have no url; set "
                                      "client_listen = tcp://ADDRESS:PORT and restart it");
    if (err == ZJMS_OK)
        err = choose_password(admin, &password);
    if (err == ZJMS_OK) {
        print_own_url(admin, &url);
        credentials_t credentials = {url.data ? url.data : json_string_value(json_object_get(port, "url")),
                                     json_string_value(json_object_get(port, "server_key")), admin->operands[0],
                                     password.text};
        err = apply_password(admin, &credentials);
    }
    explicit_bzero(&password, sizeof password);
    buffer_free(&url);
    json_decref(rows);
    return err;
}

zjms_err_t change_user(admin_t *admin)
{
    char *const *operands = admin->operands;
    const char *right = operands[1], *pattern = right ? operands[2] : NULL;
    json_t *rows;
    zjms_err_t err = admin_open_factory(admin);
    /* A grant in another broker's syntax would match nothing, in silence. */
    if (err == ZJMS_OK && strcmp(admin->action, "user.grant") == 0 && name_bare(slice_of(pattern)).data != pattern &&
        !settings_policy(factory_settings(admin->factory), slice_of(pattern)).literal_names)
        err = foreign_check(slice_of(pattern));
    if (err == ZJMS_OK)
        err = admin_ask(admin, admin->action,
                        json_pack("{ss ss* ss*}", "name", operands[0], "right", right, "destination", pattern), &rows);
    return err == ZJMS_OK ? admin_print(admin, rows, NULL) : err;
}

static void join_patterns(json_t *row, const char *right)
{
    buffer_t text = {0};
    const json_t *patterns = json_object_get(row, right);
    for (size_t i = 0; i < json_array_size(patterns); i++)
        buffer_printf(&text, "%s%s", i > 0 ? ", " : "", json_string_value(json_array_get(patterns, i)));
    json_object_set_new(row, right, json_string(text.data ? text.data : "-"));
    buffer_free(&text);
}

zjms_err_t list_users(admin_t *admin)
{
    json_t *rows;
    zjms_err_t err = admin_ask(admin, admin->action, NULL, &rows);
    if (err != ZJMS_OK)
        return err;
    rows_sort(rows, "name", false);
    for (size_t i = 0; i < json_array_size(rows) && !admin->json && !admin->collected; i++) {
        join_patterns(json_array_get(rows, i), "send");
        join_patterns(json_array_get(rows, i), "receive");
        join_patterns(json_array_get(rows, i), "manage");
    }
    admin->wide = true;
    return admin_print(admin, rows, "there are no users");
}
