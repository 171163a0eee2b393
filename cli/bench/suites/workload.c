#include "cli/bench/suites/workload.h"

enum { CHANGED_PAGES = 4096, GUEST_OWN_MIB = 256 };

/* It is compiled in the guest, because nothing else there makes random data quickly in emulation.
 * The data is in the process's own memory: through a file, each change would also touch the
 * kernel's record of that page. It reports on the pipe `done`, and waits on `ask`. */
static const char program[] =
    "#include <fcntl.h>\n"
    "#include <stdint.h>\n"
    "#include <stdlib.h>\n"
    "#include <sys/random.h>\n"
    "#include <unistd.h>\n"
    "enum { WORDS = 512 };\n"
    "static uint64_t fill(uint64_t *word, size_t pages, uint64_t x) {\n"
    "    for (uint64_t *end = word + pages * WORDS; word < end; *word++ = x * 0x2545f4914f6cdd1d)\n"
    "        x ^= x >> 12, x ^= x << 25, x ^= x >> 27;\n"
    "    return x;\n"
    "}\n"
    "int main(int argc, char **argv) {\n"
    "    size_t pages = atol(argv[1]) * 256, changed = atol(argv[2]), step = pages / changed;\n"
    "    uint64_t x, *volatile memory = aligned_alloc(1 << 21, pages * 4096);\n"
    "    if (!memory || getrandom(&x, sizeof x, 0) < 0) return 1;\n"
    "    for (x = fill(memory, pages, x | 1);;) {\n"
    "        close(open(\"done\", O_WRONLY));\n"
    "        int ask = open(\"ask\", O_RDONLY);\n"
    "        for (char byte; read(ask, &byte, 1) > 0;) {}\n"
    "        close(ask);\n"
    "        for (size_t i = 0; i < changed; i++)\n"
    "            x = fill(memory + (i * step + x % step) * WORDS, 1, x);\n"
    "    }\n"
    "}\n";

/* If the program dies, the shell that started it says so on `done`. */
#define AWAIT_DONE "said=$(cat done); echo \"$said\" >&2; test -z \"$said\""

static const char start_script[] =
    "set -e; printf %s \"$1\" | cc -O2 -x c -o churn -; mkfifo ask done; sync\n"
    "(./churn $2 $3 || echo 'the workload died' > done) > /dev/null 2>&1 &\n" AWAIT_DONE;

static const char change_script[] = "timeout 600 sh -c ': > ask' || exit; " AWAIT_DONE;

int workload_change(bench *b, const workload *w, pd_error *err)
{
    const char *argv[] = {"sh", "-c", change_script, NULL};
    return bench_run(b, w->sandbox->id, argv, err) < 0 ? -1 : bench_settle(b, err);
}

int workload_snapshot(bench *b, const workload *w, Paddock__V1__Snapshot **snapshot, pd_error *err)
{
    return workload_change(b, w, err) < 0 ? -1 : bench_snapshot(b, w->sandbox->id, snapshot, err);
}

unsigned workload_memory_mib(const bench *b, unsigned full_mib)
{
    unsigned filled_mib = bench_scaled(b, full_mib);
    /* The guest's kernel keeps about a 32nd of memory for its own tables. */
    return PD_MAX(filled_mib + filled_mib / 32 + GUEST_OWN_MIB, DEFAULT_MEMORY_MIB);
}

int workload_start(bench *b, unsigned full_mib, workload *w, pd_error *err)
{
    w->filled_mib = bench_scaled(b, full_mib);
    w->spec =
        (sandbox_spec){.shape.memory = {true, workload_memory_mib(b, full_mib)}, .skip_pool = true};
    const char *argv[] = {"sh",
                          "-c",
                          start_script,
                          "start",
                          program,
                          pd_arena_format(b->arena, "%u", w->filled_mib),
                          pd_arena_format(b->arena, "%u", bench_scaled(b, CHANGED_PAGES)),
                          NULL};
    w->start = join_words(b->arena, argv, NULL);

    cli_progress("Filling %u MiB of a sandbox's memory", w->filled_mib);
    Paddock__V1__CreateSandboxResponse *created = NULL;
    if (bench_create(b, w->spec, &created, err) < 0)
        return -1;
    w->sandbox = created->sandbox;
    bench_erase_later(b, w->sandbox->id);
    if (bench_run(b, w->sandbox->id, w->start, err) < 0)
        return -1;
    cli_progress("Taking its first two snapshots");
    Paddock__V1__Snapshot *snapshot = NULL;
    return bench_snapshot(b, w->sandbox->id, &snapshot, err) < 0
               ? -1
               : workload_snapshot(b, w, &snapshot, err);
}
