/* The first process of every guest: boots it, then serves the host's calls for as long as it runs.
 * If it ends, the kernel panics and the VM stops. */
#include <string.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "services/guest-agent/agent.h"
#include "services/guest-agent/boot/boot.h"
#include "services/guest-agent/boot/modules.h"
#include "services/guest-agent/egress/containers.h"
#include "services/guest-agent/transport.h"

/* Through links, it is also two programs that an image need not have. */
static bool was_run_as(const char *link, char **argv)
{
    return argv[0] && pd_text_equal(basename(argv[0]), basename(link));
}

int main(int argc, char **argv)
{
    (void)argc;
    if (was_run_as(MODPROBE, argv))
        return modprobe_main(argv);
    if (was_run_as(RUNC_FRONT, argv))
        return runc_front_main(argv);
    pd_log_setup("paddock-guest-agent", PD_LOG_INFO, PD_LOG_TEXT);
    if (getpid() != 1) {
        pd_log_error("this program runs only as the first process of a sandbox's VM");
        return 2;
    }
    pd_error err;
    struct agent agent = {0};
    if (boot(&err) < 0 || agent_init(&agent, &err) < 0 || transport_start(&agent, &err) < 0) {
        pd_log_error("cannot boot: %s", err.message);
        return 1;
    }
    pd_loop_run(agent.loop);
    return 1;
}
