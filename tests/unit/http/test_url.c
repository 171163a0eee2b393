#include "common/http/url.h"
#include "tests/unit/unit.h"

static void a_path_is_split_before_it_is_decoded(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    pd_url_path path;
    pd_error err;
    assert_ok(pd_url_parse_path("/templates//team%2Fa+b%3adefault/", &arena, &path, &err), &err);
    assert_int_equal(path.count, 2);
    assert_string_equal(path.segments[0], "templates");
    assert_string_equal(path.segments[1], "team/a+b:default");
}

static void a_query_keeps_order_and_repeats(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    pd_url_query query;
    pd_error err;
    assert_ok(pd_url_parse_query("a=1+2%20%2B&&flag&a=x=y&e=", &arena, &query, &err), &err);
    assert_int_equal(query.count, 4);
    assert_string_equal(pd_url_query_get(&query, "a"), "1 2 +");
    assert_string_equal(pd_url_query_get(&query, "flag"), "");
    assert_string_equal(query.parameters[2].value, "x=y");
    assert_string_equal(pd_url_query_get(&query, "e"), "");
    assert_null(pd_url_query_get(&query, "b"));
}

static void broken_escapes_and_nul_are_refused(void **state)
{
    (void)state;
    static const char *const queries[] = {"a=%", "a=%4", "a=%4&1", "a=%zz", "a=%00", "%0=1"};
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(queries); i++) {
        pd_url_query query;
        pd_error err;
        assert_int_equal(pd_url_parse_query(queries[i], &arena, &query, &err), -1);
        assert_int_equal(err.code, PD_INVALID_ARGUMENT);
    }
}

static void decoding_undoes_encoding(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 500; round++) {
        char text[24] = {0};
        for (size_t i = next_random(&seed) % sizeof text; i > 0; i--)
            text[i - 1] = (char)(1 + next_random(&seed) % 255);
        pd_autoarena pd_arena arena = {0};
        pd_autobuffer pd_buffer encoded = {0};
        char *decoded;
        pd_error err;
        pd_url_encode(&encoded, text, "-_");
        assert_ok(
            pd_url_decode(pd_buffer_text(&encoded), encoded.length, true, &arena, &decoded, &err),
            &err);
        assert_string_equal(decoded, text);
    }
}

static void authorities_are_split(void **state)
{
    (void)state;
    static const struct {
        const char *text, *host;
        int port;
    } cases[] = {
        {"a.example", "a.example", -1},
        {"a:80", "a", 80},
        {"[::1]:65535", "::1", 65535},
        {"[::1]", "::1", -1},
        {":0", "", 0},
        {"a:65536"},
        {"a:"},
        {"[::1"},
        {"::1"},
        {"[::1]x"},
    };
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        char *host;
        int port;
        int result = pd_url_parse_authority(cases[i].text, &arena, &host, &port, NULL);
        assert_int_equal(result, cases[i].host ? 0 : -1);
        if (cases[i].host) {
            assert_string_equal(host, cases[i].host);
            assert_int_equal(port, cases[i].port);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_path_is_split_before_it_is_decoded),
        cmocka_unit_test(a_query_keeps_order_and_repeats),
        cmocka_unit_test(broken_escapes_and_nul_are_refused),
        cmocka_unit_test(decoding_undoes_encoding),
        cmocka_unit_test(authorities_are_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
