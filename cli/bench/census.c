#include "cli/bench/census.h"

#include <glob.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/json/json.h"
#include "paddock/internal/v1/records.pb-c.h"

#define PAGERS "pager"
#define PAGER_GROUP "the-pager"

/* Fields of /proc/<pid>/stat. */
enum { STATE_FIELD = 3, PARENT_FIELD = 4, CHILDREN_USER_FIELD = 16, CHILDREN_SYSTEM_FIELD = 17 };
enum { US_PER_SECOND = 1000000, GROUP_HASH_BYTES = 8 };

char *read_text(pd_arena *arena, const char *path)
{
    pd_autobuffer pd_buffer text = {0};
    pd_file_read(AT_FDCWD, path, PD_MIB, &text, NULL);
    return pd_arena_strdup(arena, pd_buffer_text(&text));
}

static char *read_about(pid_t pid, const char *file, pd_arena *arena)
{
    return read_text(arena, pd_arena_format(arena, "/proc/%d/%s", pid, file));
}

/* 0 for a process that has ended. Its name is in parentheses, and may hold any character. */
static int64_t stat_field(const char *line, int wanted)
{
    const char *space = strrchr(line, ')');
    for (int field = STATE_FIELD; space && field <= wanted; field++)
        space = strchr(space + 1, ' ');
    return space ? strtoll(space, NULL, 10) : 0;
}

/* A process's own time in /proc is in ticks, which is too coarse for one that does little. */
static int64_t own_cpu_us(pid_t pid)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
        return 0;
    return used.tv_sec * US_PER_SECOND + used.tv_nsec / 1000;
}

static void add_usage(usage *total, usage more)
{
    total->cpu_us += more.cpu_us;
    total->pss_bytes += more.pss_bytes;
}

usage usage_of(const pid_t *pids, size_t count)
{
    usage total = {0};
    for (const pid_t *pid = pids; pid < pids + count; pid++) {
        pd_autoarena pd_arena arena = {0};
        const char *stat = read_about(*pid, "stat", &arena);
        int64_t ticks =
            stat_field(stat, CHILDREN_USER_FIELD) + stat_field(stat, CHILDREN_SYSTEM_FIELD);
        total.cpu_us += own_cpu_us(*pid) + ticks * US_PER_SECOND / sysconf(_SC_CLK_TCK);
        const char *pss = strstr(read_about(*pid, "smaps_rollup", &arena), "\nPss:");
        total.pss_bytes += pss ? strtoll(pss + strlen("\nPss:"), NULL, 10) * (int64_t)PD_KIB : 0;
    }
    return total;
}

/* The host helper's cgroup, in which each VM and the pager have one. */
static const char *group_of_host(const member *m, pd_arena *arena)
{
    pd_autofree char *canonical = realpath(member_host_dir(m), NULL);
    const char *dir = canonical ? canonical : "";
    uint8_t hash[crypto_hash_sha256_BYTES];
    char hex[2 * GROUP_HASH_BYTES + 1];
    crypto_hash_sha256(hash, (const uint8_t *)dir, strlen(dir));
    pd_hex_encode(hex, hash, GROUP_HASH_BYTES);
    return pd_arena_format(arena, "/paddock-%s/", hex);
}

typedef struct roll {
    member_list members;
    pid_t *pids;
    const char **groups; /* of the helpers; NULL for other members */
} roll;

static roll call_roll(const fleet *f, pd_arena *arena)
{
    roll all = {fleet_members(f)};
    all.pids = pd_arena_array(arena, all.members.count, sizeof *all.pids);
    all.groups = pd_arena_array(arena, all.members.count, sizeof *all.groups);
    for (size_t i = 0; i < all.members.count; i++) {
        const member *m = &all.members.items[i];
        all.pids[i] = member_pid(m);
        all.groups[i] = m->kind == &helper_kind ? group_of_host(m, arena) : NULL;
    }
    return all;
}

/* NULL for a process that is not the fleet's. VMMs and pagers outlive their parents. */
static const char *kind_of(const roll *all, pid_t pid)
{
    pd_autoarena pd_arena arena = {0};
    const char *groups = read_about(pid, "cgroup", &arena);
    for (size_t i = 0; i < all->members.count; i++) {
        const char *found = all->groups[i] ? strstr(groups, all->groups[i]) : NULL;
        if (found)
            return pd_text_after(found + strlen(all->groups[i]), PAGER_GROUP "\n") ? PAGERS
                                                                                   : CENSUS_VMMS;
    }
    for (; pid > 1; pid = (pid_t)stat_field(read_about(pid, "stat", &arena), PARENT_FIELD))
        for (size_t i = 0; i < all->members.count; i++)
            if (all->pids[i] == pid)
                return all->members.items[i].kind->name;
    return NULL;
}

static usage *tally_for(census *taken, const char *kind)
{
    size_t i = 0;
    while (i < taken->kind_count && !pd_text_equal(taken->kinds[i].name, kind))
        i++;
    pd_assert(i < CENSUS_MAX_KINDS);
    taken->kinds[i].name = kind;
    taken->kind_count = PD_MAX(taken->kind_count, i + 1);
    return &taken->kinds[i].used;
}

static void count_process(census *taken, const char *kind, pid_t pid)
{
    usage used = usage_of(&pid, 1);
    add_usage(tally_for(taken, kind), used);
    if (pd_text_equal(kind, CENSUS_VMMS))
        taken->vmm_count++;
    else
        add_usage(&taken->services, used);
}

census census_take(const fleet *f)
{
    pd_autoarena pd_arena arena = {0};
    roll all = call_roll(f, &arena);
    census taken = {.time_us = pd_monotonic_us()};
    for (size_t i = 0; i < all.members.count; i++)
        tally_for(&taken, all.members.items[i].kind->name);
    tally_for(&taken, PAGERS);
    tally_for(&taken, CENSUS_VMMS);

    size_t count = 0;
    char **names = pd_directory_list(AT_FDCWD, "/proc", &arena, &count, NULL);
    for (size_t i = 0; names && i < count; i++) {
        pid_t pid = (pid_t)strtol(names[i], NULL, 10);
        const char *kind = pid > 0 ? kind_of(&all, pid) : NULL;
        if (kind)
            count_process(&taken, kind, pid);
    }
    return taken;
}

member member_beside(const fleet *f, const member_kind *kind, const Paddock__V1__Sandbox *sandbox)
{
    for (int host = 1; host <= f->settings.hosts; host++) {
        member m = member_of(f, kind, host);
        if (pd_text_equal(m.host_id, sandbox->host_id))
            return m;
    }
    return (member){0};
}

pid_t find_vmm(const fleet *f, const Paddock__V1__Sandbox *sandbox, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    member worker = member_beside(f, &worker_kind, sandbox);
    if (!worker.fleet)
        return pd_fail(err, PD_FAILED_PRECONDITION, "%s is on another machine", sandbox->host_id);
    const char *path = pd_arena_format(&arena, "%s/worker/sandboxes/%s.json",
                                       member_host_dir(&worker), sandbox->id);
    const char *text = read_text(&arena, path);
    Paddock__Internal__V1__SandboxRecord *record = NULL;
    if (pd_json_decode(&paddock__internal__v1__sandbox_record__descriptor, text, strlen(text),
                       PD_JSON_IGNORE_UNKNOWN, &arena, &record, err) < 0)
        return pd_wrap(err, "cannot read %s", path);

    pd_cleanup(globfree) glob_t found = {0};
    glob(pd_arena_format(&arena, "/sys/fs/cgroup{,/pids}%s%s/cgroup.procs",
                         group_of_host(&worker, &arena), record->vm_id),
         GLOB_BRACE, NULL, &found);
    long pid = found.gl_pathc > 0 ? strtol(read_text(&arena, found.gl_pathv[0]), NULL, 10) : 0;
    return pid > 0 ? (pid_t)pid : pd_fail(err, PD_NOT_FOUND, "cannot find the sandbox's VMM");
}
