#include "cli/frame/output.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/rpc/open_call.h"

#define ERASE_LINE "\r\033[K"

enum { COLUMN_GAP = 2, MAX_UTF8_LENGTH = 4, METER_INTERVAL_MS = 200 };

static bool progress_enabled;
static int64_t meter_shown_ms;

static bool is_control(uint32_t point)
{
    bool reorders = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    return point < 0x20 || (point >= 0x7f && point <= 0x9f) || reorders;
}

/* The length of the character at `text`, or 0 if it may not be printed. */
static size_t printable_length(const char *text)
{
    size_t length = 1;
    for (; !pd_utf8_valid(text, length); length++)
        if (length == MAX_UTF8_LENGTH || !text[length])
            return 0;
    uint32_t point = (uint8_t)text[0] & (length == 1 ? 0x7f : 0x7f >> length);
    for (size_t i = 1; i < length; i++)
        point = point << 6 | (text[i] & 0x3f);
    return is_control(point) ? 0 : length;
}

void cli_escape(pd_buffer *out, const char *text)
{
    while (*text) {
        size_t length = printable_length(text);
        if (length)
            pd_buffer_append(out, text, length);
        else
            pd_buffer_printf(out, "\\x%02x", (uint8_t)*text);
        text += PD_MAX(length, 1);
    }
}

void cli_shell_quote(pd_buffer *out, const char *text)
{
    pd_buffer_append_text(out, "'");
    for (; *text; text++) {
        if (*text == '\'')
            pd_buffer_append_text(out, "'\\''");
        else
            pd_buffer_append(out, text, 1);
    }
    pd_buffer_append_text(out, "'");
}

/* The caller frees it. */
static PD_PRINTF(1, 0) char *format_escaped(const char *format, va_list args)
{
    pd_autofree char *text = NULL;
    pd_assert(vasprintf(&text, format, args) >= 0);
    pd_autobuffer pd_buffer escaped = {0};
    cli_escape(&escaped, text);
    return pd_strdup(pd_buffer_text(&escaped));
}

void cli_line(FILE *out, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    pd_autofree char *line = format_escaped(format, args);
    va_end(args);
    fprintf(out, "%s\n", line);
}

void cli_progress(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    pd_autofree char *line = format_escaped(format, args);
    va_end(args);
    if (progress_enabled)
        fprintf(stderr, "%s\n", line);
}

void cli_meter(const char *format, ...)
{
    int64_t now = pd_monotonic_ms();
    if (!progress_enabled || now - meter_shown_ms < METER_INTERVAL_MS || !isatty(STDERR_FILENO))
        return;
    meter_shown_ms = now;
    va_list args;
    va_start(args, format);
    pd_autofree char *line = format_escaped(format, args);
    va_end(args);
    fprintf(stderr, ERASE_LINE "%s\r", line);
}

void cli_meter_clear(void)
{
    if (meter_shown_ms)
        fputs(ERASE_LINE, stderr);
    meter_shown_ms = 0;
}

void cli_progress_enable(bool enabled)
{
    progress_enabled = enabled;
}

void cli_print_json(FILE *out, json_t *value)
{
    pd_assert(value);
    pd_autofree char *text = json_dumps(value, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
    json_decref(value);
    fprintf(out, "%s\n", text);
}

json_t *cli_json_text(const char *text)
{
    return pd_json_text(text, strlen(text));
}

void cli_print_error(const pd_error *err, bool json)
{
    fflush(stdout);
    cli_meter_clear();
    const char *id = pd_request_id_current()->text;
    if (json)
        cli_print_json(
            stderr, json_pack("{s:{s:s, s:o, s:o, s:s*}}", "error", "code", pd_code_name(err->code),
                              "reason", cli_json_text(err->reason), "message",
                              cli_json_text(err->message), "requestId", *id ? id : NULL));
    else if (*id && pd_code_is_fault(err->code))
        cli_line(stderr, "paddock: %s (request %s)", err->message, id);
    else
        cli_line(stderr, "paddock: %s", err->message);
}

void cli_table_cell(cli_table *table, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *cell = format_escaped(format, args);
    va_end(args);
    if ((table->count & (table->count - 1)) == 0)
        table->cells = pd_resize(table->cells, PD_MAX(2 * table->count, 1), sizeof(char *));
    table->cells[table->count++] = cell;
}

void cli_table_row(cli_table *table, const char *const *cells)
{
    for (size_t i = 0; i < table->columns; i++)
        cli_table_cell(table, "%s", cells[i]);
}

static size_t character_count(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

void cli_table_print(const cli_table *table, FILE *out)
{
    pd_autofree size_t *widths = pd_alloc_array(table->columns, sizeof(size_t));
    for (size_t i = 0; i < table->count; i++) {
        size_t *width = &widths[i % table->columns];
        *width = PD_MAX(*width, character_count(table->cells[i]));
    }
    size_t padding = 0;
    for (size_t i = 0; i < table->count; i++) {
        const char *cell = table->cells[i];
        size_t column = i % table->columns;
        if (*cell) {
            fprintf(out, "%*s%s", (int)padding, "", cell);
            padding = 0;
        }
        padding += widths[column] - character_count(cell) + COLUMN_GAP;
        if (column == table->columns - 1) {
            fputc('\n', out);
            padding = 0;
        }
    }
}

void cli_table_done(cli_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        free(table->cells[i]);
    free(table->cells);
}
