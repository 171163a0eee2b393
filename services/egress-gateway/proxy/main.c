#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/confine/confine.h"
#include "common/wipe/wipe.h"
#include "services/egress-gateway/proxy/launch.h"
#include "services/egress-gateway/proxy/lockdown.h"
#include "services/egress-gateway/proxy/proxy.h"

static bool has_link(void)
{
    int family = 0;
    getsockopt(PROXY_LINK_FD, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
    return family == AF_UNIX;
}

static int run(pd_error *err)
{
    (void)signal(SIGPIPE, SIG_IGN);
    pd_raise_file_limit();
    pd_wipe_freed_memory();
    if (pd_confine(NULL, err) < 0)
        return -1;
    pd_auto(pd_loop) pd_loop *loop = pd_loop_new();
    pd_auto(proxy) proxy *tenant = proxy_new(loop, PROXY_LINK_FD, err);
    if (!tenant || lockdown(err) < 0)
        return -1;
    proxy_run(tenant);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--version") == 0) {
        printf("%s %s\n", PROXY_PROGRAM, PADDOCK_VERSION);
        return 0;
    }
    if (argc > 1 || !has_link()) {
        printf("%s carries one tenant's outbound traffic. It has no settings, and is not run by "
               "hand:\npaddock-egress-gateway starts it.\n",
               PROXY_PROGRAM);
        return argc == 2 && strcmp(argv[1], "--help") == 0 ? 0 : 2;
    }
    pd_error err;
    pd_log_setup("egress-proxy", PD_LOG_INFO, PD_LOG_TEXT);
    if (run(&err) < 0) {
        pd_log_error("%s", err.message);
        return 1;
    }
    return 0;
}
