/* The floor that `paddock bench` holds the fleet against: what the VMM alone takes. */
#include <signal.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "services/host-worker/floor/orders.h"
#include "services/host-worker/helper/host.h"
#include "services/host-worker/helper/qemu_filter.h"
#include "services/host-worker/launch/layout.h"

enum { EXIT_FAILED = 1, EXIT_USAGE = 2 };

typedef struct floor_settings {
    const char *snapshot;
    uint64_t vcpus;
    uint64_t memory_mib;
    const char *user;
    const char *workdir;
} floor_settings;

#define AT(member) offsetof(floor_settings, member)

static const pd_option floor_options[] = {
    {"snapshot", PD_OPTION_TEXT, AT(snapshot), "The id of one of the host's snapshots.",
     .required = true},
    {"vcpus", PD_OPTION_NUMBER, AT(vcpus), "The snapshot's vCPUs.", "1", .min = 1,
     .max = MACHINE_MAX_VCPUS},
    {"memory", PD_OPTION_MEBIBYTES, AT(memory_mib), "The snapshot's memory.", "512M",
     .min = MACHINE_MIN_MEMORY_MIB, .max = MACHINE_MAX_MEMORY_MIB},
    {"user", PD_OPTION_TEXT, AT(user), "Whom the guest runs commands as.", "user"},
    {"workdir", PD_OPTION_TEXT, AT(workdir), "Where the guest runs them.", "/home/user"},
    {0},
};

static int print_help(const pd_option_group *options)
{
    puts("Usage: paddock-floor --config HELPER_FILE --snapshot ID [OPTION]...\n\n"
         "It runs a running host's snapshot in bare VMMs. Each line on stdin is an order, and is\n"
         "answered with a line of JSON that has the microseconds taken.\n\n" ORDERS_HELP);
    pd_config_print_help(stdout, options, 1);
    return 0;
}

static int run(const floor_settings *settings, const helper_settings *helper, pd_error *err)
{
    if (!id_is_valid(settings->snapshot))
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' is not a snapshot's id", settings->snapshot);
    if (geteuid() != 0)
        return pd_fail(err, PD_PERMISSION_DENIED, "only root can make a tap; run this with sudo");
    pd_autoarena pd_arena arena = {0};
    launch_host launch = {0};
    if (host_choose_launch(helper, &arena, &launch, err) < 0)
        return -1;
    /* For the VMMs to inherit. This program makes no call that it matches. */
    if (launch.vmm.kind != PD_VMM_FIRECRACKER && qemu_filter_memory(err) < 0)
        return -1;
    pd_auto(copies) copies *files = copies_new(helper->host_dir, settings->snapshot, err);
    if (!files)
        return -1;
    bare_job job = {
        .host = &launch,
        .files = files,
        .shape = {(uint32_t)settings->vcpus, (uint32_t)settings->memory_mib},
        .user = settings->user,
        .workdir = settings->workdir,
    };
    return orders_serve(&job, err);
}

static int complain(const char *message, int exit_code)
{
    fprintf(stderr, "paddock-floor: %s\n", message);
    return exit_code;
}

int main(int argc, char **argv)
{
    floor_settings settings = {0};
    helper_settings helper = {0};
    pd_option_group options[] = {{floor_options, &settings}, {helper_options, &helper}};
    for (int i = 1; i < argc; i++)
        if (pd_text_equal(argv[i], "--help"))
            return print_help(options);

    pd_autoarena pd_arena arena = {0};
    pd_error err;
    if (pd_config_load(options, PD_COUNT(options), argc - 1, argv + 1, &arena, &err) < 0)
        return complain(err.message, EXIT_USAGE);
    setlinebuf(stdout);
    signal(SIGPIPE, SIG_IGN);
    pd_raise_file_limit(); /* each VM takes a score */
    return run(&settings, &helper, &err) < 0 ? complain(err.message, EXIT_FAILED) : 0;
}
