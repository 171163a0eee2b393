#pragma once

/* use.c */
void test_runs_a_command(void **state);
void test_moves_a_file(void **state);
void test_has_its_devices(void **state);
void test_clones_are_apart(void **state);
void test_stops_and_continues(void **state);
void test_large_shape(void **state);
void test_floor_restores_the_same_snapshot(void **state);
void test_floor_times_a_full_save(void **state);

/* capture.c */
void test_capture_generations(void **state);
void test_capture_costs_what_changed(void **state);
void test_capture_without_write_protection(void **state);
void test_freed_memory_returns_and_is_captured_once_reused(void **state);
void test_capture_keeps_streams(void **state);
void test_capture_holds_or_fails_cleanly(void **state);
void test_capture_after_a_death(void **state);
void test_capture_disk_and_boot_it(void **state);

/* ports.c */
void test_reaches_its_ports(void **state);

/* diversion.c */
void test_traffic_is_diverted_or_refused(void **state);
void test_egress_has_one_holder_at_a_time(void **state);
void test_only_tcp_and_udp_are_diverted(void **state);
void test_a_visitor_is_diverted_too(void **state);
void test_restored_connections_fail_fast(void **state);

/* proxied.c */
void test_egress_is_governed(void **state);
void test_clients_trust_the_interception_ca(void **state);

/* volumes.c */
void test_mounts_a_volume(void **state);
void test_volumes_follow_a_snapshot(void **state);
void test_volumes_outlive_a_worker(void **state);

/* remote.c */
void test_restores_before_it_is_fetched(void **state);
void test_reports_usage(void **state);
void test_knows_its_platform(void **state);
void test_memory_keeps_its_cpu_baseline(void **state);

/* life.c */
void test_delete_leaves_nothing(void **state);
void test_bad_input_leaves_nothing(void **state);
void test_adopts(void **state);
void test_outlives_pager_and_helper(void **state);
void test_is_lost_with_both_pager_and_helper(void **state);
void test_teardown_after_a_crash(void **state);

/* jail.c */
void test_vmm_is_confined(void **state);
void test_pager_is_confined(void **state);
void test_helper_serves_only_the_worker(void **state);
void test_helper_says_what_it_lacks(void **state);
void test_console_is_bounded(void **state);
void test_rates_are_limited(void **state);
