#include <unistd.h>

#include "common/base/user_text.h"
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

static void lines_are_the_same_however_they_were_saved(void **state)
{
    static const char *const files[] = {
        "# a\n\nb c",
        "\xef\xbb\xbf# a\r\n\r\nb c",
        "# a\r\rb c",
        "\t# a \n \t\n\u00a0b c\u00a0",
    };
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(files); i++) {
        const char *path = scratch_write(*state, "lines", files[i], &arena);
        char **lines = pd_file_read_lines(path, PD_KIB, &arena, NULL);
        assert_non_null(lines);
        assert_string_equal(lines[0], "# a");
        assert_string_equal(lines[1], "");
        assert_string_equal(lines[2], "b c");
        assert_null(lines[3]);
    }
}

static void utf16_is_refused_by_name(void **state)
{
    pd_autoarena pd_arena arena = {0};
    pd_error err;
    const char *path = scratch_write(*state, "wide", "\xff\xfe\x2d\x4e", &arena);
    assert_null(pd_file_read_lines(path, PD_KIB, &arena, &err));
    assert_contains(err.message, "wide: it is UTF-16");
    assert_null(pd_text_of_file("a\0b\0", 4, &arena, &err));
    assert_contains(err.message, "it is UTF-16");
}

static void only_a_file_in_utf16_is_refused_as_such(void **state)
{
    static const struct {
        const char *start;
        int result;
    } cases[] = {
        {"\xff\xfe", -1}, {"\xfe\xff", -1}, {"-\0", -1},     {"\0-", -1},
        {"--", 0},        {"\xef\xbb", 0},  {"\x30\x82", 0}, {"\0\0", 0},
    };
    pd_autoarena pd_arena arena = {0};
    const char *path = scratch_write(*state, "ca.pem", "", &arena);
    assert_int_equal(pd_refuse_utf16(path, NULL), 0);
    assert_int_equal(pd_refuse_utf16("/no/such/file", NULL), 0);
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_error err;
        assert_ok(pd_file_replace(AT_FDCWD, path, cases[i].start, 2, 0600, false, &err), &err);
        assert_int_equal(pd_refuse_utf16(path, &err), cases[i].result);
        if (cases[i].result < 0)
            assert_contains(err.message, "ca.pem is UTF-16");
    }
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
        cmocka_unit_test_in_scratch(lines_are_the_same_however_they_were_saved),
        cmocka_unit_test_in_scratch(utf16_is_refused_by_name),
        cmocka_unit_test_in_scratch(only_a_file_in_utf16_is_refused_as_such),
        cmocka_unit_test_in_scratch(a_failed_replacement_leaves_nothing),
        cmocka_unit_test_in_scratch(removing_a_tree_follows_no_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
