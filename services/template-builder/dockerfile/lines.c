#include "services/template-builder/dockerfile/lines.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/base/buffer.h"
#include "common/base/text.h"
#include "common/base/user_text.h"

#define NAME_CHARACTERS PD_LETTERS_AND_DIGITS "_"

static char *take_line(struct lines *lines)
{
    if (!lines->rest || !*lines->rest)
        return NULL;
    lines->number++;
    char *line = strsep(&lines->rest, "\n");
    for (size_t length = strlen(line); length > 0 && line[length - 1] == '\r';)
        line[--length] = '\0';
    return line;
}

static size_t trimmed_length(const char *text, size_t length)
{
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    return length;
}

enum directive { DIRECTIVE_ESCAPE, DIRECTIVE_SYNTAX, DIRECTIVE_CHECK, DIRECTIVE_NONE };
static const char *const directive_names[] = {"escape", "syntax", "check"};

static enum directive peek_directive(const struct lines *lines, const char **value)
{
    if (!lines->rest)
        return DIRECTIVE_NONE;
    size_t length = trimmed_length(lines->rest, strcspn(lines->rest, "\n"));
    const char *line = skip_blanks(pd_arena_copy(lines->arena, lines->rest, length));
    if (*line != '#')
        return DIRECTIVE_NONE;
    const char *name = skip_blanks(line + 1);
    for (enum directive known = 0; known < DIRECTIVE_NONE; known++) {
        size_t name_length = strlen(directive_names[known]);
        if (strncasecmp(name, directive_names[known], name_length) != 0)
            continue;
        const char *sign = skip_blanks(name + name_length);
        if (*sign == '=' && *(*value = skip_blanks(sign + 1)))
            return known;
    }
    return DIRECTIVE_NONE;
}

static int apply_directive(struct lines *lines, enum directive which, const char *value,
                           pd_error *err)
{
    if (which == DIRECTIVE_SYNTAX && !strstr(value, "docker/dockerfile"))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the syntax '%.200s' is not supported, only that of docker/dockerfile",
                       value);
    if (which != DIRECTIVE_ESCAPE)
        return 0;
    if (strcmp(value, "\\") != 0 && strcmp(value, "`") != 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the escape character is \\ or `, not '%.20s'",
                       value);
    lines->escape = *value;
    return 0;
}

static int read_directives(struct lines *lines, pd_error *err)
{
    bool seen[DIRECTIVE_NONE] = {false};
    const char *value = "";
    for (enum directive which; (which = peek_directive(lines, &value)) != DIRECTIVE_NONE;) {
        take_line(lines);
        if (seen[which])
            return pd_fail(err, PD_INVALID_ARGUMENT, "line %u: the directive '%s' is given twice",
                           lines->number, directive_names[which]);
        seen[which] = true;
        if (apply_directive(lines, which, value, err) < 0)
            return pd_wrap(err, "line %u", lines->number);
    }
    return 0;
}

int lines_open(struct lines *lines, const void *data, size_t length, pd_arena *arena, pd_error *err)
{
    if (length > RECIPE_MAX_TEXT)
        return pd_fail(err, PD_INVALID_ARGUMENT, "it has %zu bytes, and the limit is %zu", length,
                       RECIPE_MAX_TEXT);
    char *text = pd_text_of_file(data, length, arena, err);
    if (!text)
        return -1;
    *lines = (struct lines){.rest = text, .escape = '\\', .arena = arena};
    return read_directives(lines, err);
}

/* Appends the line without the escape that continues it, and says whether it had one. */
static bool append_line(pd_buffer *out, const char *line, char escape)
{
    size_t length = trimmed_length(line, strlen(line));
    bool continues = line[length - 1] == escape && (length == 1 || line[length - 2] != escape);
    pd_buffer_append(out, line, continues ? length - 1 : length);
    return continues;
}

const char *lines_next(struct lines *lines, unsigned *number)
{
    pd_autobuffer pd_buffer joined = {0};
    for (const char *line; (line = take_line(lines));) {
        const char *first = skip_blanks(line);
        if (!*first || *first == '#')
            continue;
        if (joined.length == 0)
            *number = lines->number;
        if (!append_line(&joined, joined.length ? line : first, lines->escape))
            break;
    }
    size_t length = trimmed_length(pd_buffer_text(&joined), joined.length);
    return length ? pd_arena_copy(lines->arena, joined.data, length) : NULL;
}

bool heredoc_opens(const char *text, char escape, pd_arena *arena, struct heredoc *heredoc,
                   const char **end)
{
    text = pd_text_after(text + strspn(text, "0123456789"), "<<");
    if (!text)
        return false;
    bool strips_tabs = *text == '-';
    const char *word = skip_blanks(text + strips_tabs);
    size_t length = word_length(word, escape);
    char *name = pd_arena_alloc(arena, length + 1);
    size_t kept = 0;
    for (size_t i = 0; i < length; i++)
        if (!strchr("'\"\\", word[i]))
            name[kept++] = word[i];
    /* With a space before it, only a plain name counts, so that $((1 << 4)) stays a shift. */
    bool is_plain = !isdigit((unsigned char)*name) && strspn(name, NAME_CHARACTERS) == kept;
    if (kept == 0 || strchr(name, '<') || (word > text + strips_tabs && !is_plain))
        return false;
    *heredoc = (struct heredoc){name, "", .expands = kept == length, .strips_tabs = strips_tabs};
    *end = word + length;
    return true;
}

int lines_take_heredoc(struct lines *lines, struct heredoc *heredoc, pd_error *err)
{
    pd_autobuffer pd_buffer body = {0};
    for (const char *line; (line = take_line(lines));) {
        line += heredoc->strips_tabs ? strspn(line, "\t") : 0;
        size_t length = trimmed_length(line, strlen(line));
        if (length == strlen(heredoc->name) && memcmp(line, heredoc->name, length) == 0) {
            heredoc->body = pd_arena_strdup(lines->arena, pd_buffer_text(&body));
            return 0;
        }
        pd_buffer_printf(&body, "%s\n", line);
    }
    return pd_fail(err, PD_INVALID_ARGUMENT,
                   "the here-document is not ended by a line with only '%.100s'", heredoc->name);
}
