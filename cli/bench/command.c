/* The command `bench`. */
#include <unistd.h>

#include "cli/bench/machine.h"
#include "cli/bench/suites/suites.h"
#include "cli/client/hosts.h"
#include "cli/commands.h"
#include "cli/frame/interrupt.h"
#include "common/base/reason.h"
#include "common/base/text.h"

enum { MAX_SAMPLES = 10000, FULL_SCALE = 100, QUICK_SCALE = 2 };

enum trait {
    IN_TABLE = 1,
    SCALES = 2,       /* it has targets that depend on --scale */
    EPHEMERAL = 4,    /* a rolling snapshot would take a part of what it measures */
    STANDS_ALONE = 8, /* it needs no fleet */
};

typedef struct suite {
    const char *name;
    int (*run)(bench *b, pd_error *err);
    size_t rounds;
    unsigned traits;
} suite;

static const suite suites[] = {
    /* First, before the others have left the fleet anything to tidy up. */
    {"rest", bench_rest, 3, IN_TABLE | SCALES},
    {"create", bench_creates, 100, IN_TABLE},
    {"peers", bench_peers, 30, IN_TABLE},
    {"e2b", bench_e2b, 30, IN_TABLE},
    {"burst", bench_burst, 3, IN_TABLE | SCALES},
    {"resume", bench_resumes, 30, IN_TABLE | SCALES},
    {"fork", bench_forks, 3, IN_TABLE | SCALES},
    {"snapshot", bench_snapshots, 5, IN_TABLE | SCALES | EPHEMERAL},
    {"disk", bench_disk, 5, IN_TABLE | SCALES},
    {"command", bench_commands, 100, IN_TABLE},
    {"file", bench_files, 3, IN_TABLE | SCALES},
    {"idle", bench_idle, 3, IN_TABLE | SCALES},
    {"crowd", bench_crowd, 30, IN_TABLE | SCALES},
    {"filled-fork", bench_filled_forks, 3, SCALES | EPHEMERAL},
    {"cold", bench_cold_host, 3, SCALES | EPHEMERAL},
    {"egress", bench_egress, 3, SCALES | EPHEMERAL},
    {"volume", bench_volumes, 3, EPHEMERAL},
    {"scale", bench_scale, 5, SCALES | STANDS_ALONE},
};

typedef struct bench_settings {
    cli_number samples;
    cli_number scale;
    bool quick;
} bench_settings;

static const cli_option bench_options[] = {
    {"--samples", "N", CLI_NUMBER, offsetof(bench_settings, samples),
     "How many of each measurement (default: 3 to 100, by suite)", .min = 1, .max = MAX_SAMPLES},
    {"--scale", "PERCENT", CLI_NUMBER, offsetof(bench_settings, scale),
     "Shrink the sizes, counts and times (default: 100)", .min = 1, .max = FULL_SCALE},
    {"--quick", NULL, CLI_FLAG, offsetof(bench_settings, quick),
     "Only show that it works: as --samples 1 --scale 2"},
    {0},
};

/* What the suites have found so far. */
typedef struct findings {
    machine machine;
    const char *runtime, *vmm_version;
    report reports[PD_COUNT(suites)];
    size_t count;
    json_t *json;
} findings;

static int refuse_suite(cli_call *call, const char *name, pd_error *err)
{
    pd_autobuffer pd_buffer text = {0};
    pd_buffer_printf(&text, "there is no suite '%s'; they are", name);
    for (size_t i = 0; i < PD_COUNT(suites); i++)
        pd_buffer_printf(&text, "%s %s", i ? "," : "", suites[i].name);
    return cli_misuse(call, pd_buffer_text(&text), err);
}

static int choose_suites(cli_call *call, bool chosen[], pd_error *err)
{
    for (size_t i = 0; i < PD_COUNT(suites); i++)
        chosen[i] = call->operand_count == 0 && suites[i].traits & IN_TABLE;
    for (char **name = call->operands; *name; name++) {
        size_t i = 0;
        while (i < PD_COUNT(suites) && !pd_text_equal(suites[i].name, *name))
            i++;
        if (i == PD_COUNT(suites))
            return refuse_suite(call, *name, err);
        chosen[i] = true;
    }
    return 0;
}

static bool needs_fleet(const bool chosen[])
{
    for (size_t i = 0; i < PD_COUNT(suites); i++)
        if (chosen[i] && !(suites[i].traits & STANDS_ALONE))
            return true;
    return false;
}

static void add_caveats(bench *b, const suite *which)
{
    if (which->traits & SCALES && b->percent != FULL_SCALE)
        report_note(&b->report, "the targets are meant for --scale 100");
    if (b->disturbed)
        report_note(&b->report, "this machine was busy before %zu samples", b->disturbed);
}

static void apply_settings(bench *b, const bench_settings *settings, const suite *which)
{
    unsigned percent = settings->quick ? QUICK_SCALE : FULL_SCALE;
    size_t rounds = settings->quick ? 1 : which->rounds;
    b->percent = settings->scale.given ? (unsigned)settings->scale.value : percent;
    b->report = (report){b->arena, settings->samples.given ? settings->samples.value : rounds};
    b->ephemeral = which->traits & EPHEMERAL;
}

static int run_suite(const cli_call *call, bench b, const suite *which, findings *found,
                     pd_error *err)
{
    apply_settings(&b, call->settings, which);
    pd_random_id(b.mark);
    cli_progress("Running the suite '%s'", which->name);
    int result = which->run(&b, err);
    cli_meter_clear();
    if (!(which->traits & STANDS_ALONE))
        bench_done(&b);
    if (result < 0) {
        bool too_large =
            pd_error_is(err, PD_REASON_NO_CAPACITY) || pd_error_is(err, PD_REASON_SHAPE_TOO_LARGE);
        return pd_wrap(err, "the suite '%s' %s", which->name,
                       too_large ? "needs more memory or a lower --scale" : "failed");
    }
    add_caveats(&b, which);
    found->runtime = which->traits & STANDS_ALONE ? found->runtime : b.runtime;
    found->vmm_version = b.floor.vmm_version ? b.floor.vmm_version : found->vmm_version;
    found->reports[found->count++] = b.report;
    json_object_set_new(found->json, which->name, report_json(&b.report));
    if (!call->json) {
        cli_line(stdout, "[%s, on %s]", which->name, b.runtime);
        report_print(&b.report);
        fflush(stdout);
    }
    return 0;
}

static void print_summary(const findings *found, pd_arena *arena)
{
    cli_line(stdout, "%s", "");
    print_rows(found->reports, found->count);
    cli_line(stdout, "This machine: %s", machine_text(&found->machine, arena));
    if (found->runtime)
        cli_line(stdout, "Runtime: %s %s", found->runtime,
                 found->vmm_version ? found->vmm_version : "");
    if (pd_text_equal(found->runtime, "qemu-emulated"))
        cli_line(stdout,
                 "The guests were emulated, so these times say little about a host with KVM.");
}

static void print_json(findings *found)
{
    if (found->runtime)
        json_object_set_new(found->json, "runtime", cli_json_text(found->runtime));
    if (found->vmm_version)
        json_object_set_new(found->json, "vmmVersion", cli_json_text(found->vmm_version));
    json_object_set_new(found->json, "machine", machine_json(&found->machine));
    json_object_set_new(found->json, "table", rows_json(found->reports, found->count));
    cli_print_json(stdout, json_incref(found->json));
}

/* For the suites that make no sandbox of their own. */
static int find_runtime(bench *b, pd_error *err)
{
    host_list hosts;
    if (list_hosts(b->api, b->arena, &hosts, err) < 0)
        return -1;
    for (size_t i = 0; i < hosts.count && !b->runtime; i++)
        b->runtime = hosts.items[i]->ready ? hosts.items[i]->runtime : NULL;
    return b->runtime ? 0 : pd_fail(err, PD_UNAVAILABLE, "the fleet has no host that is ready");
}

static int run_bench(cli_call *call, pd_error *err)
{
    bool chosen[PD_COUNT(suites)];
    cli_autoclient client api = {0};
    bench common = {.api = &api, .arena = call->arena};
    if (choose_suites(call, chosen, err) < 0 ||
        (needs_fleet(chosen) &&
         (client_open(&api, call, err) < 0 || find_runtime(&common, err) < 0)))
        return -1;
    fleet f;
    bool is_ours = needs_fleet(chosen) && geteuid() == 0 && client_is_local(&api, call, &f);
    common.local = is_ours ? &f : NULL;
    cli_catch_interrupts();

    pd_auto(json_t) json_t *all = json_object();
    findings found = {this_machine(call->arena), common.runtime, .json = all};
    for (size_t i = 0; i < PD_COUNT(suites) && !cli_interrupt(); i++) {
        if (chosen[i] && run_suite(call, common, &suites[i], &found, err) < 0) {
            cli_print_error(err, call->json);
            call->exit_code = CLI_EXIT_FAILURE;
        }
    }
    if (call->json)
        print_json(&found);
    else
        print_summary(&found, call->arena);
    return 0;
}

const cli_command bench_command = {
    .name = "bench",
    .summary = "Measure the fleet against the bare VMM and other sandboxes",
    .details =
        "Without a suite it runs these, and ends with one table:\n"
        "  rest         The fleet's CPU without a sandbox\n"
        "  create       From create to the first command's exit, pooled and unpooled\n"
        "  peers        The same beside runsc and sandbox-runtime, where they are on PATH\n"
        "  e2b          The same through E2B's SDK, where python3 has it\n"
        "  burst        100 creates at once\n"
        "  resume       From resume to the first command's exit; ten at once\n"
        "  fork         100 forks of a running sandbox\n"
        "  snapshot     Stall and size with 512 MiB and 4 GiB filled\n"
        "  disk         The guest's disk, in sequence and at random\n"
        "  command      A command's round trip\n"
        "  file         1 GiB in and out\n"
        "  idle         The memory and CPU of an idle sandbox\n"
        "  crowd        Creates and commands beside 20 running and 480 paused sandboxes\n"
        "These run only when named:\n"
        "  filled-fork  Twenty forks with 512 MiB filled, beside twenty unpooled creates\n"
        "  cold         A 2 GiB snapshot on a host without a copy; clears the hosts' caches\n"
        "  egress       Inspected requests a second, beside mitmproxy; needs h2load\n"
        "  volume       A large file and small ones on a mount, beside the sandbox's disk\n"
        "  scale        A scheduler of its own with 1,000 simulated hosts, beside pgbench\n"
        "\n"
        "Use the operator's key and an otherwise idle fleet. The floors need root and the\n"
        "local fleet. A suite that this has too little room for starts a temporary one.",
    .operands = "[SUITE...]",
    .example = "sudo paddock bench create --samples 20",
    .max_operands = SIZE_MAX,
    .groups = {{bench_options}},
    .settings_size = sizeof(bench_settings),
    .run = run_bench,
};
