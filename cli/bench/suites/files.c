/* The suite `file`. */
#include "cli/bench/suites/suites.h"
#include "cli/frame/interrupt.h"
#include "common/base/clock.h"
#include "common/bulk/bulk.h"
#include "paddock/v1/files.methods.h"

enum { FULL_MIB = 1024 };

#define FILE_PATH "/var/tmp/bench"

/* The guest's file system may take most of the time, and hide what the way there costs. So the same
 * bytes also go to and from devices. */
static const struct way {
    const char *name;
    bool inwards;
    const char *path;
} ways[] = {
    {"in", true, FILE_PATH},
    {"out", false, FILE_PATH},
    {"in, to /dev/null", true, "/dev/null"},
    {"out, from /dev/zero", false, "/dev/zero"},
};

typedef struct side {
    const char *sandbox_id; /* NULL for the floor */
    series *rates[PD_COUNT(ways)];
} side;

static int check_interrupt(void *user, pd_error *err)
{
    (void)user;
    return cli_check_interrupt(err);
}

static int transfer(bench *b, const side *s, const struct way *way, uint64_t bytes,
                    int64_t *microseconds, pd_error *err)
{
    if (!s->sandbox_id)
        return floor_transfer(&b->floor, way->inwards, way->path, bytes, microseconds, err);
    const pd_bulk job = {s->sandbox_id, way->path, bytes, check_interrupt};
    int64_t start = pd_monotonic_us();
    int result = way->inwards
                     ? pd_bulk_write(client_stream(b->api, &pd_method_write_file), &job, err)
                     : pd_bulk_read(client_stream(b->api, &pd_method_read_file), &job, err);
    *microseconds = pd_monotonic_us() - start;
    return result;
}

static int run(bench *b, const side *s, const char *script, pd_error *err)
{
    const char *argv[] = {"sh", "-c", script, NULL};
    return s->sandbox_id ? bench_run(b, s->sandbox_id, argv, err)
                         : floor_run(&b->floor, argv, &(int64_t){0}, NULL, err);
}

static int sample(bench *b, const contender *self, pd_error *err)
{
    const side *s = self->user;
    uint64_t bytes = bench_scaled(b, FULL_MIB) * PD_MIB;
    for (size_t i = 0; i < PD_COUNT(ways); i++) {
        int64_t microseconds;
        if (transfer(b, s, &ways[i], bytes, &microseconds, err) < 0 || run(b, s, "sync", err) < 0 ||
            bench_settle(b, err) < 0)
            return -1;
        add_rate(s->rates[i], (int64_t)bytes, microseconds);
    }
    return run(b, s, "rm " FILE_PATH " && sync", err);
}

int bench_files(bench *b, pd_error *err)
{
    report *r = &b->report;
    unsigned mib = bench_scaled(b, FULL_MIB);
    r->title = pd_arena_format(b->arena, "%u MiB, through the API and on the bare channel", mib);
    const Paddock__V1__Sandbox *sandbox = bench_begin(b, err);
    if (!sandbox || (bench_has_floor(b) && floor_start(&b->floor, &(floor_vms){1, 1}, err) < 0))
        return -1;
    side api = {sandbox->id}, channel = {NULL};
    for (size_t i = 0; i < PD_COUNT(ways); i++) {
        api.rates[i] = report_series(r, pd_arena_format(b->arena, "API, %s", ways[i].name),
                                     UNIT_BYTES_A_SECOND);
        channel.rates[i] = report_series(r, pd_arena_format(b->arena, "channel, %s", ways[i].name),
                                         UNIT_BYTES_A_SECOND);
    }
    const contender sides[] = {{sample, .user = &api},
                               {sample, .user = &channel, .absent = !bench_has_floor(b)}};
    if (bench_take_turns(b, sides, PD_COUNT(sides), err) < 0)
        return -1;
    for (size_t i = 0; i < PD_COUNT(ways); i++)
        report_row(r, pd_arena_format(b->arena, "%u MiB file, %s", mib, ways[i].name),
                   RULE_LEAST_RATIO, api.rates[i], channel.rates[i], 0.8);
    return 0;
}
