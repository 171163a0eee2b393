#include "cli/policy/document.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/config/yaml_reader.h"
#include "common/policy/forms.h"

enum { MAX_DEPTH = 8 };

typedef struct reader {
    pd_yaml_reader *yaml;
    pd_arena *arena;
    size_t *line;
} reader;

static int advance(reader *r, pd_error *err)
{
    pd_error cause;
    int result = pd_yaml_advance(r->yaml, &cause);
    *r->line = r->yaml->line;
    return result < 0 ? pd_policy_invalid(err, "%s", cause.message) : 0;
}

static int read_scalar(reader *r, node *out, pd_error *err)
{
    /* Dropping the "!x" of "!x y" would turn what looks like a negation into its opposite. */
    if (r->yaml->event.data.scalar.tag)
        return pd_policy_invalid(err, "'!' negates nothing here; write a rule that denies");
    out->kind = pd_yaml_at_null(r->yaml) ? NODE_NOTHING : NODE_TEXT;
    out->text = pd_arena_strdup(r->arena, pd_yaml_scalar(r->yaml));
    return 0;
}

static int read_node(reader *r, int depth, node **out, pd_error *err);

static int read_children(reader *r, int depth, node *parent, pd_error *err)
{
    if (depth == MAX_DEPTH)
        return pd_policy_invalid(err, "lists and maps nest more than %d deep", MAX_DEPTH);
    for (node **link = &parent->first; advance(r, err) == 0; link = &(*link)->next) {
        if (r->yaml->event.type == YAML_MAPPING_END_EVENT ||
            r->yaml->event.type == YAML_SEQUENCE_END_EVENT)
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
    if (r->yaml->event.type == YAML_SCALAR_EVENT)
        return read_scalar(r, *out, err);
    if (r->yaml->event.type == YAML_ALIAS_EVENT)
        return pd_policy_invalid(
            err, "aliases are not expanded; write the value out, and " PD_YAML_QUOTE_WILDCARDS);
    (*out)->kind = r->yaml->event.type == YAML_MAPPING_START_EVENT ? NODE_MAP : NODE_LIST;
    return read_children(r, depth, *out, err);
}

static int read_stream(reader *r, node **root, pd_error *err)
{
    while (advance(r, err) == 0) {
        if (r->yaml->event.type == YAML_STREAM_END_EVENT)
            return 0;
        if (r->yaml->event.type != YAML_DOCUMENT_START_EVENT)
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
    if (strlen(copy) == length && copy[strspn(copy, PD_BYTE_ORDER_MARK " \t\r\n")] == '{')
        length = join_surrogates(copy);
    pd_cleanup(pd_yaml_reader_done) pd_yaml_reader yaml = {0};
    pd_yaml_reader_init(&yaml, copy, length);
    reader r = {&yaml, arena, line};
    node *root = pd_arena_new(arena, node);
    root->line = 1;
    return read_stream(&r, &root, err) < 0 ? NULL : root;
}
