/* The privileged part of a host: it jails VMMs and keeps the pager running. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "services/host-worker/helper/server.h"
#include "services/host-worker/helper/teardown.h"

static int print_help(const pd_option_group *options)
{
    puts(
        "Usage: paddock-host-helper [teardown] [--config FILE] [OPTION]...\n\n"
        "Jails this host's VMs for the host-worker, and keeps the pager running. Both outlive it.\n"
        "`teardown` ends them and the helper, and keeps the snapshots.\n");
    pd_config_print_help(stdout, options, 1);
    return 0;
}

static void prepare_process(void)
{
    /* Children count on 0 to 2 being taken. */
    int fd;
    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
        continue;
    pd_close(&fd);
    umask(0);
    signal(SIGPIPE, SIG_IGN);
    pd_raise_file_limit();
}

/* The kernel gives its first namespaces fixed numbers. */
static void warn_of_container(void)
{
    static const struct {
        const char *kind;
        ino_t first;
    } namespaces[] = {{"pid", 0xEFFFFFFC}, {"cgroup", 0xEFFFFFFB}};
    for (size_t i = 0; i < PD_COUNT(namespaces); i++) {
        pd_autofree char *path = pd_format("/proc/self/ns/%s", namespaces[i].kind);
        struct stat own;
        if (stat(path, &own) == 0 && own.st_ino != namespaces[i].first)
            pd_log_warn(
                "this is not the machine's own %s namespace, so VMs end with this container",
                namespaces[i].kind);
    }
}

int main(int argc, char **argv)
{
    helper_settings settings = {0};
    pd_option_group options = {helper_options, &settings};
    for (int i = 1; i < argc; i++)
        if (pd_text_equal(argv[i], "--help"))
            return print_help(&options);
    bool tearing_down = argc > 1 && pd_text_equal(argv[1], "teardown");
    int skipped = tearing_down ? 2 : 1;

    pd_autoarena pd_arena arena = {0};
    pd_error err;
    if (pd_config_load(&options, 1, argc - skipped, argv + skipped, &arena, &err) < 0) {
        fprintf(stderr, "paddock-host-helper: %s\n", err.message);
        return 2;
    }
    pd_log_setup("host-helper", settings.log_level, settings.log_format);
    if (geteuid() != 0) {
        pd_log_error("only root can make namespaces, mounts and cgroups; run this with sudo");
        return 1;
    }
    prepare_process();
    if (!tearing_down)
        warn_of_container();
    if ((tearing_down ? teardown(&settings, &err) : serve(&settings, &err)) < 0) {
        pd_log_error("%s", err.message);
        return 1;
    }
    return 0;
}
