#include "common/base/text.h"
#include "common/policy/match.h"
#include "common/policy/secret_name.h"
#include "tests/unit/policy/samples.h"
#include "tests/unit/unit.h"

static void names_from_the_wire_are_plain_names(void **state)
{
    (void)state;
    char host[PD_HOST_SIZE];
    assert_true(pd_host_from_wire("_Srv.A-1.Test.:443", 14, host));
    assert_string_equal(host, "_srv.a-1.test");
    assert_true(pd_host_from_wire("1.2.3.0xg", 9, host));
    assert_false(pd_host_from_wire("a.test\0.b.test", 14, host));

    static const char *const refused[] = {
        "",      ".",          "a..test",    ".a.test", "a.test..", "a b",   "*.test",    "a:80",
        "127.1", "0x7F000001", "2130706433", "a.0x",    "1.2.3.4.", "[::1]", "\xc3\xa9.a"};
    for (size_t i = 0; i < PD_COUNT(refused); i++)
        if (pd_host_from_wire(refused[i], strlen(refused[i]), host))
            fail_msg("'%s' passed", refused[i]);

    char longest[PD_HOST_SIZE];
    memset(longest, 'a', sizeof longest);
    assert_true(pd_host_from_wire(longest, 63, host));
    assert_false(pd_host_from_wire(longest, 64, host));
    longest[63] = longest[127] = longest[191] = '.';
    assert_true(pd_host_from_wire(longest, 253, host));
    assert_false(pd_host_from_wire(longest, 254, host));
}

static void a_wildcard_matches_whole_labels_below(void **state)
{
    (void)state;
    assert_true(pd_host_matches("*.a.test", "x.a.test"));
    assert_true(pd_host_matches("*.a.test", "y.x.a.test"));
    assert_true(pd_host_matches("*", "a"));
    assert_false(pd_host_matches("*.a.test", "a.test"));
    assert_false(pd_host_matches("*.a.test", "xa.test"));
    assert_false(pd_host_matches("*.a.test", "x.a.test.b.test"));
    assert_false(pd_host_matches("a.test", "x.a.test"));
}

/* Snapshots hold these. "a" has FNV-1a's published test value, af63dc4c8601ec8c. */
static void stand_ins_never_change(void **state)
{
    (void)state;
    assert_int_equal(pd_stand_in_address("a"),
                     0xf0000000 | ((0xaf63dc4c ^ 0x8601ec8c) & 0x07ffffff));
    assert_true(pd_is_stand_in(pd_stand_in_address("b.test")));
    assert_false(pd_is_stand_in(address_of("248.0.0.0")));
    assert_false(pd_is_stand_in(address_of("239.255.255.255")));
}

static void paths_match_only_if_every_server_would_agree(void **state)
{
    (void)state;
    enum { NO = PD_PATH_DIFFERS, MAYBE = PD_PATH_AMBIGUOUS, YES = PD_PATH_MATCHES };
    static const struct {
        const char *pattern, *path;
        int expected;
    } cases[] = {
        {"/a", "/a", YES},
        {"/a", "/ab", NO},
        {"/a/*", "/a/b", YES},
        {"/a/*", "/a/b/c", NO},
        {"/a/*.git/**", "/a/x.git/info/refs", YES},
        {"/a/**", "/a/", YES},
        {"/a/**", "/ab/c", NO},
        {"/**/key", "/key", YES},
        {"/**/key", "/a/b/key", YES},
        {"/**/key", "/monkey", NO},
        {"/**", "/../%zz", YES},
        {"/admin", "/%61dmin", YES},
        {"/a b/\xc3\xa9", "/a%20b/%C3%a9", YES},
        {"/a%2A", "/a*", YES},
        {"/a%2A", "/ab", NO},
        /* Escaped slashes are fine where they cannot matter, or where the pattern has them. */
        {"/npm/**", "/npm/@scope%2fname", YES},
        {"/p/acme%2Fapp/**", "/p/acme%2fapp/issues", YES},
        {"/admin/**", "/npm/@scope%2fname", NO},
        {"/a/**", "/a/x...y/.b", YES},
        {"/a/**", "/a/100%25", YES},
        {"/a/*", "/a/b%2Fc", MAYBE},
        {"/admin/**", "/admin%2Fx", MAYBE},
        {"/admin/**", "/admin\\x", MAYBE},
        {"/admin/**", "//admin/x", MAYBE},
        {"/admin/**", "/admin;v=1/x", MAYBE},
        {"/admin/**", "/;/admin/x", MAYBE},
        {"/admin/**", "/ADMIN/x", MAYBE},
        {"/admin/**", "/admin", MAYBE},
        {"/admin", "/admin/", MAYBE},
        {"/admin", "/admin#x", MAYBE},
        {"/admin", "/%2561dmin", MAYBE},
        {"/admin", "/%252561dmin", MAYBE},
        {"/admin", "/admin%00", MAYBE},
        {"/admin", "/%u0061dmin", MAYBE},
        {"/admin", "admin", MAYBE},
        {"/**.txt", "/key%3F.txt", MAYBE},
        {"/a/**", "/a/../b", MAYBE},
        {"/a/**", "/a/..", MAYBE},
        {"/a/**", "/a/%2e%2E/b", MAYBE},
        {"/a/**", "/a/..%2fb", MAYBE},
        {"/a/**", "/a/..;/b", MAYBE},
        {"/a/**", "/a/%252e%252e/b", MAYBE},
        {"/a/**", "/a/%c0%ae%c0%ae/b", MAYBE},
        {"/b/**", "/a/../b/c", MAYBE},
        {"/b/**", "/./b/c", MAYBE},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        int result = pd_path_matches(cases[i].pattern, cases[i].path);
        if (result != cases[i].expected)
            fail_msg("%s on %s gives %d", cases[i].pattern, cases[i].path, result);
    }
}

/* By backtracking. `before` is the pattern's last character. */
static bool slow_glob(const char *pattern, const char *path, char before)
{
    if (*pattern != '*')
        return *pattern == *path && (!*path || slow_glob(pattern + 1, path + 1, *pattern));
    bool across = pattern[1] == '*';
    if (across && before == '/' && pattern[2] == '/' && slow_glob(pattern + 3, path, '/'))
        return true;
    for (;; path++) {
        if (slow_glob(pattern + 1 + across, path, '*'))
            return true;
        if (!*path || (*path == '/' && !across))
            return false;
    }
}

static char *random_path(uint64_t *seed, const char *const *parts, size_t count, pd_arena *arena)
{
    char *text = "/";
    for (uint64_t left = next_random(seed) % 7; left > 0; left--)
        text = pd_arena_format(arena, "%s%s", text, parts[next_random(seed) % count]);
    return text;
}

static void plain_paths_match_as_backtracking_would(void **state)
{
    (void)state;
    static const char *const parts[] = {"a", "b", "/", "a/", "*", "**", "/**/"};
    uint64_t seed = 1;
    int matches = 0;
    for (int i = 0; i < 20000; i++) {
        pd_autoarena pd_arena arena = {0};
        const char *pattern = random_path(&seed, parts, PD_COUNT(parts), &arena);
        const char *path = random_path(&seed, parts, 4, &arena);
        if (strstr(pattern, "***") || strstr(path, "//"))
            continue;
        bool expected = slow_glob(pattern, path, 0);
        if ((pd_path_matches(pattern, path) == PD_PATH_MATCHES) != expected)
            fail_msg("%s on %s", pattern, path);
        matches += expected;
    }
    assert_true(matches > 500);
}

static void the_pattern_for_a_path_matches_it_and_holds_nothing_special(void **state)
{
    (void)state;
    static const char *const parts[] = {"a",  "/", "*", "%2F", ";",  "'",  "$(", "`",   " ",
                                        "\\", "#", ".", "%25", "41", "\"", "\n", "\xff"};
    uint64_t seed = 2;
    int made = 0;
    for (int i = 0; i < 5000; i++) {
        pd_autoarena pd_arena arena = {0};
        const char *path = random_path(&seed, parts, PD_COUNT(parts), &arena);
        const char *pattern = pd_path_pattern_for(path, &arena);
        if (pattern && (pd_path_matches(pattern, path) != PD_PATH_MATCHES ||
                        strpbrk(pattern, "*;'$(` \\#\"\n\xff")))
            fail_msg("%s for %s", pattern, path);
        made += pattern != NULL;
    }
    assert_true(made > 2000);
}

/* Backtracking would not end. */
static void many_stars_are_no_burden(void **state)
{
    (void)state;
    char pattern[PD_MAX_PATH_PATTERN + 1] = "/", path[PD_MAX_MATCHED_PATH + 2] = "/";
    for (size_t i = 1; i < PD_MAX_PATH_PATTERN - 1; i++)
        pattern[i] = i % 2 ? '*' : 'a';
    pattern[PD_MAX_PATH_PATTERN - 1] = 'b';
    memset(path + 1, 'a', PD_MAX_MATCHED_PATH - 1);
    assert_int_equal(pd_path_matches(pattern, path), PD_PATH_DIFFERS);
    path[PD_MAX_MATCHED_PATH - 1] = 'b';
    assert_int_equal(pd_path_matches(pattern, path), PD_PATH_MATCHES);
    path[PD_MAX_MATCHED_PATH] = 'b';
    assert_int_equal(pd_path_matches(pattern, path), PD_PATH_AMBIGUOUS);
}

static void secrets_have_plain_names(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    pd_error err;
    assert_string_equal(pd_secret_placeholder("My_Key-1", &arena), "paddock.my_key-1.placeholder");
    assert_ok(pd_secret_name_check(pd_arena_format(&arena, "%0128d", 1), &err), &err);
    assert_int_equal(pd_secret_name_check(pd_arena_format(&arena, "%0129d", 1), &err), -1);
    assert_int_equal(pd_secret_name_check("", &err), -1);
    assert_int_equal(pd_secret_name_check("KEY=made-up", &err), -1);
    assert_null(strstr(err.message, "made-up"));

    char name[PD_MAX_SECRET_NAME + 1];
    assert_string_equal(pd_secret_reference_read("${secrets.Key} x", name), " x");
    assert_string_equal(name, "Key");
    assert_null(pd_secret_reference_read("${secrets.}", name));
    assert_null(pd_secret_reference_read("${secrets.Key", name));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_from_the_wire_are_plain_names),
        cmocka_unit_test(a_wildcard_matches_whole_labels_below),
        cmocka_unit_test(stand_ins_never_change),
        cmocka_unit_test(paths_match_only_if_every_server_would_agree),
        cmocka_unit_test(plain_paths_match_as_backtracking_would),
        cmocka_unit_test(the_pattern_for_a_path_matches_it_and_holds_nothing_special),
        cmocka_unit_test(many_stars_are_no_burden),
        cmocka_unit_test(secrets_have_plain_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
