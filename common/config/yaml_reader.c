#include "common/config/yaml_reader.h"

#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/base/user_text.h"

#define NO_BREAK_SPACE "this line has a no-break space; type a plain one"

void pd_yaml_reader_init(pd_yaml_reader *reader, const char *text, size_t length)
{
    *reader = (pd_yaml_reader){.text = text};
    pd_assert(yaml_parser_initialize(&reader->parser));
    yaml_parser_set_input_string(&reader->parser, (const unsigned char *)text, length);
}

void pd_yaml_reader_done(pd_yaml_reader *reader)
{
    yaml_event_delete(&reader->event);
    yaml_parser_delete(&reader->parser);
}

/* Moves to the first line, up to the present one, that has what is no part of YAML, and says what.
 * The parser takes those for text, and stumbles only later. */
static const char *find_stray(pd_yaml_reader *reader)
{
    const char *text = pd_text_unmarked(reader->text);
    for (size_t line = 1; line <= reader->line; line++) {
        const char *start = text + strspn(text, " \t"), *stray = NULL;
        size_t length = strcspn(text, "\n");
        bool is_near = line + 1 >= reader->line;
        if (pd_text_after(start, "```"))
            stray = "remove the Markdown fence";
        else if (pd_text_after(start, "//") || pd_text_after(start, "/*"))
            stray = "a comment starts with #";
        else if (is_near && memmem(text, length, PD_NO_BREAK_SPACE, strlen(PD_NO_BREAK_SPACE)))
            stray = NO_BREAK_SPACE;
        if (stray) {
            reader->line = line;
            return stray;
        }
        text += length + (text[length] == '\n');
    }
    return NULL;
}

static int fail_encoding(pd_yaml_reader *reader, pd_error *err)
{
    reader->line = 1;
    for (size_t i = 0; i < reader->parser.problem_offset; i++)
        reader->line += reader->text[i] == '\n';
    return pd_fail(err, PD_INVALID_ARGUMENT, "this is not plain text (%s); save it as UTF-8",
                   reader->parser.problem);
}

static int fail_syntax(pd_yaml_reader *reader, pd_error *err)
{
    const yaml_parser_t *p = &reader->parser;
    reader->line = p->problem_mark.line + 1;
    if (p->context && strstr(p->context, "alias"))
        return pd_fail(err, PD_INVALID_ARGUMENT, PD_YAML_QUOTE_WILDCARDS);
    /* Tabs are fine in JSON and within a line, so only the one that stopped the scanner counts. */
    if (p->error == YAML_SCANNER_ERROR && *p->buffer.pointer == '\t')
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "this line has a tab where YAML takes only spaces");
    const char *stray = find_stray(reader);
    if (stray)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s", stray);
    if (p->context && p->context_mark.line != p->problem_mark.line)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "this is not YAML or JSON (%s %s from line %zu); check the indentation, "
                       "and that brackets and quotes are closed",
                       p->problem, p->context, p->context_mark.line + 1);
    return pd_fail(err, PD_INVALID_ARGUMENT,
                   "this is not YAML or JSON (%s); check the indentation, and put text with "
                   "brackets, braces or ': ' in quotes",
                   p->problem);
}

/* YAML takes these for letters, so the file would mean something else than it seems to. */
static const char *look_alike_in(const char *unquoted)
{
    if (pd_text_after(unquoted, "\u201c") || pd_text_after(unquoted, "\u2018") ||
        pd_text_after(unquoted, "\u201e"))
        return "this line has curly quotes; type straight ones";
    if (pd_text_after(unquoted, PD_NO_BREAK_SPACE) ||
        pd_text_after(unquoted, "-" PD_NO_BREAK_SPACE) || strstr(unquoted, ":" PD_NO_BREAK_SPACE) ||
        strstr(unquoted, PD_NO_BREAK_SPACE "#"))
        return NO_BREAK_SPACE;
    return NULL;
}

static bool at_unquoted(const pd_yaml_reader *reader)
{
    return reader->event.type == YAML_SCALAR_EVENT &&
           reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
}

int pd_yaml_advance(pd_yaml_reader *reader, pd_error *err)
{
    yaml_event_delete(&reader->event);
    if (!yaml_parser_parse(&reader->parser, &reader->event))
        return reader->parser.error == YAML_READER_ERROR ? fail_encoding(reader, err)
                                                         : fail_syntax(reader, err);
    reader->line = reader->event.start_mark.line + 1;
    if (reader->event.type == YAML_SCALAR_EVENT &&
        !pd_utf8_valid(pd_yaml_scalar(reader), reader->event.data.scalar.length))
        return pd_fail(err, PD_INVALID_ARGUMENT, "text may not hold a NUL");
    const char *problem = at_unquoted(reader) ? look_alike_in(pd_yaml_scalar(reader)) : NULL;
    return problem ? pd_fail(err, PD_INVALID_ARGUMENT, "%s", problem) : 0;
}

const char *pd_yaml_scalar(const pd_yaml_reader *reader)
{
    return (const char *)reader->event.data.scalar.value;
}

bool pd_yaml_at_null(const pd_yaml_reader *reader)
{
    const char *text = at_unquoted(reader) ? pd_yaml_scalar(reader) : NULL;
    return text && (!*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0);
}
