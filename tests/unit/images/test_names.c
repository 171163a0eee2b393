#include "common/base/text.h"
#include "services/template-builder/oci/login.h"
#include "services/template-builder/oci/reference.h"
#include "tests/unit/unit.h"

#define HEX "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static const char *spell(const char *text, const char *default_registry, pd_arena *arena)
{
    reference name;
    pd_error err;
    assert_ok(reference_parse(text, default_registry, arena, &name, &err), &err);
    return pd_arena_format(arena, "%s %s %s %s", name.registry, name.repository,
                           name.tag ? name.tag : "-", name.digest ? name.digest : "-");
}

static void references_are_read_as_docker_reads_them(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"python", "hub library/python latest -"},
        {" python:3.12-Slim_x\r\n", "hub library/python 3.12-Slim_x -"},
        {"team/a.b__c--d", "hub team/a.b__c--d latest -"},
        {"localhost/app", "localhost app latest -"},
        {"localhost:5000", "hub library/localhost 5000 -"},
        {"Registry.Example.com:5000/a/b/c:1", "registry.example.com:5000 a/b/c 1 -"},
        {"192.0.2.1/app@sha256:" HEX, "192.0.2.1 app - sha256:" HEX},
        {"app:1@sha256:" HEX, "hub library/app 1 sha256:" HEX},
        {"hub/app", "hub hub/app latest -"},
    };
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        assert_string_equal(spell(cases[i][0], REGISTRY_HUB, &arena), cases[i][1]);
    assert_string_equal(spell("python", "Own.Test", &arena), "own.test python latest -");
}

static void a_pinned_name_means_the_same_under_any_default(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    reference name;
    assert_int_equal(reference_parse("python:3", REGISTRY_HUB, &arena, &name, NULL), 0);
    assert_string_equal(spell(reference_pin(&name, "sha256:" HEX, &arena), "own.test", &arena),
                        "hub library/python - sha256:" HEX);
    assert_string_equal(registry_name_parse(registry_authority(REGISTRY_HUB), &arena),
                        REGISTRY_HUB);
}

static void a_bad_reference_is_told_what_is_wrong(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "a repository"},
        {"Python", "lower-case"},
        {"a//b", "a repository"},
        {"a/../b", "a repository"},
        {"a.test/", "a repository"},
        {"a b", "a repository"},
        {"a?x=1", "a repository"},
        {"a___b", "a repository"},
        {"a:", "a tag"},
        {"a:.x", "a tag"},
        {"a:b\r\nX: y", "a tag"},
        {"a:" HEX HEX "0", "a tag"},
        {"a@sha256:12", "a digest"},
        {"a@sha256:" HEX "0", "a digest"},
        {"a.test:0/b", "a registry"},
        {"a.test:99999/b", "a registry"},
        {"0x7f.1/b", "a registry"},
        {"[::1]:5000/b", "a registry"},
        {"a%2e.test/b", "a registry"},
        {"https://me:secret@a.test/b", "scheme"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_autoarena pd_arena arena = {0};
        pd_error err = {0};
        reference_parse(cases[i][0], REGISTRY_HUB, &arena, &(reference){0}, &err);
        assert_contains(err.message, cases[i][1]);
        assert_int_equal(err.code, PD_INVALID_ARGUMENT);
        assert_null(strstr(err.message, "secret"));
    }
}

/* The client takes that for granted. */
static void every_accepted_reference_makes_a_url(void **state)
{
    (void)state;
    static const char *const parts[] = {"a", "Z", "0", "1", "x",        ".",         ".",
                                        ":", "/", "/", "-", "_",        "%",         "[",
                                        "]", "#", "?", " ", "\xc3\xa9", "127.0.0.1", "080"};
    int accepted = 0;
    for (uint64_t seed = 1, round = 0; round < 30000; round++) {
        pd_autoarena pd_arena arena = {0};
        pd_autobuffer pd_buffer text = {0};
        for (uint64_t length = 1 + next_random(&seed) % 6; length--;)
            pd_buffer_append_text(&text, parts[next_random(&seed) % PD_COUNT(parts)]);
        pd_buffer_append_text(&text, "/a");
        reference name;
        if (reference_parse(pd_buffer_text(&text), "own.test", &arena, &name, NULL) < 0)
            continue;
        assert_true(uplink_registry_url(&(uplink){0}, name.registry, &arena).secure);
        accepted++;
    }
    assert_true(accepted > 100);
}

static void challenges_are_read_in_all_their_forms(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        login_challenge expected;
    } cases[] = {
        {"Bearer realm=\"https://a.test/t\",service=\"s\",scope=\"x:y:pull,push\"",
         {false, true, "https://a.test/t", "s"}},
        {"Basic realm=\"no\", BEARER Service = s, Realm=\"a\\\"b, c\"",
         {true, true, "a\"b, c", "s"}},
        {"Bearer realm=a, Basic realm=\"no\"", {true, true, "a"}},
        {"Bearer realm=\"open\\", {false, true, "open\\"}},
        {"Negotiate abc==", {0}},
        {"=,=\"", {0}},
        {NULL, {0}},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_autoarena pd_arena arena = {0};
        login_challenge found = login_read_challenge(cases[i].text, &arena);
        assert_int_equal(found.basic, cases[i].expected.basic);
        assert_int_equal(found.bearer, cases[i].expected.bearer);
        assert_true(pd_text_equal(found.realm, cases[i].expected.realm));
        assert_true(pd_text_equal(found.service, cases[i].expected.service));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(references_are_read_as_docker_reads_them),
        cmocka_unit_test(a_pinned_name_means_the_same_under_any_default),
        cmocka_unit_test(a_bad_reference_is_told_what_is_wrong),
        cmocka_unit_test(every_accepted_reference_makes_a_url),
        cmocka_unit_test(challenges_are_read_in_all_their_forms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
