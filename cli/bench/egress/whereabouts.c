#include "cli/bench/egress/whereabouts.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/bench/census.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"

#define PROXY_PROGRAM "paddock-egress-proxy"

enum { PATIENCE_MS = 10000, POLL_MS = 50, INODE_COLUMN = 9 };

#define autoglob pd_cleanup(globfree) glob_t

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
    pid_t vmm = find_vmm(f, sandbox, err);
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
