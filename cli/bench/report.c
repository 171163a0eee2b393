#include "cli/bench/report.h"

#include "cli/bench/statistics.h"
#include "cli/frame/output.h"

static const struct {
    const char *name;
    double target; /* the most that its p50 may be, as a multiple of the floor's; 0 for none */
} paths[PATH_COUNT] = {
    [PATH_FLOOR] = {"floor"},
    [PATH_POOLED] = {"pooled", 0.5},
    [PATH_UNPOOLED] = {"unpooled", 1.3},
};

static double milliseconds(const series *s, unsigned percent)
{
    return (double)percentile(s->microseconds, s->count, percent) / 1000;
}

static bool is_compared(const bench_results *results, bench_path path)
{
    return path != PATH_FLOOR && !results->paths[PATH_FLOOR].skipped;
}

static double ratio(const bench_results *results, bench_path path, unsigned percent)
{
    return milliseconds(&results->paths[path], percent) /
           milliseconds(&results->paths[PATH_FLOOR], percent);
}

static bool meets_target(const bench_results *results, bench_path path)
{
    return ratio(results, path, 50) <= paths[path].target;
}

static void add_row(cli_table *table, const bench_results *results, bench_path path)
{
    const series *s = &results->paths[path];
    cli_table_cell(table, "%s", paths[path].name);
    cli_table_cell(table, "%zu", s->count);
    cli_table_cell(table, "%.1f ms", milliseconds(s, 50));
    cli_table_cell(table, "%.1f ms", milliseconds(s, 99));
    if (is_compared(results, path)) {
        cli_table_cell(table, "%.2f", ratio(results, path, 50));
        cli_table_cell(table, "%.2f", ratio(results, path, 99));
        cli_table_cell(table, "p50 at most %.1f: %s", paths[path].target,
                       meets_target(results, path) ? "met" : "missed");
    }
    while (table->count % table->columns)
        cli_table_cell(table, "-");
}

void report_text(const bench_results *results)
{
    cli_line(stdout, "From create to the exit of '%s', on %s:", results->command, results->runtime);
    cli_autotable cli_table table = {.columns = 7};
    CLI_ROW(&table, "PATH", "SAMPLES", "P50", "P99", "P50/FLOOR", "P99/FLOOR", "TARGET");
    for (bench_path path = 0; path < PATH_COUNT; path++)
        if (!results->paths[path].skipped)
            add_row(&table, results, path);
    cli_table_print(&table, stdout);
    for (bench_path path = 0; path < PATH_COUNT; path++)
        if (results->paths[path].skipped)
            cli_line(stdout, "Not measured: %s, because %s.", paths[path].name,
                     results->paths[path].skipped);
    if (results->disturbed)
        printf("%zu samples began while this machine was busy with other work.\n",
               results->disturbed);
}

static json_t *path_json(const bench_results *results, bench_path path)
{
    const series *s = &results->paths[path];
    if (s->skipped)
        return json_pack("{s:o}", "skipped", cli_json_text(s->skipped));
    json_t *samples = json_array();
    for (size_t i = 0; i < s->count; i++)
        json_array_append_new(samples, json_real((double)s->microseconds[i] / 1000));
    json_t *object = json_pack("{s:f, s:f, s:o}", "p50Ms", milliseconds(s, 50), "p99Ms",
                               milliseconds(s, 99), "samplesMs", samples);
    if (is_compared(results, path))
        json_object_update_new(
            object, json_pack("{s:f, s:f, s:f, s:b}", "p50Ratio", ratio(results, path, 50),
                              "p99Ratio", ratio(results, path, 99), "target", paths[path].target,
                              "met", meets_target(results, path)));
    return object;
}

void report_json(const bench_results *results)
{
    json_t *report =
        json_pack("{s:o, s:s, s:i}", "runtime", cli_json_text(results->runtime), "command",
                  results->command, "disturbedSamples", (int)results->disturbed);
    for (bench_path path = 0; path < PATH_COUNT; path++)
        json_object_set_new(report, paths[path].name, path_json(results, path));
    cli_print_json(stdout, report);
}
