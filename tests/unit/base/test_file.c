#include <unistd.h>

#include "tests/unit/scratch.h"

static void a_file_is_read_up_to_its_limit(void **state)
{
    pd_autoarena pd_arena arena = {0};
    const char *path = scratch_write(*state, "file", "12345", &arena);
    pd_autobuffer pd_buffer text = {0};
    pd_error err;
    assert_ok(pd_file_read(AT_FDCWD, path, 5, &text, &err), &err);
    assert_string_equal(pd_buffer_text(&text), "12345");
    assert_int_equal(pd_file_read(AT_FDCWD, path, 4, &text, &err), -1);
    assert_contains(err.message, "limit of 4 bytes");
    assert_int_equal(pd_file_read(AT_FDCWD, "/dev/zero", PD_MIB, &text, &err), -1);
}

static void a_failed_replacement_leaves_nothing(void **state)
{
    pd_autoarena pd_arena arena = {0};
    const char *folder = pd_arena_format(&arena, "%s/taken", (char *)*state);
    pd_error err;
    assert_ok(pd_directory_make(folder, 0700, &err), &err);
    assert_int_equal(pd_file_replace(AT_FDCWD, folder, "x", 1, 0600, true, &err), -1);

    size_t count;
    char **names = pd_directory_list(AT_FDCWD, *state, &arena, &count, &err);
    assert_non_null(names);
    assert_int_equal(count, 1);
    assert_string_equal(names[0], "taken");
}

static void removing_a_tree_follows_no_link(void **state)
{
    pd_autoarena pd_arena arena = {0};
    const char *kept = scratch_write(*state, "kept", "", &arena);
    const char *tree = pd_arena_format(&arena, "%s/tree", (char *)*state);
    pd_error err;
    assert_ok(pd_directory_make(pd_arena_format(&arena, "%s/a/b", tree), 0700, &err), &err);
    assert_int_equal(symlink(*state, pd_arena_format(&arena, "%s/a/link", tree)), 0);

    assert_ok(pd_tree_remove(AT_FDCWD, tree, &err), &err);
    assert_int_equal(access(tree, F_OK), -1);
    assert_int_equal(access(kept, F_OK), 0);
    assert_ok(pd_tree_remove(AT_FDCWD, tree, &err), &err);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_in_scratch(a_file_is_read_up_to_its_limit),
        cmocka_unit_test_in_scratch(a_failed_replacement_leaves_nothing),
        cmocka_unit_test_in_scratch(removing_a_tree_follows_no_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
