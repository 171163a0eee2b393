/* The command `bench`. */
#include <unistd.h>

#include "cli/bench/bench.h"
#include "cli/commands.h"
#include "cli/frame/interrupt.h"
#include "common/base/reason.h"
#include "common/base/text.h"

enum { MAX_SAMPLES = 10000, FULL_SCALE = 100 };

typedef struct suite {
    const char *name;
    size_t rounds;
    bool scales; /* it has targets that depend on --scale */
    int (*run)(bench *b, pd_error *err);
    bool stands_alone; /* it needs no fleet */
} suite;

static const suite suites[] = {
    {"create", 100, false, bench_creates}, {"snapshot", 5, true, bench_snapshots},
    {"fork", 3, true, bench_forks},        {"cold", 3, true, bench_cold_host},
    {"egress", 3, true, bench_egress},     {"volume", 3, false, bench_volumes},
    {"scale", 5, true, bench_scale, true},
};

typedef struct bench_settings {
    cli_number samples;
    cli_number scale;
} bench_settings;

static const cli_option bench_options[] = {
    {"--samples", "N", CLI_NUMBER, offsetof(bench_settings, samples),
     "How many of each measurement (default: 100 creates; 3 to 5 of the rest)", .min = 1,
     .max = MAX_SAMPLES},
    {"--scale", "PERCENT", CLI_NUMBER, offsetof(bench_settings, scale),
     "Shrink the filled memory, the changes, forks, traffic, files and hosts (default: 100)",
     .min = 1, .max = FULL_SCALE},
    {0},
};

static int choose_suites(cli_call *call, bool chosen[], pd_error *err)
{
    for (size_t i = 0; i < PD_COUNT(suites); i++)
        chosen[i] = call->operand_count == 0;
    for (char **name = call->operands; *name; name++) {
        size_t i = 0;
        while (i < PD_COUNT(suites) && !pd_text_equal(suites[i].name, *name))
            i++;
        if (i == PD_COUNT(suites))
            return cli_misuse(call,
                              pd_arena_format(call->arena,
                                              "there is no suite '%s'; they are create, snapshot, "
                                              "fork, cold, egress, volume and scale",
                                              *name),
                              err);
        chosen[i] = true;
    }
    return 0;
}

static bool needs_fleet(const bool chosen[])
{
    for (size_t i = 0; i < PD_COUNT(suites); i++)
        if (chosen[i] && !suites[i].stands_alone)
            return true;
    return false;
}

static void add_caveats(bench *b, const suite *which)
{
    if (which->scales && b->percent != FULL_SCALE)
        report_note(&b->report, "the targets are meant for --scale 100");
    if (b->disturbed)
        report_note(&b->report,
                    pd_arena_format(b->arena,
                                    "this machine was busy with other work before %zu samples",
                                    b->disturbed));
}

/* Prints the suite's report, or adds it to `all` for --json. */
static int run_suite(const cli_call *call, bench b, const suite *which, json_t *all, pd_error *err)
{
    const bench_settings *settings = call->settings;
    b.percent = settings->scale.given ? (unsigned)settings->scale.value : FULL_SCALE;
    b.report = (report){b.arena, settings->samples.given ? settings->samples.value : which->rounds};
    pd_random_id(b.mark);
    cli_progress("Running the suite '%s'", which->name);
    int result = which->run(&b, err);
    cli_meter_clear();
    if (!which->stands_alone)
        bench_done(&b);
    if (result < 0) {
        bool too_large =
            pd_error_is(err, PD_REASON_NO_CAPACITY) || pd_error_is(err, PD_REASON_SHAPE_TOO_LARGE);
        return pd_wrap(err, "the suite '%s' %s", which->name,
                       too_large ? "needs more memory or a lower --scale" : "failed");
    }
    add_caveats(&b, which);
    if (!which->stands_alone)
        json_object_set_new(all, "runtime", cli_json_text(b.runtime));
    json_object_set_new(all, which->name, report_json(&b.report));
    if (!call->json) {
        cli_line(stdout, "[%s, on %s]", which->name, b.runtime);
        report_print(&b.report);
        fflush(stdout);
    }
    return 0;
}

static int run_bench(cli_call *call, pd_error *err)
{
    bool chosen[PD_COUNT(suites)];
    cli_autoclient client api = {0};
    if (choose_suites(call, chosen, err) < 0 ||
        (needs_fleet(chosen) && client_open(&api, call, err) < 0))
        return -1;
    fleet f;
    bool is_ours = needs_fleet(chosen) && geteuid() == 0 && client_is_local(&api, call, &f);
    const bench common = {.api = &api, .arena = call->arena, .local = is_ours ? &f : NULL};
    cli_catch_interrupts();

    pd_auto(json_t) json_t *all = json_object();
    for (size_t i = 0; i < PD_COUNT(suites) && !cli_interrupt(); i++) {
        if (chosen[i] && run_suite(call, common, &suites[i], all, err) < 0) {
            cli_print_error(err, call->json);
            call->exit_code = CLI_EXIT_FAILURE;
        }
    }
    if (call->json)
        cli_print_json(stdout, pd_take(all));
    return 0;
}

const cli_command bench_command = {
    .name = "bench",
    .summary = "Measure creates, snapshots, forks, restores, egress, volumes and scale",
    .details =
        "Suites (default: all):\n"
        "  create    From create to the first command's exit, beside the bare VMM's restore\n"
        "  snapshot  Stall and size with 512 MiB and 4 GiB filled, beside its full save\n"
        "  fork      Twenty forks beside twenty unpooled creates; needs 17 GiB of capacity\n"
        "  cold      A 2 GiB snapshot on a host without a copy; it clears the hosts' caches\n"
        "  egress    Inspected requests a second, beside mitmproxy; memory for 2 GiB bodies\n"
        "  volume    A large file and small ones on a mount, beside the sandbox's own disk\n"
        "  scale     A scheduler of its own with 1,000 simulated hosts, beside pgbench; needs "
        "root\n"
        "\n"
        "The others need the operator's key and an otherwise idle fleet. The bare VMM, the "
        "delayed\n"
        "store and egress need root and the local fleet; egress needs h2load too.",
    .operands = "[SUITE...]",
    .example = "sudo paddock bench create --samples 20",
    .max_operands = SIZE_MAX,
    .groups = {{bench_options}},
    .settings_size = sizeof(bench_settings),
    .run = run_bench,
};
