#include "cli/bench/report.h"

#include <stdarg.h>
#include <string.h>

#include "cli/bench/statistics.h"
#include "cli/frame/output.h"

enum { US_PER_SECOND = 1000000 };

static const struct {
    const char *name;
    double samples; /* how many of a sample's units make one */
    int decimals;
} shown_units[] = {
    [UNIT_MICROSECONDS] = {"ms", 1000, 1},
    [UNIT_BYTES] = {"MiB", PD_MIB, 1},
    [UNIT_RATE] = {"a second", 1, 0},
    [UNIT_BYTES_A_SECOND] = {"MiB/s", PD_MIB, 0},
    [UNIT_CPU] = {"% of a core", US_PER_SECOND / 100.0, 2},
    [UNIT_COUNT] = {"sandboxes", 1, 0},
};

series *report_series(report *r, const char *name, unit kind)
{
    pd_assert(r->series_count < MAX_SERIES);
    series *s = r->series[r->series_count++] = pd_arena_new(r->arena, series);
    *s = (series){name, kind, .arena = r->arena};
    return s;
}

int64_t *next_sample(series *s)
{
    if (s->count == s->capacity) {
        s->capacity = 2 * s->capacity + 1;
        int64_t *larger = pd_arena_array(s->arena, s->capacity, sizeof *larger);
        s->samples = s->count ? memcpy(larger, s->samples, s->count * sizeof *larger) : larger;
    }
    return &s->samples[s->count++];
}

void add_rate(series *s, int64_t amount, int64_t microseconds)
{
    *next_sample(s) = (int64_t)((double)amount * US_PER_SECOND / (double)PD_MAX(microseconds, 1));
}

static bool has_samples(const series *s)
{
    return s && s->count;
}

static double shown(const series *s, int64_t sample)
{
    return (double)sample / shown_units[s->unit].samples;
}

/* In the unit that is shown. */
static double quantile(const series *s, unsigned percent)
{
    return shown(s, percentile(s->samples, s->count, percent));
}

static const char *name_target(const target *t, pd_arena *arena)
{
    if (t->rule == RULE_RATIO || t->rule == RULE_LEAST_RATIO || t->rule == RULE_EXCESS)
        return pd_arena_format(arena, "%s %c %s", t->ours->name, t->rule == RULE_EXCESS ? '-' : '/',
                               t->floor->name);
    return t->rule == RULE_SPREAD ? pd_arena_format(arena, "%s, p99 / p50", t->ours->name)
                                  : t->ours->name;
}

/* Returns whether the samples allow it. */
static bool evaluate(target *t)
{
    if (!has_samples(t->ours))
        return false;
    double ours = quantile(t->ours, 50);
    double floor = has_samples(t->floor) ? quantile(t->floor, 50) : 0;
    switch (t->rule) {
    case RULE_RATIO:
    case RULE_LEAST_RATIO:
        t->value = floor > 0 ? ours / floor : 0;
        return floor > 0;
    case RULE_EXCESS:
        t->value = ours - floor;
        return has_samples(t->floor);
    case RULE_SPREAD:
        t->value = ours > 0 ? quantile(t->ours, 99) / ours : 0;
        return ours > 0;
    default:
        t->value = t->rule == RULE_WORST ? quantile(t->ours, 100) : ours;
        return true;
    }
}

static void add_target(report *r, target made)
{
    pd_assert(r->target_count < MAX_TARGETS);
    r->targets[r->target_count++] = made;
}

void report_row(report *r, const char *row, rule how, const series *ours, const series *floor,
                double limit)
{
    target made = {.row = row, .rule = how, .ours = ours, .floor = floor, .limit = limit};
    made.name = name_target(&made, r->arena);
    made.measured = evaluate(&made);
    add_target(r, made);
}

void report_ratio(report *r, const series *part, const series *whole, double limit)
{
    report_row(r, NULL, RULE_RATIO, part, whole, limit);
}

void report_ceiling(report *r, const char *name, const series *s, double scale, double limit)
{
    if (s->count)
        add_target(r, (target){name, .rule = RULE_WORST, .measured = true,
                               .value = (double)percentile(s->samples, s->count, 100) / scale,
                               .limit = limit});
}

void report_note(report *r, const char *format, ...)
{
    char text[2 * sizeof(pd_error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pd_assert(r->note_count < MAX_NOTES);
    r->notes[r->note_count++] = pd_arena_strdup(r->arena, text);
}

static bool is_judged(const target *t)
{
    return t->measured && t->rule != RULE_NONE;
}

static bool is_met(const target *t)
{
    return t->rule == RULE_LEAST_RATIO ? t->value >= t->limit : t->value <= t->limit;
}

static void add_figure(cli_table *table, const series *s, unsigned percent)
{
    if (has_samples(s))
        cli_table_cell(table, "%.*f %s", shown_units[s->unit].decimals, quantile(s, percent),
                       shown_units[s->unit].name);
    else
        cli_table_cell(table, "-");
}

/* Three cells: the value, the limit and the verdict. */
static void add_verdict(cli_table *table, const target *t)
{
    if (is_judged(t))
        cli_table_cell(table, "%.3g", t->value);
    else
        cli_table_cell(table, "-");
    if (t->rule == RULE_NONE)
        cli_table_cell(table, "none");
    else
        cli_table_cell(table, "at %s %g", t->rule == RULE_LEAST_RATIO ? "least" : "most", t->limit);
    const char *verdict = t->rule == RULE_NONE ? "" : is_met(t) ? "met" : "missed";
    cli_table_cell(table, "%s", t->measured ? verdict : "not measured");
}

static void add_targets(cli_table *table, const report *r)
{
    bool any = false;
    for (const target *t = r->targets; t < r->targets + r->target_count; t++) {
        if (!is_judged(t))
            continue;
        if (!any)
            CLI_ROW(table, "  TARGET", "VALUE", "LIMIT", "");
        any = true;
        cli_table_cell(table, "  %s", t->name);
        add_verdict(table, t);
    }
}

void report_print(const report *r)
{
    cli_line(stdout, "%s", r->title);
    cli_autotable cli_table table = {.columns = 4};
    CLI_ROW(&table, "  MEASURED", "SAMPLES", "P50", "P99");
    for (size_t i = 0; i < r->series_count; i++) {
        const series *s = r->series[i];
        if (!s->count)
            continue;
        cli_table_cell(&table, "  %s", s->name);
        cli_table_cell(&table, "%zu", s->count);
        add_figure(&table, s, 50);
        add_figure(&table, s, 99);
    }
    add_targets(&table, r);
    cli_table_print(&table, stdout);
    for (size_t i = 0; i < r->note_count; i++)
        cli_line(stdout, "  Note: %s.", r->notes[i]);
}

static json_t *series_json(const series *s)
{
    json_t *samples = json_array();
    for (size_t i = 0; i < s->count; i++)
        json_array_append_new(samples, json_real(shown(s, s->samples[i])));
    return json_pack("{s:s, s:f, s:f, s:o}", "unit", shown_units[s->unit].name, "p50",
                     quantile(s, 50), "p99", quantile(s, 99), "samples", samples);
}

static json_t *verdict_json(const target *t)
{
    json_t *verdict = json_object();
    if (is_judged(t))
        json_object_set_new(verdict, "value", json_real(t->value));
    if (t->rule != RULE_NONE)
        json_object_set_new(verdict, t->rule == RULE_LEAST_RATIO ? "atLeast" : "atMost",
                            json_real(t->limit));
    if (is_judged(t))
        json_object_set_new(verdict, "met", json_boolean(is_met(t)));
    return verdict;
}

json_t *report_json(const report *r)
{
    json_t *measured = json_object();
    for (size_t i = 0; i < r->series_count; i++)
        if (r->series[i]->count)
            json_object_set_new(measured, r->series[i]->name, series_json(r->series[i]));
    json_t *targets = json_object();
    for (const target *t = r->targets; t < r->targets + r->target_count; t++)
        if (is_judged(t))
            json_object_set_new(targets, t->name, verdict_json(t));
    json_t *notes = json_array();
    for (size_t i = 0; i < r->note_count; i++)
        json_array_append_new(notes, cli_json_text(r->notes[i]));
    return json_pack("{s:o, s:o, s:o}", "measured", measured, "targets", targets, "notes", notes);
}

/* Which of our samples a row shows. */
static unsigned percent_of(const target *t)
{
    return t->rule == RULE_SPREAD ? 99 : t->rule == RULE_WORST ? 100 : 50;
}

void print_rows(const report *reports, size_t count)
{
    cli_autotable cli_table table = {.columns = 6};
    CLI_ROW(&table, "MEASURE", "PADDOCK", "FLOOR OR PEER", "VALUE", "TARGET", "");
    for (const report *r = reports; r < reports + count; r++) {
        for (const target *t = r->targets; t < r->targets + r->target_count; t++) {
            if (!t->row)
                continue;
            cli_table_cell(&table, "%s", t->row);
            add_figure(&table, t->ours, percent_of(t));
            add_figure(&table, t->floor, 50);
            add_verdict(&table, t);
        }
    }
    if (table.count > table.columns)
        cli_table_print(&table, stdout);
}

static json_t *row_json(const target *t)
{
    json_t *row =
        json_pack("{s:s, s:s}", "measure", t->row, "unit", shown_units[t->ours->unit].name);
    if (has_samples(t->ours))
        json_object_set_new(row, "paddock", json_real(quantile(t->ours, percent_of(t))));
    if (has_samples(t->floor))
        json_object_set_new(row, "floor", json_real(quantile(t->floor, 50)));
    json_object_update_new(row, verdict_json(t));
    return row;
}

json_t *rows_json(const report *reports, size_t count)
{
    json_t *rows = json_array();
    for (const report *r = reports; r < reports + count; r++)
        for (const target *t = r->targets; t < r->targets + r->target_count; t++)
            if (t->row)
                json_array_append_new(rows, row_json(t));
    return rows;
}
