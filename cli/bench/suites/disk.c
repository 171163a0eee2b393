/* The suite `disk`. */
#include <stdlib.h>

#include "cli/bench/suites/suites.h"

enum { FULL_MIB = 512, FULL_OPERATIONS = 5000 };

/* It is compiled in the guest, and passes by the guest's cache. Its arguments are the file's MiB
 * and the number of random operations. On stderr it says how many microseconds each task took. */
static const char program[] =
    "#define _GNU_SOURCE\n"
    "#include <fcntl.h>\n"
    "#include <stdio.h>\n"
    "#include <stdlib.h>\n"
    "#include <sys/random.h>\n"
    "#include <time.h>\n"
    "#include <unistd.h>\n"
    "enum { MIB = 1 << 20, BLOCK = 4096 };\n"
    "static long now(void) {\n"
    "    struct timespec t;\n"
    "    clock_gettime(CLOCK_MONOTONIC, &t);\n"
    "    return t.tv_sec * 1000000 + t.tv_nsec / 1000;\n"
    "}\n"
    "int main(int argc, char **argv) {\n"
    "    long mib = atol(argv[1]);\n"
    "    char *data = aligned_alloc(BLOCK, MIB);\n"
    "    int fd = open(\"/var/tmp/bench\", O_RDWR | O_CREAT | O_EXCL | O_DIRECT, 0600);\n"
    "    if (fd < 0 || getrandom(data, MIB, 0) != MIB) return perror(\"start\"), 1;\n"
    "    for (int task = 0; task < 4; task++) {\n"
    "        int scatters = task >= 2, writes = task % 2 == 0;\n"
    "        long size = scatters ? BLOCK : MIB, count = scatters ? atol(argv[2]) : mib;\n"
    "        long start = now();\n"
    "        for (long i = 0; i < count; i++) {\n"
    "            long at = (scatters ? random() % (mib * MIB / BLOCK) : i) * size;\n"
    "            if ((writes ? pwrite(fd, data, size, at) : pread(fd, data, size, at)) != size)\n"
    "                return perror(\"transfer\"), 1;\n"
    "        }\n"
    "        if (writes && fdatasync(fd) < 0) return perror(\"sync\"), 1;\n"
    "        fprintf(stderr, \"%ld \", now() - start);\n"
    "    }\n"
    "    return 0;\n"
    "}\n";

/* In the program's order. */
static const struct task {
    const char *name;
    bool scatters;
} tasks[] = {{"sequential write"},
             {"sequential read"},
             {"4 KiB random write", true},
             {"4 KiB random read", true}};

typedef struct side {
    const char *sandbox_id; /* NULL for the floor */
    series *rates[PD_COUNT(tasks)];
} side;

static int run(bench *b, const side *s, const char *script, const char **said, pd_error *err)
{
    const char *mib = pd_arena_format(b->arena, "%u", bench_scaled(b, FULL_MIB));
    const char *operations = pd_arena_format(b->arena, "%u", bench_scaled(b, FULL_OPERATIONS));
    const char *argv[] = {"sh", "-c", script, "disk", program, mib, operations, NULL};
    return s->sandbox_id ? bench_ask(b, s->sandbox_id, argv, said, err)
                         : floor_run(&b->floor, argv, &(int64_t){0}, said, err);
}

static int sample(bench *b, const contender *self, pd_error *err)
{
    const side *s = self->user;
    const char *said = "";
    if (run(b, s, "./disk $2 $3 && rm /var/tmp/bench && sync", &said, err) < 0)
        return -1;
    char *rest = (char *)said;
    for (size_t i = 0; i < PD_COUNT(tasks); i++) {
        int64_t microseconds = strtoll(rest, &rest, 10);
        if (microseconds <= 0)
            return pd_fail(err, PD_INTERNAL, "the guest gave no time, but: %s", said);
        add_rate(s->rates[i],
                 tasks[i].scatters ? bench_scaled(b, FULL_OPERATIONS)
                                   : (int64_t)(bench_scaled(b, FULL_MIB) * PD_MIB),
                 microseconds);
    }
    return 0;
}

static int prepare(bench *b, side *s, const char *name, pd_error *err)
{
    for (size_t i = 0; i < PD_COUNT(tasks); i++)
        s->rates[i] =
            report_series(&b->report, pd_arena_format(b->arena, "%s, %s", name, tasks[i].name),
                          tasks[i].scatters ? UNIT_RATE : UNIT_BYTES_A_SECOND);
    if (!s->sandbox_id && !bench_has_floor(b))
        return 0;
    if (!s->sandbox_id && floor_start(&b->floor, &(floor_vms){1, 1}, err) < 0)
        return -1;
    return run(b, s, "printf %s \"$1\" | cc -x c -o disk - && sync", &(const char *){NULL}, err);
}

int bench_disk(bench *b, pd_error *err)
{
    report *r = &b->report;
    r->title =
        "Direct I/O on the guest's disk, one request at a time, with a sync after the writes";
    if (bench_require(b, (fleet_needs){.unlimited_disk = true}, err) < 0)
        return -1;
    const Paddock__V1__Sandbox *sandbox = bench_begin(b, err);
    if (!sandbox)
        return -1;
    side ours = {sandbox->id}, floor = {NULL};
    const contender sides[] = {{sample, .user = &ours},
                               {sample, .user = &floor, .absent = !bench_has_floor(b)}};
    if (prepare(b, &ours, "sandbox", err) < 0 || prepare(b, &floor, "floor", err) < 0 ||
        bench_take_turns(b, sides, PD_COUNT(sides), err) < 0)
        return -1;
    for (size_t i = 0; i < PD_COUNT(tasks); i++)
        report_row(r, pd_arena_format(b->arena, "Guest disk, %s", tasks[i].name), RULE_LEAST_RATIO,
                   ours.rates[i], floor.rates[i], 0.7);
    return 0;
}
