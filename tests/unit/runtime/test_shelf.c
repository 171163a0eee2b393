#include <sys/stat.h>
#include <unistd.h>

#include "services/host-worker/helper/shelf.h"
#include "tests/unit/scratch.h"

/* Installs a VMM in place of the last, as a package manager would, and starts a helper on it. */
static size_t install(const char *folder, pd_vmm_version version, const char *program,
                      pd_arena *arena, vmm_copy others[2])
{
    const shelf copies = {folder, PD_VMM_QEMU_KVM};
    vmm_copy installed = {version, {arena}};
    pd_root_files_add(&installed.files, scratch_write(folder, "vmm", program, arena), "/lib/vmm");
    pd_error err;
    assert_ok(shelf_put(&copies, &installed, &err), &err);
    return shelf_take(&copies, version, 2, arena, others);
}

static void assert_holds(const vmm_copy *copy, unsigned patch, const char *program)
{
    pd_autobuffer pd_buffer text = {0};
    pd_error err;
    assert_int_equal(copy->version.patch, patch);
    assert_string_equal(copy->files.first->target, "/lib/vmm");
    assert_null(copy->files.first->next);
    assert_ok(pd_file_read(AT_FDCWD, copy->files.first->source, PD_KIB, &text, &err), &err);
    assert_string_equal(pd_buffer_text(&text), program);
}

static void keeps_the_last_patch_of_a_series(void **state)
{
    pd_autoarena pd_arena arena = {0};
    vmm_copy others[2];
    assert_int_equal(install(*state, (pd_vmm_version){7, 2, 1}, "flawed", &arena, others), 0);
    assert_int_equal(install(*state, (pd_vmm_version){7, 2, 2}, "mended", &arena, others), 0);
    assert_int_equal(install(*state, (pd_vmm_version){8, 0, 3}, "later", &arena, others), 1);
    assert_holds(&others[0], 2, "mended");
    /* An upgrade that is taken back. */
    assert_int_equal(install(*state, (pd_vmm_version){7, 2, 2}, "mended", &arena, others), 1);
    assert_holds(&others[0], 3, "later");
}

static void removes_what_has_gone_unused_longest(void **state)
{
    pd_autoarena pd_arena arena = {0};
    vmm_copy others[2];
    const unsigned majors[] = {9, 7, 8};
    for (size_t i = 0; i < PD_COUNT(majors); i++) {
        install(*state, (pd_vmm_version){majors[i], 0, majors[i]}, "vmm", &arena, others);
        const char *list =
            pd_arena_format(&arena, "%s/qemu-kvm-%u.0/contents", (char *)*state, majors[i]);
        const struct timespec times[] = {{(time_t)i}, {(time_t)i}};
        assert_int_equal(utimensat(AT_FDCWD, list, times, 0), 0);
    }
    assert_int_equal(install(*state, (pd_vmm_version){10, 0, 0}, "vmm", &arena, others), 2);
    assert_holds(&others[0], 8, "vmm");
    assert_holds(&others[1], 7, "vmm");
    assert_int_equal(access(pd_arena_format(&arena, "%s/qemu-kvm-9.0", (char *)*state), F_OK), -1);
}

static void leaves_out_a_damaged_copy_and_another_runtimes(void **state)
{
    pd_autoarena pd_arena arena = {0};
    vmm_copy others[2];
    const pd_vmm_version later = {8, 0, 0};
    install(*state, (pd_vmm_version){7, 2, 1}, "whole", &arena, others);
    assert_int_equal(shelf_take(&(shelf){*state, PD_VMM_FIRECRACKER}, later, 0, &arena, others), 0);
    assert_int_equal(install(*state, later, "later", &arena, others), 1);

    scratch_write(*state, "qemu-kvm-7.2/lib/vmm", "cut", &arena);
    assert_int_equal(install(*state, later, "later", &arena, others), 0);
    const char *const lists[] = {"", "paddock-vmm 1", "paddock-vmm 2\n7.2.1\n"};
    for (size_t i = 0; i < PD_COUNT(lists); i++) {
        scratch_write(*state, "qemu-kvm-7.2/contents", lists[i], &arena);
        assert_int_equal(install(*state, later, "later", &arena, others), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_in_scratch(keeps_the_last_patch_of_a_series),
        cmocka_unit_test_in_scratch(removes_what_has_gone_unused_longest),
        cmocka_unit_test_in_scratch(leaves_out_a_damaged_copy_and_another_runtimes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
