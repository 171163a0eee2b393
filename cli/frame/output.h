/* All that the CLI prints itself. Text from a sandbox or another user passes through here, and so
 * cannot move the cursor, retitle the window or forge a line. */
#pragma once

#include <stdio.h>

#include "common/json/json.h"

/* Appends `text`, with control characters, direction overrides and malformed UTF-8 as \xNN. */
void cli_escape(pd_buffer *out, const char *text);

/* Appends `text` as one word of a POSIX shell. */
void cli_shell_quote(pd_buffer *out, const char *text);

/* One escaped line. */
void cli_line(FILE *out, const char *format, ...) PD_PRINTF(2, 3);

/* One line of ASCII. Takes `value`. */
void cli_print_json(FILE *out, json_t *value);
/* A JSON string of any text: bytes that are not UTF-8 become '?'. */
json_t *cli_json_text(const char *text);

void cli_print_error(const pd_error *err, bool json);

/* A line on stderr about work under way. --json turns these off. */
void cli_progress(const char *format, ...) PD_PRINTF(1, 2);
void cli_progress_enable(bool enabled);

/* The same on a terminal only, where each replaces the last. It shows five a second at most. */
void cli_meter(const char *format, ...) PD_PRINTF(1, 2);
void cli_meter_clear(void);

/* Aligned columns. Set `columns`, and add cells row by row. */
typedef struct cli_table {
    size_t columns;
    size_t count;
    char **cells;
} cli_table;

void cli_table_cell(cli_table *table, const char *format, ...) PD_PRINTF(2, 3);
/* One cell for each of the table's columns. */
void cli_table_row(cli_table *table, const char *const *cells);
#define CLI_ROW(table, ...) cli_table_row(table, (const char *const[]){__VA_ARGS__})

void cli_table_print(const cli_table *table, FILE *out);
void cli_table_done(cli_table *table);
#define cli_autotable pd_cleanup(cli_table_done)
