#include "cli/template/ignore.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/text.h"

#define ONE_CHARACTER "[^/\x80-\xbf][\x80-\xbf]*"

struct ignore_rule {
    struct ignore_rule *previous;
    regex_t expression;
    bool is_exception;
};

/* Without `.`, `..`, or a slash at either end. The caller frees it. */
static char *clean(const char *pattern)
{
    pd_autofree char *copy = pd_strdup(pattern);
    pd_autobuffer pd_buffer path = {0};
    char *rest = copy;
    for (const char *name; (name = strtok_r(rest, "/", &rest));) {
        const char *text = pd_buffer_text(&path);
        const char *last = strrchr(text, '/');
        if (strcmp(name, "..") == 0 && last && strcmp(last, "/..") != 0)
            pd_buffer_truncate(&path, (size_t)(last - text));
        else if (strcmp(name, ".") != 0)
            pd_buffer_printf(&path, "/%s", name);
    }
    return pd_strdup(pd_buffer_text(&path) + (path.length > 0));
}

/* Appends what the pattern's next part means, and returns what follows it. */
static const char *translate(const char *at, pd_buffer *out)
{
    static const char *const wildcards[][2] = {
        {"**/", "(.*/)?"}, {"**", ".*"}, {"*", "[^/]*"}, {"?", ONE_CHARACTER}};
    for (size_t i = 0; i < PD_COUNT(wildcards); i++) {
        if (strncmp(at, wildcards[i][0], strlen(wildcards[i][0])) == 0) {
            pd_buffer_append_text(out, wildcards[i][1]);
            return at + strlen(wildcards[i][0]);
        }
    }
    if (*at == '[') {
        size_t length = strcspn(at, "]");
        length += at[length] == ']';
        pd_buffer_append(out, at, length);
        return at + length;
    }
    at += *at == '\\' && at[1];
    pd_buffer_printf(out, "%s%c", strchr(".[\\()*+?{|^$", *at) ? "\\" : "", *at);
    return at + 1;
}

int ignore_add(ignore_rules *rules, const char *line, pd_error *err)
{
    bool is_exception = *line == '!';
    pd_autofree char *pattern = clean(is_exception ? line + 1 + strspn(line + 1, " \t") : line);
    if (!*pattern || *line == '#')
        return 0;
    /* It would match nothing, and so let into the context what it was meant to keep out. */
    if (!pd_utf8_valid(pattern, strlen(pattern)))
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%.200s' is not UTF-8; save the file as UTF-8",
                       line);
    pd_autobuffer pd_buffer expression = {0};
    pd_buffer_append_text(&expression, "^");
    for (const char *at = pattern; *at;)
        at = translate(at, &expression);
    pd_buffer_append_text(&expression, "(/|$)");
    pd_autofree struct ignore_rule *rule = pd_new(struct ignore_rule);
    if (regcomp(&rule->expression, pd_buffer_text(&expression), REG_EXTENDED | REG_NOSUB) != 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%.200s' is no pattern: check its brackets",
                       line);
    rule->previous = rules->last;
    rule->is_exception = is_exception;
    rules->has_exceptions |= is_exception;
    rules->last = pd_take(rule);
    return 0;
}

int ignore_read(ignore_rules *rules, const char *path, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    char **lines = pd_file_read_lines(path, PD_MIB, &arena, err);
    for (size_t i = 0; lines && lines[i]; i++)
        if (ignore_add(rules, lines[i], err) < 0)
            return pd_wrap(err, "%s", path);
    return lines ? 0 : -1;
}

void ignore_done(ignore_rules *rules)
{
    for (struct ignore_rule *rule; (rule = rules->last);) {
        rules->last = rule->previous;
        regfree(&rule->expression);
        free(rule);
    }
}

bool ignore_excludes(const ignore_rules *rules, const char *path)
{
    for (const struct ignore_rule *rule = rules->last; rule; rule = rule->previous)
        if (regexec(&rule->expression, path, 0, NULL, 0) == 0)
            return !rule->is_exception;
    return false;
}
