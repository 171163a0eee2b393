#include <signal.h>
#include <stdlib.h>

#include "cli/fleet/checks.h"
#include "cli/fleet/kernel_config.h"
#include "cli/fleet/member.h"
#include "cli/fleet/options.h"
#include "cli/fleet/ports.h"
#include "cli/fleet/process.h"
#include "common/vmm/vmm.h"
#include "tests/unit/scratch.h"

static pd_error err;

static void a_stat_line_is_read_whatever_the_name(void **state)
{
    (void)state;
    unsigned long long ticks = 0;
    assert_true(parse_process_stat(
        "7 (a) Z (b) S 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 222 23", &ticks));
    assert_int_equal(ticks, 222);
    assert_false(parse_process_stat(
        "7 (a) Z 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 222 23", &ticks));
    assert_false(parse_process_stat("7 (a) S 4 5", &ticks));
    assert_false(parse_process_stat("7 (a) ", &ticks));
    assert_false(parse_process_stat("", &ticks));
}

static void a_reused_pid_is_not_stopped(void **state)
{
    (void)state;
    pid_t pid =
        process_start(&(launch){(const char *[]){"/bin/sleep", "100", NULL}}, -1, -1, -1, &err);
    process_id id;
    assert_true(process_identify(pid, &id));
    process_id earlier = id;
    earlier.start_ticks--;
    process_id other_boot = id;
    other_boot.boot_id[0] ^= 1;
    assert_ok(process_stop(&earlier, SIGKILL, 0, &err), &err);
    assert_ok(process_stop(&other_boot, SIGKILL, 0, &err), &err);
    assert_true(process_lives(&id));
    /* SIGCONT ends nothing, so this takes the SIGKILL that follows. */
    assert_ok(process_stop(&id, SIGCONT, 10, &err), &err);
    assert_false(process_lives(&id));
}

static void a_failed_program_is_quoted(void **state)
{
    (void)state;
    const char *script = "echo starting; echo 'FATAL: no room' >&2; echo bye; exit 3";
    assert_int_equal(process_run(&(launch){(const char *[]){"/bin/sh", NULL}}, script, &err), -1);
    assert_string_equal(err.message, "/bin/sh ended with status 3: FATAL: no room");
    assert_int_equal(process_run(&(launch){(const char *[]){"/no/such", NULL}}, NULL, &err), -1);
    assert_contains(err.message, "cannot run /no/such: No such file");
}

static void options_change_only_what_they_name(void **state)
{
    (void)state;
    fleet before = {.exists = true, .settings = {.hosts = 3, .pool_size = 2, .ports = {21000}}};
    unsetenv("PADDOCK_FIRECRACKER");
    fleet after = before;
    assert_ok(
        fleet_apply_options(&after, &(fleet_options){.port = {true, 0}, .hosts = {true, 3}}, &err),
        &err);
    assert_null(changed_option(&before.settings, &after.settings));
    assert_ok(fleet_apply_options(&after, &(fleet_options){.pool_size = {true, 0}}, &err), &err);
    assert_string_equal(changed_option(&before.settings, &after.settings), "--pool-size");
    assert_int_equal(after.settings.hosts, 3);
}

static void settings_of_the_first_format_are_read(void **state)
{
    pd_autoarena pd_arena arena = {0};
    scratch_write(
        *state, "fleet.json",
        "{\"format\": 1, \"hosts\": 2, \"poolSize\": 3, \"runtime\": \"qemu\", "
        "\"allowEmulation\": false, \"imagesDir\": \"/images\", "
        "\"ports\": [8717, 20001, 20002, 20003, 20004, 20005, 20006, 20007, 20008, 20009, "
        "20010]}",
        &arena);
    fleet f;
    assert_ok(fleet_open(&f, *state, &arena, &err), &err);
    fleet_settings expected = {.hosts = 2,
                               .replicas = 1,
                               .pool_size = 3,
                               .runtime = PD_VMM_WISH_QEMU,
                               .images_dir = "/images",
                               .ports = {8717}};
    assert_null(changed_option(&expected, &f.settings));
    assert_int_equal(f.settings.ports[PORT_STORE], 20004);
    assert_int_equal(member_of(&f, &worker_kind, 2).port, 20009);
    assert_int_equal(member_of(&f, &egress_kind, 2).port, 20010);
}

static void each_listener_gets_a_port_of_its_own(void **state)
{
    (void)state;
    fleet_settings settings = {
        .hosts = FLEET_MAX_HOSTS, .replicas = FLEET_MAX_REPLICAS, .ports = {8717}};
    assert_ok(pick_ports(&settings, true, &err), &err);
    assert_int_equal(settings.ports[PORT_GATEWAY], 8717);
    for (size_t i = 1; i < PD_COUNT(settings.ports); i++) {
        assert_in_range(settings.ports[i], 20000, 32767);
        for (size_t j = 0; j < i; j++)
            assert_int_not_equal(settings.ports[i], settings.ports[j]);
    }
}

static void paths_that_would_break_a_settings_file_are_refused(void **state)
{
    (void)state;
    assert_true(path_is_plain("/srv/it's caf\xc3\xa9 #1 $x"));
    const char *refused[] = {"/a\"b", "/a\\b", "/a,b", "/a\nb", "/a\xff"};
    for (size_t i = 0; i < PD_COUNT(refused); i++)
        assert_false(path_is_plain(refused[i]));
}

static void a_kernel_option_counts_if_built_in_or_a_module(void **state)
{
    pd_autoarena pd_arena arena = {0};
    const char *path = scratch_write(
        *state, "config", "CONFIG_A=y\nCONFIG_BB=y\n# CONFIG_B is not set\nCONFIG_C=m\n", &arena);
    const char *missing = "";
    const char *const present[] = {"CONFIG_C", "CONFIG_A", NULL};
    assert_int_equal(kernel_config_find_missing(path, present, &missing), 0);
    assert_null(missing);
    const char *const lacking[] = {"CONFIG_A", "CONFIG_B", NULL};
    assert_int_equal(kernel_config_find_missing(path, lacking, &missing), 0);
    assert_string_equal(missing, "CONFIG_B");
    assert_int_equal(unlink(path), 0);
    assert_int_equal(kernel_config_find_missing(path, present, &missing), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stat_line_is_read_whatever_the_name),
        cmocka_unit_test(a_reused_pid_is_not_stopped),
        cmocka_unit_test(a_failed_program_is_quoted),
        cmocka_unit_test(options_change_only_what_they_name),
        cmocka_unit_test_in_scratch(settings_of_the_first_format_are_read),
        cmocka_unit_test_in_scratch(a_kernel_option_counts_if_built_in_or_a_module),
        cmocka_unit_test(each_listener_gets_a_port_of_its_own),
        cmocka_unit_test(paths_that_would_break_a_settings_file_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
