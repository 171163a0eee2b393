#include <archive.h>
#include <archive_entry.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/template/follow.h"
#include "cli/template/pack.h"
#include "tests/unit/scratch.h"

static bool excludes(const char *lines, const char *path)
{
    pd_cleanup(ignore_done) ignore_rules rules = {0};
    pd_autofree char *copy = pd_strdup(lines);
    pd_error err;
    for (char *rest = copy; rest;)
        assert_ok(ignore_add(&rules, strsep(&rest, "\n"), &err), &err);
    return ignore_excludes(&rules, path);
}

static void dockerignore_has_dockers_rules(void **state)
{
    (void)state;
    /* The rules, a path that they exclude, and one that they keep. */
    static const char *const cases[][3] = {
        {"a", "a/b/c", "ab"},
        {"/./a//b/", "a/b", "x/a/b"},
        {"x/../a", "a", "x"},
        {"#a\nb", "b", "#a"},
        {"*.md", ".a.md", "docs/a.md"},
        {"*/temp*", "a/temporary/b", "a/b/temp"},
        {"temp?", "temp\xc3\xa9", "temp"},
        {"**/*.go", "a.go", "a.gone"},
        {"a/**/b", "a/x/y/b", "a/xb"},
        {"a/**", "a/b", "a"},
        {"[^a-c]", "d", "b"},
        {"a+(b)|\\*.$", "a+(b)|*.$", "a+(b)|x.$"},
        {"*.md\n!README*.md\nREADME-secret.md", "README-secret.md", "README.md"},
        {"*\n! src/keep", "src/other", "src/keep/a"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        assert_true(excludes(cases[i][0], cases[i][1]));
        assert_false(excludes(cases[i][0], cases[i][2]));
    }
    pd_error err;
    assert_int_equal(ignore_add(&(ignore_rules){0}, "a[b", &err), -1);
    assert_contains(err.message, "'a[b' is no pattern");
    assert_false(excludes("# caf\xe9", "a"));
    assert_int_equal(ignore_add(&(ignore_rules){0}, "caf\xe9", &err), -1);
    assert_contains(err.message, "is not UTF-8");
}

static void a_context_holds_what_is_not_ignored_and_follows_no_link(void **state)
{
    pd_autoarena pd_arena arena = {0};
    const char *folder = *state;
    pd_error err;
    assert_ok(pd_directory_make(pd_arena_format(&arena, "%s/logs", folder), 0755, &err), &err);
    scratch_write(folder, "logs/kept", "1", &arena);
    scratch_write(folder, "logs/other", "2", &arena);
    assert_int_equal(symlink("/etc", pd_arena_format(&arena, "%s/link", folder)), 0);
    assert_int_equal(mkfifo(pd_arena_format(&arena, "%s/pipe", folder), 0600), 0);
    const char *file =
        scratch_write(folder, ".dockerignore", "\xef\xbb\xbflogs \r\n\r\n!logs/kept\r\n", &arena);
    pd_cleanup(ignore_done) ignore_rules rules = {0};
    pd_autoclose int fd = memfd_create("context", MFD_CLOEXEC);
    assert_ok(ignore_read(&rules, file, &err), &err);
    assert_ok(pack_context(folder, &rules, fd, &err), &err);

    struct archive *tar = archive_read_new();
    archive_read_support_filter_zstd(tar);
    archive_read_support_format_tar(tar);
    lseek(fd, 0, SEEK_SET);
    assert_int_equal(archive_read_open_fd(tar, fd, 4096), ARCHIVE_OK);
    const char *names = "";
    for (struct archive_entry *entry; archive_read_next_header(tar, &entry) == ARCHIVE_OK;)
        names = pd_arena_format(&arena, "%s%s ", names, archive_entry_pathname(entry));
    archive_read_free(tar);
    assert_string_equal(names, ".dockerignore link logs/kept ");
}

static void a_log_line_loses_its_colours_and_earlier_progress(void **state)
{
    (void)state;
    Paddock__V1__BuildLogEntry entry = PADDOCK__V1__BUILD_LOG_ENTRY__INIT;
    entry.output = true;
    entry.text = "10%\r\033[1;32m100%\033[0m\tdone\033[\r";
    pd_autobuffer pd_buffer line = {0};
    format_log_entry(&line, &entry);
    assert_string_equal(pd_buffer_text(&line), "    100%    done\033[");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dockerignore_has_dockers_rules),
        cmocka_unit_test_in_scratch(a_context_holds_what_is_not_ignored_and_follows_no_link),
        cmocka_unit_test(a_log_line_loses_its_colours_and_earlier_progress),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
