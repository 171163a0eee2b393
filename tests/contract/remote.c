/* What the worker needs in order to keep snapshots elsewhere. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/reason.h"
#include "services/host-worker/launch/cpu.h"
#include "services/host-worker/runtime/memory.h"
#include "tests/contract/guest.h"
#include "tests/contract/tests.h"

/* Static, because a failed assertion leaves the threads running. */
static struct {
    snapshot copy;
    int sources[PART_COUNT];
    atomic_bool done;
    atomic_uint_fast64_t fetched_bytes;
    vm *restored;
    pd_error failure;
} lazy;

static void supply(const pager_fetch *fetch)
{
    char id[PD_ID_SIZE];
    file_part part;
    pd_assert(snapshot_file_parse(fetch->image_id, id, &part));
    size_t length = fetch->extent.length;
    pd_autofree void *data = pd_alloc(length);
    pd_assert(pread(lazy.sources[part], data, length, (off_t)fetch->extent.offset) ==
              (ssize_t)length);
    pager_supply(runtime_pager(the_host.rt), fetch->image_id, &(pager_piece){fetch->extent, data},
                 1, NULL);
    lazy.fetched_bytes += length;
}

static void *serve_fetches(void *first)
{
    supply(first);
    for (pager_fetch fetch; !lazy.done;)
        if (pager_next_fetch(runtime_pager(the_host.rt), 100, &fetch, NULL) == 0)
            supply(&fetch);
    return NULL;
}

static void *restore_copy(void *unused)
{
    lazy.restored = vm_restore(the_host.rt, "lazy", lazy.copy.id, &lazy.copy.shape, &lazy.failure);
    return unused;
}

static void attach_copy(void)
{
    lazy.copy = the_snapshot;
    pd_random_id(lazy.copy.id);
    pd_error err;
    for (file_part part = 0; part < PART_COUNT; part++) {
        assert_ok(runtime_open_part(the_host.rt, the_snapshot.id, part, &lazy.sources[part], &err),
                  &err);
        assert_ok(pager_attach(runtime_pager(the_host.rt), snapshot_file(lazy.copy.id, part).text,
                               (uint64_t)lseek(lazy.sources[part], 0, SEEK_END), &err),
                  &err);
    }
}

void test_restores_before_it_is_fetched(void **state)
{
    (void)state;
    attach_copy();
    pthread_t restorer, fetcher;
    assert_int_equal(pthread_create(&restorer, NULL, restore_copy, NULL), 0);
    static pager_fetch first;
    pd_error err;
    assert_ok(pager_next_fetch(runtime_pager(the_host.rt), SESSION_PATIENCE_MS, &first, &err),
              &err);
    /* That VMM now waits for its first bytes, and must hold up no other. */
    guest_destroy(guest_restore(&the_snapshot));

    assert_int_equal(pthread_create(&fetcher, NULL, serve_fetches, &first), 0);
    pthread_join(restorer, NULL);
    guest *one = guest_of(lazy.restored, &lazy.failure);
    one->shape = lazy.copy.shape;
    assert_string_equal(guest_shell(one, "cat /dev/shm/from-the-template"), "saved\n");
    guest_capture(one, &(capture_options){0});
    snapshot second = guest_capture(one, &(capture_options){0});
    assert_true(lazy.fetched_bytes < the_snapshot.shape.memory_mib * PD_MIB * 3 / 4);
    guest *child = guest_restore(&second);
    assert_string_equal(guest_shell(child, "cat /dev/shm/from-the-template"), "saved\n");

    guest_destroy(child);
    guest_destroy(one);
    lazy.done = true;
    pthread_join(fetcher, NULL);
    for (file_part part = 0; part < PART_COUNT; part++)
        pd_close(&lazy.sources[part]);
}

static uint64_t touched_bytes(guest *one)
{
    pd_autobuffer pd_buffer extents = {0};
    pd_error err;
    assert_ok(vm_touched_memory(one->machine, &extents, &err), &err);
    return extents_total(&extents);
}

void test_reports_usage(void **state)
{
    (void)state;
    guest *one = guest_restore(&the_snapshot);
    vm_usage before, after;
    pd_error err;
    assert_ok(vm_read_usage(one->machine, &before, &err), &err);
    uint64_t touched = touched_bytes(one);
    assert_in_range(touched, 1, the_snapshot.shape.memory_mib * PD_MIB / 2);

    guest_shell(one,
                "head -c 16M /dev/zero >/dev/shm/file; head -c 1M /dev/urandom >file; sync file; "
                "(: </dev/tcp/" MACHINE_TAP_ADDRESS "/9) 2>&1 | grep refused");
    assert_ok(vm_read_usage(one->machine, &after, &err), &err);
    assert_true(after.cpu_us > before.cpu_us);
    assert_true(after.disk_written_bytes >= before.disk_written_bytes + PD_MIB);
    assert_true(after.network_bytes > before.network_bytes);
    assert_true(touched_bytes(one) >= touched + 12 * PD_MIB);

    kill_and_await(vm_pid(one->machine));
    assert_int_equal(vm_read_usage(one->machine, &after, &err), -1);
    assert_int_equal(err.code, PD_UNAVAILABLE);
}

static const char *cpu_flags(guest *one)
{
    return guest_shell(one, "echo $(grep -m 1 ^flags /proc/cpuinfo) ''");
}

void test_memory_keeps_its_cpu_baseline(void **state)
{
    (void)state;
    if (strcmp(runtime_describe(the_host.rt)->name, "qemu-emulated") == 0) {
        print_message("an emulated CPU has no baseline\n");
        skip();
    }
    pd_error err;
    if (cpu_baseline_check(CPU_V2, &err) < 0) {
        print_message("%s\n", err.message);
        skip();
    }
    /* That of deployments, where the CPU allows it. No baseline has RDTSCP. */
    cpu_baseline level = cpu_baseline_check(CPU_V3, NULL) == 0 ? CPU_V3 : CPU_V2;
    const char *name = cpu_baseline_names[level];
    print_message("baseline: %s\n", name);
    assert_contains(cpu_flags(guest_restore(&the_snapshot)), " rdtscp ");
    guests_destroy_all(NULL);
    host_restart_helper((const char *[]){text_of("--runtime-cpu-baseline=%s", name), NULL});
    snapshot modest = {.shape = the_snapshot.shape};
    snapshot_make(&modest);
    Paddock__Internal__V1__Platform *saved = runtime_platform(the_host.rt, &the_host.arena);
    assert_string_equal(saved->cpu_baseline, name);
    guests_destroy_all(NULL);

    host_restart_helper(NULL);
    guest *one = guest_of(
        vm_restore_from(the_host.rt, "modest", modest.id, &modest.shape, saved, &err), &err);
    assert_contains(cpu_flags(one), " aes ");
    assert_int_equal(strstr(cpu_flags(one), " avx ") != NULL, level == CPU_V3);
    assert_null(strstr(cpu_flags(one), " rdtscp "));
    /* The guest read those flags as it booted, so only this shows the CPU that it has now. */
    if (!host_runs_firecracker()) {
        pd_autobuffer pd_buffer words = {0};
        become_root();
        pd_file_read(AT_FDCWD, text_of("/proc/%d/cmdline", vm_pid(one->machine)), PD_MIB, &words,
                     NULL);
        become_worker();
        assert_non_null(memmem(words.data, words.length, "qemu64,enforce,+pni", 19));
    }
}

void test_knows_its_platform(void **state)
{
    (void)state;
    Paddock__Internal__V1__Platform *platform = runtime_platform(the_host.rt, &the_host.arena);
    assert_string_equal(text_of("%s\n", platform->guest_kernel),
                        read_text(text_of("%s/kernel-release", the_host.settings.images_dir)));
    assert_int_equal(platform->n_cpu_features == 0,
                     strcmp(platform->runtime, "qemu-emulated") == 0);
    pd_error err;
    assert_ok(runtime_check_platform(the_host.rt, platform, &err), &err);
    platform->machine_revision--;
    assert_ok(runtime_check_platform(the_host.rt, platform, &err), &err);
    platform->machine_revision = MACHINE_REVISION + 1;
    assert_int_equal(runtime_check_platform(the_host.rt, platform, &err), -1);
    assert_true(pd_error_is(&err, PD_REASON_MEMORY_NOT_LOADABLE));
}
