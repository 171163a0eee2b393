#include "cli/bench/egress/rival.h"

#include <errno.h>
#include <netinet/in.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/fleet/ports.h"
#include "cli/frame/interrupt.h"
#include "common/base/clock.h"
#include "common/base/file.h"

#define ADDON                                                                                      \
    "def requestheaders(flow):\n"                                                                  \
    "    headers = flow.request.headers\n"                                                         \
    "    headers['authorization'] = headers['authorization'].replace('%s', '%s')\n"

enum { START_PATIENCE_MS = 60000, POLL_MS = 50, STOP_GRACE_MS = 2000, MAX_LOG = 1 << 20 };

static int pick_port(pd_error *err)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    pd_autoclose int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) < 0)
        return pd_fail_errno(err, errno, "cannot find a free port");
    return ntohs(address.sin_port);
}

static int await_listening(const rival *proxy, int port, const char *log, pd_error *err)
{
    int64_t deadline = pd_monotonic_ms() + START_PATIENCE_MS;
    for (; process_lives(&proxy->process) && pd_monotonic_ms() < deadline; pd_sleep_ms(POLL_MS)) {
        if (!port_is_free(port))
            return 0;
        if (cli_check_interrupt(err) < 0)
            return -1;
    }
    pd_autobuffer pd_buffer output = {0};
    pd_file_read(AT_FDCWD, log, MAX_LOG, &output, NULL);
    pd_autofree char *cause = most_telling_line(pd_buffer_text(&output));
    return pd_fail(err, PD_INTERNAL, "mitmproxy did not start: %s", cause);
}

static int write_text(const char *path, const char *text, pd_error *err)
{
    return pd_file_replace(AT_FDCWD, path, text, strlen(text), 0600, false, err);
}

int rival_start(rival *proxy, const origin *server, const char *placeholder, const char *folder,
                pd_arena *arena, pd_error *err)
{
    pd_autofree char *program = find_program("mitmdump");
    if (!program)
        return 0;
    const char *addon = pd_arena_format(arena, "%s/addon.py", folder);
    const char *authority = pd_arena_format(arena, "%s/authority.crt", folder);
    const char *log = pd_arena_format(arena, "%s/mitmproxy.log", folder);
    int port = pick_port(err);
    if (port < 0 || write_text(authority, server->authority, err) < 0 ||
        write_text(addon, pd_arena_format(arena, ADDON, placeholder, server->token), err) < 0)
        return -1;
    const char *argv[] = {
        program,
        "--quiet",
        pd_arena_format(arena, "--listen-host=%s", FLEET_ADDRESS),
        pd_arena_format(arena, "--listen-port=%d", port),
        pd_arena_format(arena, "--mode=reverse:https://%s:%d", FLEET_ADDRESS, server->port),
        pd_arena_format(arena, "--scripts=%s", addon),
        pd_arena_format(arena, "--set=confdir=%s", folder),
        pd_arena_format(arena, "--set=ssl_verify_upstream_trusted_ca=%s", authority),
        NULL,
    };
    pd_autoclose int out = open(log, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (out < 0)
        return pd_fail_errno(err, errno, "cannot write %s", log);
    pid_t pid = process_start(&(launch){.argv = argv}, -1, out, out, err);
    if (pid < 0)
        return -1;
    process_identify(pid, &proxy->process);
    proxy->way = (route){pd_arena_format(arena, "%s:%d", FLEET_ADDRESS, port), placeholder, -1};
    return await_listening(proxy, port, log, err);
}

void rival_stop(rival *proxy)
{
    if (proxy->process.pid)
        process_stop(&proxy->process, SIGTERM, STOP_GRACE_MS, NULL);
}
