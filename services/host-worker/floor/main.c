/* The floor that `paddock bench` holds a create against: what the VMM alone takes. */
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "common/base/text.h"
#include "services/host-worker/floor/bare.h"
#include "services/host-worker/helper/host.h"
#include "services/host-worker/launch/layout.h"

enum { EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_UNSUPPORTED = 3 };

typedef struct floor_settings {
    const char *snapshot;
    uint64_t vcpus;
    uint64_t memory_mib;
    const char *user;
    const char *workdir;
    bool full_save;
} floor_settings;

#define AT(member) offsetof(floor_settings, member)

static const pd_option floor_options[] = {
    {"snapshot", PD_OPTION_TEXT, AT(snapshot), "The id of one of the host's snapshots.",
     .required = true},
    {"vcpus", PD_OPTION_NUMBER, AT(vcpus), "The snapshot's vCPUs.", "1", .min = 1,
     .max = MACHINE_MAX_VCPUS},
    {"memory", PD_OPTION_MEBIBYTES, AT(memory_mib), "The snapshot's memory.", "512M",
     .min = MACHINE_MIN_MEMORY_MIB, .max = MACHINE_MAX_MEMORY_MIB},
    {"user", PD_OPTION_TEXT, AT(user), "Whom the guest runs the command as.", "user"},
    {"workdir", PD_OPTION_TEXT, AT(workdir), "Where the guest runs it.", "/home/user"},
    {"full_save", PD_OPTION_BOOL, AT(full_save),
     "Runs COMMAND once, and then times a save of the whole VM for each line.", "false"},
    {0},
};

static int print_help(const pd_option_group *options)
{
    puts("Usage: paddock-floor --config HELPER_FILE --snapshot ID [OPTION]... -- COMMAND...\n\n"
         "For each line on stdin, it restores a running host's snapshot in a bare QEMU, sets the\n"
         "clock, reseeds, runs COMMAND, and prints the time taken as a line of JSON.\n");
    pd_config_print_help(stdout, options, 1);
    return 0;
}

static int sample_start(bare *vmm, pd_error *err)
{
    bare_sample sample;
    if (bare_start(vmm, &sample, err) < 0 || bare_end(vmm, err) < 0)
        return -1;
    printf("{\"total_us\":%" PRId64 ",\"restore_us\":%" PRId64 ",\"activate_us\":%" PRId64
           ",\"command_us\":%" PRId64 ",\"exit_code\":%d}\n",
           sample.restore_us + sample.activate_us + sample.command_us, sample.restore_us,
           sample.activate_us, sample.command_us, sample.exit_code);
    return 0;
}

static int sample_save(bare *vmm, pd_error *err)
{
    int64_t stall_us, bytes;
    if (bare_save(vmm, &stall_us, &bytes, err) < 0)
        return -1;
    printf("{\"save_us\":%" PRId64 ",\"bytes\":%" PRId64 "}\n", stall_us, bytes);
    return 0;
}

static int take_samples(const bare_job *job, bool full_save, pd_error *err)
{
    pd_auto(bare) bare *vmm = bare_new(job, err);
    bare_sample filling = {0};
    if (!vmm || (full_save && bare_start(vmm, &filling, err) < 0))
        return -1;
    if (filling.exit_code != 0)
        return pd_fail(err, PD_FAILED_PRECONDITION, "the command exited with %d",
                       filling.exit_code);
    printf("{\"ready\":true,\"runtime\":\"%s\"}\n", pd_vmm_kind_name(job->host->vmm.kind));
    for (int c; (c = getchar()) != EOF;)
        if (c == '\n' && (full_save ? sample_save : sample_start)(vmm, err) < 0)
            return -1;
    return 0;
}

static int run(const floor_settings *settings, const helper_settings *helper, char **command,
               pd_error *err)
{
    if (!id_is_valid(settings->snapshot))
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' is not a snapshot's id", settings->snapshot);
    if (geteuid() != 0)
        return pd_fail(err, PD_PERMISSION_DENIED, "only root can make a tap; run this with sudo");
    pd_autoarena pd_arena arena = {0};
    launch_host launch = {0};
    if (host_choose_launch(helper, &arena, &launch, err) < 0)
        return -1;
    if (launch.vmm.kind == PD_VMM_FIRECRACKER)
        return pd_fail(err, PD_UNIMPLEMENTED,
                       "there is a floor for QEMU only, not for Firecracker");
    bare_job job = {
        .host = &launch,
        .host_dir = helper->host_dir,
        .snapshot_id = settings->snapshot,
        .shape = {(uint32_t)settings->vcpus, (uint32_t)settings->memory_mib},
        .user = settings->user,
        .workdir = settings->workdir,
        .command = (const char *const *)command,
    };
    return take_samples(&job, settings->full_save, err);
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
    int end = 1;
    for (; end < argc && !pd_text_equal(argv[end], "--"); end++)
        if (pd_text_equal(argv[end], "--help"))
            return print_help(options);
    if (end + 1 >= argc)
        return complain("the command goes after --; see --help", EXIT_USAGE);

    pd_autoarena pd_arena arena = {0};
    pd_error err;
    if (pd_config_load(options, PD_COUNT(options), end - 1, argv + 1, &arena, &err) < 0)
        return complain(err.message, EXIT_USAGE);
    setlinebuf(stdout);
    signal(SIGPIPE, SIG_IGN);
    if (run(&settings, &helper, argv + end + 1, &err) < 0)
        return complain(err.message, err.code == PD_UNIMPLEMENTED ? EXIT_UNSUPPORTED : EXIT_FAILED);
    return 0;
}
