#include "cli/bench/machine.h"

#include <sched.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "cli/bench/census.h"
#include "cli/frame/output.h"
#include "common/base/text.h"

const char *value_in(const char *text, const char *name, char separator, pd_arena *arena)
{
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        const char *rest = pd_text_after(line, name);
        if (!rest || rest[strspn(rest, " \t")] != separator)
            continue;
        rest = strchr(rest, separator) + 1;
        rest += strspn(rest, " \t\"");
        return pd_arena_copy(arena, rest, strcspn(rest, "\"\n"));
    }
    return "unknown";
}

unsigned usable_cores(void)
{
    cpu_set_t allowed;
    return (unsigned)(sched_getaffinity(0, sizeof allowed, &allowed) == 0
                          ? CPU_COUNT(&allowed)
                          : sysconf(_SC_NPROCESSORS_ONLN));
}

machine this_machine(pd_arena *arena)
{
    const char *cpus = read_text(arena, "/proc/cpuinfo");
    struct utsname names;
    uname(&names);
    return (machine){
        .cpu = value_in(cpus, "model name", ':', arena),
        .cores = usable_cores(),
        .memory_mib = sysconf(_SC_PHYS_PAGES) / ((long)PD_MIB / sysconf(_SC_PAGESIZE)),
        .is_virtual = strstr(value_in(cpus, "flags", ':', arena), "hypervisor"),
        .system = value_in(read_text(arena, "/etc/os-release"), "PRETTY_NAME", '=', arena),
        .kernel = pd_arena_strdup(arena, names.release),
    };
}

const char *machine_text(const machine *m, pd_arena *arena)
{
    return pd_arena_format(arena, "%s%ld x %s, %.1f GiB, %s, Linux %s",
                           m->is_virtual ? "a VM with " : "", m->cores, m->cpu,
                           (double)m->memory_mib / 1024, m->system, m->kernel);
}

json_t *machine_json(const machine *m)
{
    return json_pack("{s:o, s:I, s:I, s:b, s:o, s:o}", "cpu", cli_json_text(m->cpu), "cores",
                     (json_int_t)m->cores, "memoryMib", (json_int_t)m->memory_mib, "virtual",
                     m->is_virtual, "system", cli_json_text(m->system), "kernel",
                     cli_json_text(m->kernel));
}
