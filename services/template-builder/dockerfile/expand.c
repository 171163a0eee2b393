#include "services/template-builder/dockerfile/expand.h"

#include <ctype.h>
#include <string.h>

#include "services/template-builder/dockerfile/pattern.h"

enum { MAX_DEPTH = 32, LOOKUP_COST = 256 };

struct scanner {
    const char *at;
    char escape;
    bool quotes;
    unsigned depth;
    unsigned unused; /* inside a default that is not needed, where nothing may fail for its value */
    struct variables *variables;
};

static int scan_dollar(struct scanner *scanner, pd_buffer *out, pd_error *err);

static bool accept(struct scanner *scanner, char wanted)
{
    bool found = *scanner->at == wanted;
    scanner->at += found;
    return found;
}

static int check_budget(const struct scanner *scanner, pd_error *err)
{
    if (scanner->variables->budget >= 0)
        return 0;
    return pd_fail(err, PD_INVALID_ARGUMENT,
                   "its variables expand to too much: all stages share %jd MiB",
                   (intmax_t)EXPANSION_BUDGET >> 20);
}

static int scan_single_quoted(struct scanner *scanner, pd_buffer *out, pd_error *err)
{
    const char *end = strchr(scanner->at, '\'');
    if (!end)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a ' is not closed");
    pd_buffer_append(out, scanner->at, (size_t)(end - scanner->at));
    scanner->at = end + 1;
    return 0;
}

static int scan_double_quoted(struct scanner *scanner, pd_buffer *out, pd_error *err)
{
    while (!accept(scanner, '"')) {
        const char *at = scanner->at;
        if (!*at)
            return pd_fail(err, PD_INVALID_ARGUMENT, "a \" is not closed");
        if (accept(scanner, '$')) {
            if (scan_dollar(scanner, out, err) < 0)
                return -1;
            continue;
        }
        at += *at == scanner->escape && (at[1] == '"' || at[1] == '$' || at[1] == *at);
        pd_buffer_append(out, at, 1);
        scanner->at = at + 1;
    }
    return 0;
}

/* After the escape character. A pattern keeps its escapes, as backslashes. */
static void scan_escaped(struct scanner *scanner, bool is_pattern, pd_buffer *out)
{
    if (!scanner->quotes && accept(scanner, '\n'))
        return;
    bool is_literal = !scanner->quotes && *scanner->at != '$' && *scanner->at != '\\';
    if (is_pattern || is_literal)
        pd_buffer_append_text(out, "\\");
    if (*scanner->at)
        pd_buffer_append(out, scanner->at++, 1);
}

/* Up to one of `stops`, which it leaves, or to the end. */
static int scan(struct scanner *scanner, const char *stops, bool is_pattern, pd_buffer *out,
                pd_error *err)
{
    int result = 0;
    while (result == 0 && !strchr(stops, *scanner->at)) {
        if (accept(scanner, '$'))
            result = scan_dollar(scanner, out, err);
        else if (scanner->quotes && accept(scanner, '\''))
            result = scan_single_quoted(scanner, out, err);
        else if (scanner->quotes && accept(scanner, '"'))
            result = scan_double_quoted(scanner, out, err);
        else if (accept(scanner, scanner->escape))
            scan_escaped(scanner, is_pattern, out);
        else
            pd_buffer_append(out, scanner->at++, 1);
    }
    return result;
}

/* The caller frees the name, which may be empty. */
static char *scan_name(struct scanner *scanner)
{
    const char *start = scanner->at;
    if (isdigit((unsigned char)*start))
        scanner->at += strspn(start, "0123456789");
    else if (scanner->quotes && *start && strchr("@*#?-$!", *start))
        scanner->at++;
    else
        while (isalnum((unsigned char)*scanner->at) || *scanner->at == '_')
            scanner->at++;
    return pd_strndup(start, (size_t)(scanner->at - start));
}

static const char *look_up(struct scanner *scanner, const char *name)
{
    struct variables *variables = scanner->variables;
    const char *value = variables->get ? variables->get(variables->user, name) : NULL;
    variables->budget -= LOOKUP_COST + (value ? (int64_t)strlen(value) : 0);
    return value;
}

/* After ${NAME, at one of - + ? with or without a colon. */
static int scan_condition(struct scanner *scanner, const char *name, const char *value,
                          pd_buffer *out, pd_error *err)
{
    bool is_missing = (accept(scanner, ':') && value && !*value) || !value;
    char sign = *scanner->at;
    if (!sign || !strchr("-+?", sign))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "'${%.100s' must go on with } or one of :- :+ :? - + ? # %% /", name);
    scanner->at++;
    bool needs_word = is_missing == (sign != '+');
    pd_autobuffer pd_buffer word = {0};
    scanner->unused += !needs_word;
    if (scan(scanner, "}", false, &word, err) < 0)
        return -1;
    scanner->unused -= !needs_word;
    if (sign == '?' && is_missing && scanner->variables->get && !scanner->unused)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%.100s: %.500s", name,
                       word.length ? pd_buffer_text(&word) : "it must be set");
    pd_buffer_append_text(out, needs_word ? pd_buffer_text(&word) : is_missing ? "" : value);
    return 0;
}

/* After ${NAME, at one of # % / once or twice. */
static int scan_edit(struct scanner *scanner, const char *value, pd_buffer *out, pd_error *err)
{
    char sign = *scanner->at++;
    bool twice = accept(scanner, sign);
    pd_autobuffer pd_buffer pattern = {0};
    pd_autobuffer pd_buffer replacement = {0};
    if (scan(scanner, sign == '/' ? "/}" : "}", true, &pattern, err) < 0 ||
        (accept(scanner, '/') && scan(scanner, "}", false, &replacement, err) < 0))
        return -1;
    int64_t *budget = &scanner->variables->budget;
    if (sign == '#')
        pattern_trim_start(pd_buffer_text(&pattern), value, twice, out, budget);
    else if (sign == '%')
        pattern_trim_end(pd_buffer_text(&pattern), value, twice, out, budget);
    else
        pattern_replace(pd_buffer_text(&pattern), value, pd_buffer_text(&replacement), twice, out,
                        budget);
    return 0;
}

static int scan_braces(struct scanner *scanner, pd_buffer *out, pd_error *err)
{
    if (++scanner->depth > MAX_DEPTH)
        return pd_fail(err, PD_INVALID_ARGUMENT, "variables are nested more than %d deep",
                       MAX_DEPTH);
    pd_autofree char *name = scan_name(scanner);
    if (!*name)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a ${ is not followed by a name");
    const char *value = look_up(scanner, name);
    int result = 0;
    if (strchr("}", *scanner->at))
        pd_buffer_append_text(out, value ? value : "");
    else if (strchr("#%/", *scanner->at))
        result = scan_edit(scanner, value ? value : "", out, err);
    else
        result = scan_condition(scanner, name, value, out, err);
    scanner->depth--;
    if (result == 0 && !accept(scanner, '}'))
        return pd_fail(err, PD_INVALID_ARGUMENT, "'${%.100s' is not closed by }", name);
    return result;
}

static int scan_dollar(struct scanner *scanner, pd_buffer *out, pd_error *err)
{
    if (accept(scanner, '{'))
        return scan_braces(scanner, out, err) < 0 ? -1 : check_budget(scanner, err);
    pd_autofree char *name = scan_name(scanner);
    const char *value = *name ? look_up(scanner, name) : "$";
    pd_buffer_append_text(out, value ? value : "");
    return check_budget(scanner, err);
}

static const char *expand(struct scanner scanner, pd_arena *arena, pd_error *err)
{
    pd_autobuffer pd_buffer out = {0};
    if (scan(&scanner, "", false, &out, err) < 0)
        return NULL;
    return pd_arena_strdup(arena, pd_buffer_text(&out));
}

const char *expand_word(const char *word, char escape, struct variables *variables, pd_arena *arena,
                        pd_error *err)
{
    return expand((struct scanner){word, escape, true, .variables = variables}, arena, err);
}

const char *expand_text(const char *text, struct variables *variables, pd_arena *arena,
                        pd_error *err)
{
    return expand((struct scanner){text, '\\', false, .variables = variables}, arena, err);
}
