#include "cli/policy/document.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

#include "common/base/text.h"
#include "common/policy/forms.h"

#define QUOTE_WILDCARDS "put a wildcard in quotes, as in \"*.example.com\""

enum { MAX_DEPTH = 8 };

typedef struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *text;
    pd_arena *arena;
    size_t *line;
} reader;

static void reader_done(reader *r)
{
    yaml_event_delete(&r->event);
    yaml_parser_delete(&r->parser);
}

/* What editors and web pages bring in, and libyaml's own words would not name. */
static const char *stray_on_line(const char *text, size_t line)
{
    for (; line > 1 && strchr(text, '\n'); line--)
        text = strchr(text, '\n') + 1;
    const char *start = text + strspn(text, " \t");
    if (pd_text_after(start, "```"))
        return "remove the Markdown fence";
    if (pd_text_after(start, "//") || pd_text_after(start, "/*"))
        return "a comment starts with #";
    if (memmem(text, strcspn(text, "\n"), PD_NO_BREAK_SPACE, strlen(PD_NO_BREAK_SPACE)))
        return "this line has a no-break space; type a plain one";
    return NULL;
}

static int fail_syntax(reader *r, pd_error *err)
{
    const yaml_parser_t *p = &r->parser;
    if (p->error == YAML_READER_ERROR) {
        *r->line = 1;
        for (size_t i = 0; i < p->problem_offset; i++)
            *r->line += r->text[i] == '\n';
        return pd_policy_invalid(err, "this is not plain text (%s); save it as UTF-8", p->problem);
    }
    *r->line = p->problem_mark.line + 1;
    if (p->context && strstr(p->context, "alias"))
        return pd_policy_invalid(err, QUOTE_WILDCARDS);
    /* The parser often stumbles a line after the cause. */
    for (size_t line = PD_MAX(*r->line, 2) - 1; line <= *r->line; line++) {
        const char *stray = stray_on_line(r->text, line);
        if (stray) {
            *r->line = line;
            return pd_policy_invalid(err, "%s", stray);
        }
    }
    if (p->context && p->context_mark.line != p->problem_mark.line)
        return pd_policy_invalid(
            err, "this is not YAML or JSON (%s %s from line %zu); indent with spaces", p->problem,
            p->context, p->context_mark.line + 1);
    return pd_policy_invalid(err,
                             "this is not YAML or JSON (%s); indent with spaces, and put text "
                             "with brackets, braces or ': ' in quotes",
                             p->problem);
}

static int advance(reader *r, pd_error *err)
{
    yaml_event_delete(&r->event);
    if (!yaml_parser_parse(&r->parser, &r->event))
        return fail_syntax(r, err);
    *r->line = r->event.start_mark.line + 1;
    return 0;
}

static int read_scalar(reader *r, node *out, pd_error *err)
{
    const char *text = (const char *)r->event.data.scalar.value;
    if (!pd_utf8_valid(text, r->event.data.scalar.length))
        return pd_policy_invalid(err, "text may not hold a NUL");
    /* Dropping the "!x" of "!x y" would turn what looks like a negation into its opposite. */
    if (r->event.data.scalar.tag)
        return pd_policy_invalid(err, "'!' negates nothing here; write a rule that denies");
    bool nothing = r->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
                   (!*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0);
    out->kind = nothing ? NODE_NOTHING : NODE_TEXT;
    out->text = pd_arena_strdup(r->arena, text);
    return 0;
}

static int read_node(reader *r, int depth, node **out, pd_error *err);

static int read_children(reader *r, int depth, node *parent, pd_error *err)
{
    if (depth == MAX_DEPTH)
        return pd_policy_invalid(err, "lists and maps nest more than %d deep", MAX_DEPTH);
    for (node **link = &parent->first; advance(r, err) == 0; link = &(*link)->next) {
        if (r->event.type == YAML_MAPPING_END_EVENT || r->event.type == YAML_SEQUENCE_END_EVENT)
            return 0;
        node *key = NULL;
        if (parent->kind == NODE_MAP) {
            if (read_node(r, depth + 1, &key, err) < 0)
                return -1;
            if (key->kind != NODE_TEXT)
                return pd_policy_invalid(err, "a key must be a plain word");
            if (advance(r, err) < 0)
                return -1;
        }
        if (read_node(r, depth + 1, link, err) < 0)
            return -1;
        (*link)->key = key;
    }
    return -1;
}

/* The one that the present event begins. */
static int read_node(reader *r, int depth, node **out, pd_error *err)
{
    *out = pd_arena_new(r->arena, node);
    (*out)->line = *r->line;
    if (r->event.type == YAML_SCALAR_EVENT)
        return read_scalar(r, *out, err);
    if (r->event.type == YAML_ALIAS_EVENT)
        return pd_policy_invalid(
            err, "aliases are not expanded; write the value out, and " QUOTE_WILDCARDS);
    (*out)->kind = r->event.type == YAML_MAPPING_START_EVENT ? NODE_MAP : NODE_LIST;
    return read_children(r, depth, *out, err);
}

static int read_stream(reader *r, node **root, pd_error *err)
{
    while (advance(r, err) == 0) {
        if (r->event.type == YAML_STREAM_END_EVENT)
            return 0;
        if (r->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        node *document;
        if (advance(r, err) < 0 || read_node(r, 0, &document, err) < 0)
            return -1;
        if (document->kind == NODE_NOTHING)
            continue;
        *r->line = document->line;
        if ((*root)->kind != NODE_NOTHING)
            return pd_policy_invalid(err, "a second document begins here; join the two");
        *root = document;
    }
    return -1;
}

/* The UTF-16 unit of the "\uXXXX" at `text`, or 0. */
static unsigned escaped_unit(const char *text)
{
    char digits[5];
    const char *after = pd_text_after(text, "\\u");
    pd_text_copy(digits, sizeof digits, after ? after : "");
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? (unsigned)strtoul(digits, NULL, 16) : 0;
}

/* JSON escapes a character beyond U+FFFF as two halves, and YAML as one. Returns the new length. */
static size_t join_surrogates(char *text)
{
    enum { UNIT = sizeof "\\ud83d" - 1, JOINED = sizeof "\\U0001f600" - 1 };
    char *out = text;
    for (const char *at = text; *at;) {
        unsigned high = escaped_unit(at);
        unsigned low = high >> 10 == 0xd800 >> 10 ? escaped_unit(at + UNIT) : 0;
        if (low >> 10 == 0xdc00 >> 10) {
            pd_text_format(out, JOINED + 1, "\\U%08x",
                           0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff)));
            out += JOINED;
            at += 2 * UNIT;
            continue;
        }
        if (*at == '\\' && at[1])
            *out++ = *at++;
        *out++ = *at++;
    }
    *out = '\0';
    return (size_t)(out - text);
}

node *parse_document(const void *text, size_t length, pd_arena *arena, size_t *line, pd_error *err)
{
    char *copy = pd_arena_copy(arena, text, length);
    if (strlen(copy) == length && copy[strspn(copy, "\xef\xbb\xbf \t\r\n")] == '{')
        length = join_surrogates(copy);
    pd_cleanup(reader_done) reader r = {.text = copy, .arena = arena, .line = line};
    pd_assert(yaml_parser_initialize(&r.parser));
    yaml_parser_set_input_string(&r.parser, (const unsigned char *)copy, length);
    node *root = pd_arena_new(arena, node);
    root->line = 1;
    return read_stream(&r, &root, err) < 0 ? NULL : root;
}
