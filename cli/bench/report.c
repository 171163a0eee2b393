#include "cli/bench/report.h"

#include "cli/bench/statistics.h"
#include "cli/frame/output.h"

static const struct {
    const char *name;
    double samples; /* how many of a sample's units make one */
} shown_units[] = {
    [UNIT_MICROSECONDS] = {"ms", 1000},
    [UNIT_BYTES] = {"MiB", PD_MIB},
    [UNIT_RATE] = {"a second", 1},
};

series *report_series(report *r, const char *name, unit kind)
{
    pd_assert(r->series_count < MAX_SERIES);
    r->series[r->series_count] =
        (series){name, kind, pd_arena_array(r->arena, r->rounds, sizeof(int64_t))};
    return &r->series[r->series_count++];
}

int64_t *next_sample(series *s)
{
    return &s->samples[s->count++];
}

static double quantile(const series *s, unsigned percent)
{
    return (double)percentile(s->samples, s->count, percent);
}

static double shown(const series *s, double sample)
{
    return sample / shown_units[s->unit].samples;
}

static void add_target(report *r, target made)
{
    pd_assert(r->target_count < MAX_TARGETS);
    r->targets[r->target_count++] = made;
}

void report_ratio(report *r, const series *part, const series *whole, double limit)
{
    if (part->count && whole->count && quantile(whole, 50) > 0)
        add_target(r, (target){pd_arena_format(r->arena, "%s / %s", part->name, whole->name),
                               quantile(part, 50) / quantile(whole, 50), limit});
}

void report_ceiling(report *r, const char *name, const series *s, double scale, double limit)
{
    if (s->count)
        add_target(r, (target){name, quantile(s, 100) / scale, limit});
}

void report_note(report *r, const char *text)
{
    pd_assert(r->note_count < MAX_NOTES);
    r->notes[r->note_count++] = pd_arena_strdup(r->arena, text);
}

static bool is_met(const target *t)
{
    return t->value <= t->limit;
}

void report_print(const report *r)
{
    cli_line(stdout, "%s", r->title);
    cli_autotable cli_table table = {.columns = 4};
    CLI_ROW(&table, "  MEASURED", "SAMPLES", "P50", "P99");
    for (const series *s = r->series; s < r->series + r->series_count; s++) {
        if (!s->count)
            continue;
        cli_table_cell(&table, "  %s", s->name);
        cli_table_cell(&table, "%zu", s->count);
        cli_table_cell(&table, "%.1f %s", shown(s, quantile(s, 50)), shown_units[s->unit].name);
        cli_table_cell(&table, "%.1f %s", shown(s, quantile(s, 99)), shown_units[s->unit].name);
    }
    if (r->target_count)
        CLI_ROW(&table, "  TARGET", "VALUE", "AT MOST", "");
    for (const target *t = r->targets; t < r->targets + r->target_count; t++) {
        cli_table_cell(&table, "  %s", t->name);
        cli_table_cell(&table, "%.3g", t->value);
        cli_table_cell(&table, "%g", t->limit);
        cli_table_cell(&table, "%s", is_met(t) ? "met" : "missed");
    }
    cli_table_print(&table, stdout);
    for (size_t i = 0; i < r->note_count; i++)
        cli_line(stdout, "  Note: %s.", r->notes[i]);
}

static json_t *series_json(const series *s)
{
    json_t *samples = json_array();
    for (size_t i = 0; i < s->count; i++)
        json_array_append_new(samples, json_real(shown(s, (double)s->samples[i])));
    return json_pack("{s:s, s:f, s:f, s:o}", "unit", shown_units[s->unit].name, "p50",
                     shown(s, quantile(s, 50)), "p99", shown(s, quantile(s, 99)), "samples",
                     samples);
}

json_t *report_json(const report *r)
{
    json_t *measured = json_object();
    for (const series *s = r->series; s < r->series + r->series_count; s++)
        if (s->count)
            json_object_set_new(measured, s->name, series_json(s));
    json_t *targets = json_object();
    for (const target *t = r->targets; t < r->targets + r->target_count; t++)
        json_object_set_new(
            targets, t->name,
            json_pack("{s:f, s:f, s:b}", "value", t->value, "atMost", t->limit, "met", is_met(t)));
    json_t *notes = json_array();
    for (size_t i = 0; i < r->note_count; i++)
        json_array_append_new(notes, cli_json_text(r->notes[i]));
    return json_pack("{s:o, s:o, s:o}", "measured", measured, "targets", targets, "notes", notes);
}
