/* The suite `peers`: other sandboxes, each running `true`. */
#include <errno.h>
#include <stdlib.h>

#include "cli/bench/suites/suites.h"
#include "common/base/clock.h"
#include "common/base/file.h"

/* Its argument is the path of `srt`, beside which the library lies. */
static const char library_driver[] =
    "import {execSync} from 'node:child_process';\n"
    "import {realpathSync} from 'node:fs';\n"
    "import {createInterface} from 'node:readline';\n"
    "const {SandboxManager} = await import(realpathSync(process.argv[1]) + '/../index.js');\n"
    "await SandboxManager.initialize({network: {allowedDomains: [], deniedDomains: []},\n"
    "    filesystem: {denyRead: [], allowWrite: [], denyWrite: []}});\n"
    "console.log('{}');\n"
    "for await (const line of createInterface({input: process.stdin})) {\n"
    "    const start = performance.now();\n"
    "    execSync(await SandboxManager.wrapWithSandbox('true'), {stdio: ['ignore', 2, 2]});\n"
    "    console.log(JSON.stringify({microseconds: Math.round((performance.now() - start) * "
    "1e3)}));\n"
    "    SandboxManager.cleanupAfterCommand();\n"
    "}\n"
    "await SandboxManager.reset();\n"
    "process.exit();\n";

typedef struct peers {
    /* Empty, since sandbox-runtime searches its working directory, and reads settings at home. */
    const char *folder;
    launch runsc, srt;
    partner library;
} peers;

static int sample_program(bench *b, const contender *self, pd_error *err)
{
    (void)b;
    int64_t start = pd_monotonic_us();
    int result = process_run(self->user, NULL, err);
    *next_sample(self->into) = pd_monotonic_us() - start;
    return result;
}

static int sample_library(bench *b, const contender *self, pd_error *err)
{
    (void)b;
    return partner_time(self->user, json_object(), next_sample(self->into), err);
}

/* Its `argv` is NULL if the program is missing. */
static launch launch_of(bench *b, const peers *all, const char *name, const char *const *arguments)
{
    pd_autofree char *found = find_program(name);
    const char *program[] = {found ? pd_arena_strdup(b->arena, found) : NULL, NULL};
    return (launch){found ? join_words(b->arena, program, arguments) : NULL,
                    .variable = pd_arena_format(b->arena, "HOME=%s", all->folder),
                    .directory = all->folder};
}

/* After one run that is not timed. */
static contender enter_program(bench *b, const char *name, launch *what, const char *source)
{
    contender made = {sample_program, report_series(&b->report, name, UNIT_MICROSECONDS), what,
                      true};
    pd_error cause;
    if (!what->argv)
        report_note(&b->report, "%s is missing: %s", name, source);
    else if (process_run(what, NULL, &cause) < 0)
        report_note(&b->report, "%s does not run here: %s", name, cause.message);
    else
        made.absent = false;
    return made;
}

static contender enter_library(bench *b, peers *all, bool program_runs)
{
    const char *name = "sandbox-runtime as a library";
    contender made = {sample_library, report_series(&b->report, name, UNIT_MICROSECONDS),
                      &all->library, true};
    if (!program_runs)
        return made;
    const char *arguments[] = {"--input-type=module", "--eval", library_driver, all->srt.argv[0],
                               NULL};
    launch node = launch_of(b, all, "node", arguments);
    pd_auto(json_t) json_t *greeting = NULL;
    pd_error cause = {.message = "node is missing"};
    made.absent = !node.argv ||
                  partner_start(&all->library, "node", &node, &greeting, &cause) < 0 ||
                  partner_time(&all->library, json_object(), &(int64_t){0}, &cause) < 0;
    if (made.absent)
        report_note(&b->report, "%s does not run here: %s", name, cause.message);
    return made;
}

static int compare(bench *b, peers *all, pd_error *err)
{
    enum { POOLED, RUNSC, SRT, LIBRARY, COUNT };
    contender sides[COUNT];
    Paddock__V1__CreateSandboxResponse *created = NULL;
    if (bench_first_command(b, (sandbox_spec){.skip_pool = true}, &(int64_t){0}, &created, err) <
            0 ||
        pooled_create(b, "pooled", &sides[POOLED], err) < 0)
        return -1;
    const char *root = pd_arena_format(b->arena, "--root=%s/runsc", all->folder);
    all->runsc =
        launch_of(b, all, "runsc", (const char *[]){root, "--network=none", "do", "true", NULL});
    all->srt = launch_of(b, all, "srt", (const char *[]){"true", NULL});
    sides[RUNSC] = enter_program(b, "runsc", &all->runsc, "it is Debian's package of that name");
    sides[SRT] = enter_program(b, "sandbox-runtime", &all->srt,
                               "its program srt comes with npm's @anthropic-ai/sandbox-runtime");
    sides[LIBRARY] = enter_library(b, all, !sides[SRT].absent);
    if (bench_take_turns(b, sides, COUNT, err) < 0)
        return -1;

    report *r = &b->report;
    const series *pooled = sides[POOLED].into;
    report_row(r, "Pooled, against runsc", RULE_RATIO, pooled, sides[RUNSC].into, 1);
    report_row(r, "Pooled, against sandbox-runtime", RULE_RATIO, pooled, sides[SRT].into, 1);
    report_row(r, "Pooled, beside sandbox-runtime as a library", RULE_NONE, pooled,
               sides[LIBRARY].into, 0);
    return 0;
}

int bench_peers(bench *b, pd_error *err)
{
    b->report.title = "From nothing to the exit of true, in a sandbox of each kind";
    peers all = {mkdtemp(pd_arena_strdup(b->arena, SCRATCH_PATTERN))};
    if (!all.folder)
        return pd_fail_errno(err, errno, "cannot make " SCRATCH_PATTERN);
    int result = compare(b, &all, err);
    partner_stop(&all.library);
    pd_tree_remove(AT_FDCWD, all.folder, NULL);
    return result;
}
