/* What every runtime must do, shown with real VMs. docs/runtimes.md says how to run it. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/config/config.h"
#include "tests/contract/outside.h"
#include "tests/contract/tests.h"

#define AT(member) offsetof(suite_settings, member)
#define TEST(function) cmocka_unit_test_teardown(function, outside_stop)

static const pd_option options[] = {
    {"runtime", PD_OPTION_TEXT, AT(runtime), "auto, firecracker or qemu.", "auto"},
    {"images", PD_OPTION_TEXT, AT(images_dir), "The folder of the guest images.", .required = true},
    {"scratch", PD_OPTION_TEXT, AT(scratch_dir), "Where to make the host's folder.", "/var/tmp"},
    {"core", PD_OPTION_BOOL, AT(core), "Runs only the core tests, for a slow machine."},
    {"only", PD_OPTION_TEXT, AT(only), "Runs the tests whose names match this, as in '*adopt*'."},
    {"skip", PD_OPTION_TEXT, AT(skip), "Leaves out the tests whose names match this."},
    {0},
};

static int set_up(void **state)
{
    become_worker();
    host_start_helper(NULL);
    host_rejoin();
    const runtime_info *info = runtime_describe(the_host.rt);
    print_message("runtime: %s %s (%s), cgroup v%d\n", info->name, info->version, info->reason,
                  the_host.groups.unified ? 2 : 1);
    snapshot_make(&the_snapshot);
    return guests_destroy_all(state);
}

static int run_suite(void)
{
    const struct CMUnitTest core[] = {
        TEST(test_runs_a_command),
        TEST(test_moves_a_file),
        TEST(test_reaches_its_ports),
        TEST(test_stops_and_continues),
        TEST(test_capture_holds_or_fails_cleanly),
        TEST(test_adopts),
        TEST(test_delete_leaves_nothing),
        TEST(test_vmm_is_confined),
        TEST(test_traffic_is_diverted_or_refused),
        TEST(test_egress_is_governed),
        TEST(test_mounts_a_volume),
    };
    const struct CMUnitTest rest[] = {
        TEST(test_capture_costs_what_changed),
        TEST(test_capture_without_write_protection),
        TEST(test_freed_memory_returns_and_is_captured_once_reused),
        TEST(test_capture_keeps_streams),
        TEST(test_capture_generations),
        TEST(test_capture_after_a_death),
        TEST(test_capture_disk_and_boot_it),
        TEST(test_restores_before_it_is_fetched),
        TEST(test_egress_has_one_holder_at_a_time),
        TEST(test_only_tcp_and_udp_are_diverted),
        TEST(test_a_visitor_is_diverted_too),
        TEST(test_restored_connections_fail_fast),
        TEST(test_clients_trust_the_interception_ca),
        TEST(test_volumes_follow_a_snapshot),
        TEST(test_volumes_outlive_a_worker),
        TEST(test_reports_usage),
        TEST(test_knows_its_platform),
        TEST(test_memory_keeps_its_cpu_baseline),
        TEST(test_has_its_devices),
        TEST(test_clones_are_apart),
        TEST(test_outlives_pager_and_helper),
        TEST(test_bad_input_leaves_nothing),
        TEST(test_pager_is_confined),
        TEST(test_helper_serves_only_the_worker),
        TEST(test_helper_says_what_it_lacks),
        TEST(test_console_is_bounded),
        TEST(test_rates_are_limited),
        TEST(test_large_shape),
        TEST(test_floor_restores_the_same_snapshot),
        TEST(test_floor_times_a_full_save),
        TEST(test_is_lost_with_both_pager_and_helper),
        TEST(test_teardown_after_a_crash),
    };
    struct CMUnitTest tests[PD_COUNT(core) + PD_COUNT(rest)];
    memcpy(tests, core, sizeof core);
    memcpy(tests + PD_COUNT(core), rest, sizeof rest);
    size_t count = the_host.settings.core ? PD_COUNT(core) : PD_COUNT(tests);

    cmocka_set_test_filter(the_host.settings.only);
    cmocka_set_skip_filter(the_host.settings.skip);
    int failures = _cmocka_run_group_tests("contract", tests, count, set_up, NULL);
    runtime_free(pd_take(the_host.rt));
    become_root();
    return failures == 0 ? 0 : 1;
}

/* VMs outlive whoever made them, so the tests run in a child, which may crash or be interrupted. */
static int run_suite_and_clean_up(void)
{
    sigset_t endings, before;
    sigemptyset(&endings);
    const int numbers[] = {SIGCHLD, SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < PD_COUNT(numbers); i++)
        sigaddset(&endings, numbers[i]);
    sigprocmask(SIG_BLOCK, &endings, &before);
    host_create();
    pid_t child = fork();
    pd_assert(child >= 0);
    if (child == 0) {
        sigprocmask(SIG_SETMASK, &before, NULL);
        return run_suite();
    }
    if (TEMP_FAILURE_RETRY(sigwaitinfo(&endings, NULL)) != SIGCHLD)
        kill(child, SIGKILL);
    int status = -1;
    waitpid(child, &status, 0);
    return host_remove() && status == 0 ? 0 : 1;
}

int main(int argc, char **argv)
{
    pd_option_group group = {options, &the_host.settings};
    if (pd_text_equal(argv[1], "--help")) {
        pd_config_print_help(stdout, &group, 1);
        return 0;
    }
    pd_error err;
    if (pd_config_load(&group, 1, argc - 1, argv + 1, &the_host.arena, &err) < 0 ||
        geteuid() != 0) {
        fprintf(stderr, "paddock-contract: %s\n", geteuid() ? "run this as root" : err.message);
        return 2;
    }
    setlinebuf(stdout);
    signal(SIGPIPE, SIG_IGN);
    return run_suite_and_clean_up();
}
