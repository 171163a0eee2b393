#include "cli/bench/egress/whereabouts.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/fleet/member.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/json/json.h"
#include "paddock/internal/v1/records.pb-c.h"

#define PROXY_PROGRAM "paddock-egress-proxy"

enum { MAX_FILE = 1 << 20, PATIENCE_MS = 10000, POLL_MS = 50, INODE_COLUMN = 9 };

#define autoglob pd_cleanup(globfree) glob_t

/* Empty if it cannot be read. */
static char *read_text(pd_arena *arena, const char *path)
{
    pd_autobuffer pd_buffer text = {0};
    pd_file_read(AT_FDCWD, path, MAX_FILE, &text, NULL);
    return pd_arena_strdup(arena, pd_buffer_text(&text));
}

static pid_t find_vmm(const fleet *f, const Paddock__V1__Sandbox *sandbox, pd_arena *arena,
                      pd_error *err)
{
    member worker = {0};
    for (int host = 1;
         host <= f->settings.hosts && !pd_text_equal(worker.host_id, sandbox->host_id); host++)
        worker = member_of(f, &worker_kind, host);
    const char *path = pd_arena_format(arena, "%s/worker/sandboxes/%s.json",
                                       member_host_dir(&worker), sandbox->id);
    const char *text = read_text(arena, path);
    Paddock__Internal__V1__SandboxRecord *record = NULL;
    if (pd_json_decode(&paddock__internal__v1__sandbox_record__descriptor, text, strlen(text),
                       PD_JSON_IGNORE_UNKNOWN, arena, &record, err) < 0)
        return pd_wrap(err, "cannot read %s", path);
    autoglob found = {0};
    glob(pd_arena_format(arena, "/sys/fs/cgroup{,/pids}/paddock-*/%s/cgroup.procs", record->vm_id),
         GLOB_BRACE, NULL, &found);
    long pid = found.gl_pathc > 0 ? strtol(read_text(arena, found.gl_pathv[0]), NULL, 10) : 0;
    return pid > 0 ? (pid_t)pid : pd_fail(err, PD_NOT_FOUND, "cannot find the sandbox's VMM");
}

/* The namespace has one TCP socket, the listener. Returns its inode, or 0. */
static ino_t find_listener(pid_t vmm, pd_arena *arena)
{
    const char *at =
        strchrnul(read_text(arena, pd_arena_format(arena, "/proc/%d/net/tcp", vmm)), '\n');
    for (int column = 0; column < INODE_COLUMN; column++) {
        at += strspn(at, " \n");
        at += strcspn(at, " ");
    }
    return strtoull(at, NULL, 10);
}

static bool holds_socket(const char *process, ino_t inode, pd_arena *arena)
{
    autoglob descriptors = {0};
    glob(pd_arena_format(arena, "/proc/%s/fd/*", process), 0, NULL, &descriptors);
    for (size_t i = 0; i < descriptors.gl_pathc; i++) {
        struct stat about;
        if (stat(descriptors.gl_pathv[i], &about) == 0 && S_ISSOCK(about.st_mode) &&
            about.st_ino == inode)
            return true;
    }
    return false;
}

static pid_t find_proxy(pid_t vmm)
{
    pd_autoarena pd_arena arena = {0};
    ino_t listener = find_listener(vmm, &arena);
    size_t count = 0;
    char **names = pd_directory_list(AT_FDCWD, "/proc", &arena, &count, NULL);
    for (size_t i = 0; names && i < count; i++) {
        char *program = read_text(&arena, pd_arena_format(&arena, "/proc/%s/cmdline", names[i]));
        if (pd_text_equal(basename(program), PROXY_PROGRAM) &&
            holds_socket(names[i], listener, &arena))
            return (pid_t)strtol(names[i], NULL, 10);
    }
    return 0;
}

int find_whereabouts(const fleet *f, const Paddock__V1__Sandbox *sandbox, int *network,
                     pid_t *proxy, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pid_t vmm = find_vmm(f, sandbox, &arena, err);
    if (vmm < 0)
        return -1;
    pd_autoclose int opened =
        open(pd_arena_format(&arena, "/proc/%d/ns/net", vmm), O_RDONLY | O_CLOEXEC);
    if (opened < 0)
        return pd_fail_errno(err, errno, "cannot open the sandbox's network namespace");
    /* A create does not wait for the proxy to start. */
    int64_t deadline = pd_monotonic_ms() + PATIENCE_MS;
    while (!(*proxy = find_proxy(vmm)) && pd_monotonic_ms() < deadline)
        pd_sleep_ms(POLL_MS);
    if (!*proxy)
        return pd_fail(err, PD_UNAVAILABLE,
                       "no proxy serves the sandbox; see the egress-gateway's log");
    *network = pd_take_fd(&opened);
    return 0;
}
