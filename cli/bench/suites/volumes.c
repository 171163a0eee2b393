/* The suite `volume`. */
#include "cli/bench/suites/suites.h"
#include "common/base/clock.h"
#include "paddock/v1/volumes.methods.h"

enum { LARGE_MIB = 64, SMALL_FILES = 300 };

#define MOUNT_PATH "/mnt/volume"

static const struct place {
    const char *name;
    const char *path;
} places[] = {{"disk", "/var/tmp"}, {"volume", MOUNT_PATH}};

/* The data is new each time, since the store keeps equal pages once. */
#define RENEW "rm -rf bench && mkdir bench && head -c $2M /dev/urandom >/dev/shm/data && sync"
/* The programs are then read again, so that only the files are cold. */
#define FORGET "echo 3 | sudo tee /proc/sys/vm/drop_caches >/dev/null; sh -c 'cat; dd' </dev/null"

/* Scripts run in a place. $2 is the size of the large file in MiB, and $3 counts the small ones. */
static const struct task {
    bool is_large;
    const char *verb;
    const char *prepare; /* not timed */
    const char *script;
} tasks[] = {
    {true, "write", RENEW, "dd if=/dev/shm/data of=bench/large bs=1M conv=fsync"},
    {true, "read", FORGET, "dd if=bench/large of=/dev/null bs=1M"},
    {false, "make", "seq $3 >/dev/shm/names && sync",
     "while read n; do echo $n >bench/$n.txt; done </dev/shm/names && sync"},
    {false, "read", FORGET, "cat bench/*.txt >/dev/null"},
};

typedef struct run {
    bench *b;
    const char *sandbox_id;
    const char *large_mib;
    const char *small_files;
} run;

static int run_in(const run *r, const char *path, const char *script, pd_error *err)
{
    const char *whole = pd_arena_format(r->b->arena, "set -e; cd \"$1\"; %s", script);
    const char *argv[] = {"sh", "-c", whole, "bench", path, r->large_mib, r->small_files, NULL};
    return bench_run(r->b, r->sandbox_id, argv, err);
}

static int time_task(const run *r, const struct task *task, const char *path, series *times,
                     pd_error *err)
{
    if (run_in(r, path, task->prepare, err) < 0 || bench_settle(r->b, err) < 0)
        return -1;
    int64_t start = pd_monotonic_us();
    if (run_in(r, path, task->script, err) < 0)
        return -1;
    *next_sample(times) = pd_monotonic_us() - start;
    return 0;
}

static series *add_series(const run *r, const struct task *task, const struct place *place)
{
    const char *name = pd_arena_format(r->b->arena, "%s %s %s, %s", task->verb,
                                       task->is_large ? r->large_mib : r->small_files,
                                       task->is_large ? "MiB" : "files", place->name);
    return report_series(&r->b->report, name, UNIT_MICROSECONDS);
}

static int measure(const run *r, pd_error *err)
{
    static const struct task nothing = {.prepare = ":", .script = ":"};
    report *measured = &r->b->report;
    series *floor = report_series(measured, "an empty command", UNIT_MICROSECONDS);
    series *times[PD_COUNT(tasks)][PD_COUNT(places)];
    for (size_t task = 0; task < PD_COUNT(tasks); task++)
        for (size_t place = 0; place < PD_COUNT(places); place++)
            times[task][place] = add_series(r, &tasks[task], &places[place]);

    for (size_t round = 0; round < measured->rounds; round++) {
        cli_meter("Round %zu of %zu", round + 1, measured->rounds);
        for (size_t place = 0; place < PD_COUNT(places); place++)
            for (size_t task = 0; task < PD_COUNT(tasks); task++)
                if (time_task(r, &tasks[task], places[place].path, times[task][place], err) < 0)
                    return -1;
        if (time_task(r, &nothing, "/", floor, err) < 0)
            return -1;
    }
    return 0;
}

static int mount_and_measure(bench *b, const char *volume, pd_error *err)
{
    char *mount = pd_arena_format(b->arena, "%s:" MOUNT_PATH, volume);
    Paddock__V1__CreateSandboxResponse *created = NULL;
    if (bench_create(b, (sandbox_spec){.volumes = {1, &mount}, .skip_pool = true}, &created, err) <
        0)
        return -1;
    return measure(&(run){b, created->sandbox->id,
                          pd_arena_format(b->arena, "%u", bench_scaled(b, LARGE_MIB)),
                          pd_arena_format(b->arena, "%u", bench_scaled(b, SMALL_FILES))},
                   err);
}

int bench_volumes(bench *b, pd_error *err)
{
    b->report.title = "Commands on a mounted volume and on the sandbox's disk, from call to exit";
    Paddock__V1__CreateVolumeRequest create = PADDOCK__V1__CREATE_VOLUME_REQUEST__INIT;
    create.name = pd_arena_format(b->arena, "paddock-bench-%s", b->mark);
    if (client_call(b->api, &pd_method_create_volume, &create.base, b->arena, NULL, err) < 0)
        return -1;
    int result = mount_and_measure(b, create.name, err);

    Paddock__V1__DeleteVolumeRequest delete = PADDOCK__V1__DELETE_VOLUME_REQUEST__INIT;
    delete.volume = create.name;
    pd_error cause;
    if (client_call(b->api, &pd_method_delete_volume, &delete.base, b->arena, NULL, &cause) < 0)
        cli_line(stderr, "paddock: cannot delete the volume %s: %s", create.name, cause.message);
    return result;
}
