#include "cli/secret/value.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/frame/input.h"
#include "common/base/text.h"
#include "common/base/user_text.h"
#include "common/json/json.h"
#include "common/message/message.h"

#define MAX_VALUE_FILE (64 * PD_KIB)

enum { AWS_FIELDS = 3 };
static const char *const aws_suffixes[AWS_FIELDS] = {"ACCESS_KEY_ID", "SECRET_ACCESS_KEY",
                                                     "SESSION_TOKEN"};

static Paddock__V1__SecretValue *aws_value(char *const fields[AWS_FIELDS], const char *prefix,
                                           pd_arena *arena, pd_error *err)
{
    if (pd_text_empty(fields[0]) || pd_text_empty(fields[1])) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "both %s_%s and %s_%s are needed", prefix,
                     aws_suffixes[0], prefix, aws_suffixes[1]);
        return NULL;
    }
    Paddock__V1__SecretValue *value = pd_message_new(arena, &paddock__v1__secret_value__descriptor);
    value->kind_case = PADDOCK__V1__SECRET_VALUE__KIND_AWS;
    value->aws = pd_message_new(arena, &paddock__v1__aws_credentials__descriptor);
    value->aws->access_key_id = fields[0];
    value->aws->secret_access_key = fields[1];
    value->aws->session_token = fields[2] ? fields[2] : "";
    return value;
}

/* "aws_access_key_id", "export AWS_ACCESS_KEY_ID" and "AccessKeyId" all end in the same letters. */
static bool names_field(const char *key, const char *suffix)
{
    const char *k = key + strlen(key);
    for (const char *s = suffix + strlen(suffix); s > suffix; s--) {
        while (k > key && !isalnum((unsigned char)k[-1]))
            k--;
        if (s[-1] != '_' && (k == key || toupper((unsigned char)*--k) != s[-1]))
            return false;
    }
    return true;
}

static int take_field(char *fields[AWS_FIELDS], const char *key, const char *text, pd_arena *arena,
                      pd_error *err)
{
    for (size_t i = 0; i < AWS_FIELDS; i++) {
        if (!names_field(key, aws_suffixes[i]))
            continue;
        if (fields[i])
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "AWS_%s is given twice; give one profile's credentials",
                           aws_suffixes[i]);
        char *value = pd_trimmed(text, arena);
        size_t length = strlen(value);
        bool quoted = length >= 2 && strchr("'\"", *value) && value[length - 1] == *value;
        fields[i] = quoted ? pd_arena_copy(arena, value + 1, length - 2) : value;
        if (strpbrk(fields[i], " \t;'\""))
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "AWS_%s must be one word; put nothing after it, not even a comment",
                           aws_suffixes[i]);
    }
    return 0;
}

static int read_aws_lines(char *text, char *fields[AWS_FIELDS], pd_arena *arena, pd_error *err)
{
    for (char *line; (line = strsep(&text, "\r\n"));) {
        line += strspn(line, " \t");
        char *key = strsep(&line, "=");
        if (line && *key != '#' && *key != ';' && take_field(fields, key, line, arena, err) < 0)
            return -1;
    }
    return 0;
}

static int read_aws_json(const char *text, char *fields[AWS_FIELDS], pd_arena *arena, pd_error *err)
{
    pd_auto(json_t) json_t *root = NULL;
    /* The parser's own message would quote the text. */
    if (pd_json_parse(text, strlen(text), &root, NULL) < 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the credentials are not valid JSON");
    json_t *object = json_object_get(root, "Credentials");
    object = object ? object : json_object_get(root, "AccessKey");
    object = object ? object : root;
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value)
        if (json_is_string(value) &&
            take_field(fields, key, json_string_value(value), arena, err) < 0)
            return -1;
    return 0;
}

static int check_token(const char *token, pd_error *err)
{
    if (!*token)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the value is empty; give it on stdin, or by --from-file or --from-env");
    if (strpbrk(token, "\r\n"))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the value has several lines, and a token has one; for AWS, give --aws");
    return 0;
}

Paddock__V1__SecretValue *parse_secret_value(const void *bytes, size_t length, bool aws,
                                             pd_arena *arena, pd_error *err)
{
    if (!pd_utf8_valid(bytes, length)) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "the value is not plain text; save it as UTF-8");
        return NULL;
    }
    const char *whole = pd_arena_copy(arena, bytes, length);
    char *text = pd_trimmed(pd_text_unmarked(whole), arena);
    if (aws) {
        char *fields[AWS_FIELDS] = {0};
        int result = *text == '{' ? read_aws_json(text, fields, arena, err)
                                  : read_aws_lines(text, fields, arena, err);
        return result < 0 ? NULL : aws_value(fields, "AWS", arena, err);
    }
    if (check_token(text, err) < 0)
        return NULL;
    Paddock__V1__SecretValue *value = pd_message_new(arena, &paddock__v1__secret_value__descriptor);
    value->kind_case = PADDOCK__V1__SECRET_VALUE__KIND_TOKEN;
    value->token = text;
    return value;
}

/* `--from-env "$TOKEN"` is an easy slip, so the name is not repeated. */
static Paddock__V1__SecretValue *read_variables(const char *name, bool aws, pd_arena *arena,
                                                pd_error *err)
{
    const char *text = getenv(name);
    if (!aws && !text) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "",
                     "--from-env: there is no such variable; give its name without '$', export it, "
                     "and mind that sudo drops variables");
        return NULL;
    }
    if (!aws)
        return parse_secret_value(text, strlen(text), false, arena, err);
    char *fields[AWS_FIELDS];
    for (size_t i = 0; i < AWS_FIELDS; i++) {
        text = getenv(pd_arena_format(arena, "%s_%s", name, aws_suffixes[i]));
        fields[i] = text ? pd_trimmed(text, arena) : NULL;
    }
    return aws_value(fields, "<prefix>", arena, err);
}

static char *ask(const char *what, pd_arena *arena)
{
    const char *typed = getpass(pd_arena_format(arena, "%s (not shown): ", what));
    return pd_trimmed(typed ? typed : "", arena);
}

static Paddock__V1__SecretValue *read_terminal(bool aws, pd_arena *arena, pd_error *err)
{
    if (!aws) {
        const char *text = ask("The secret's value", arena);
        return parse_secret_value(text, strlen(text), false, arena, err);
    }
    char *fields[AWS_FIELDS];
    for (size_t i = 0; i < AWS_FIELDS; i++)
        fields[i] = ask(pd_arena_format(arena, "AWS_%s", aws_suffixes[i]), arena);
    return aws_value(fields, "AWS", arena, err);
}

Paddock__V1__SecretValue *read_secret_value(const value_source *source, bool aws, pd_arena *arena,
                                            pd_error *err)
{
    if (source->variable)
        return read_variables(source->variable, aws, arena, err);
    const char *path = source->file ? source->file : "-";
    if (pd_text_equal(path, "-") && isatty(STDIN_FILENO))
        return read_terminal(aws, arena, err);
    pd_autobuffer pd_buffer text = {0};
    if (read_input(path, MAX_VALUE_FILE, &text, err) < 0)
        return NULL;
    return parse_secret_value(pd_buffer_text(&text), text.length, aws, arena, err);
}
