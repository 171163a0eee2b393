#include "cli/bench/scale/pgbench.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/fleet/postgres.h"
#include "common/base/file.h"

#define SCRIPT_FILE "pgbench.sql"
#define CREATE_TABLE                                                                               \
    "CREATE TABLE IF NOT EXISTS yardstick (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, "   \
    "value integer)"
#define INSERT "INSERT INTO yardstick (value) VALUES (1)"
#define RATE_LABEL "\ntps = "

static bool has_ended(void *pid)
{
    return !process_identify(*(pid_t *)pid, &(process_id){0});
}

/* The loop turns meanwhile, so that the hosts' heartbeats go on. */
static int run_to_end(plane *p, const launch *how, pd_buffer *output, pd_error *err)
{
    pd_autoclose int out = memfd_create("output", MFD_CLOEXEC);
    if (out < 0)
        return pd_fail_errno(err, errno, "cannot make a temporary file");
    pid_t pid = process_start(how, -1, out, out, err);
    if (pid < 0)
        return -1;
    int result = plane_await(p, has_ended, &pid, "pgbench", err);
    if (result < 0)
        kill(pid, SIGKILL);
    process_wait(pid);
    pd_autofree char *path = pd_format("/proc/self/fd/%d", out);
    return result < 0 ? -1 : pd_file_read(AT_FDCWD, path, PD_MIB, output, err);
}

static int run_script(plane *p, const char *sql, const char *const *options, int64_t *per_second,
                      pd_error *err)
{
    const fleet *f = &p->fleet;
    member owner = member_of(f, &scheduler_kind, 0);
    account user;
    const char *programs = postgres_programs(f, err);
    if (!programs || account_ensure(owner.user, &user, err) < 0 ||
        member_write(&owner, SCRIPT_FILE, sql, err) < 0)
        return -1;
    const char *argv[] = {pd_arena_format(f->arena, "%s/pgbench", programs),
                          "--no-vacuum",
                          "--file",
                          member_file(&owner, SCRIPT_FILE),
                          postgres_url(&owner),
                          NULL};
    pd_autobuffer pd_buffer output = {0};
    if (run_to_end(p, &(launch){join_words(f->arena, argv, options), &user}, &output, err) < 0)
        return -1;
    const char *rate = strstr(pd_buffer_text(&output), RATE_LABEL);
    if (!rate || strstr(pd_buffer_text(&output), "error:")) {
        pd_autofree char *cause = most_telling_line(pd_buffer_text(&output));
        return pd_fail(err, PD_INTERNAL, "pgbench failed: %s", cause);
    }
    *per_second = strtoll(rate + strlen(RATE_LABEL), NULL, 10);
    return 0;
}

int pgbench_rate(plane *p, unsigned clients, unsigned seconds, int64_t *per_second, pd_error *err)
{
    pd_arena *arena = p->fleet.arena;
    const char *once[] = {"--transactions=1", NULL};
    const char *timed[] = {pd_arena_format(arena, "--client=%u", clients),
                           pd_arena_format(arena, "--time=%u", seconds), NULL};
    if (run_script(p, CREATE_TABLE, once, per_second, err) < 0)
        return -1;
    return run_script(p, INSERT, timed, per_second, err);
}
