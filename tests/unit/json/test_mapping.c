/* Cases from the proto3 JSON mapping's specification, and its limits. */
#include <stdlib.h>

#include "common/json/json.h"
#include "common/message/message.h"
#include "json_sample.pb-c.h"
#include "tests/unit/quotes.h"
#include "tests/unit/unit.h"

/* Decodes `text` and encodes it again, or gives the error. Both use ' for ". */
static const char *recode(pd_arena *arena, const char *text, pd_json_unknown unknown,
                          unsigned style)
{
    char *input = double_quoted(text, arena);
    pd_autobuffer pd_buffer out = {0};
    pd_error err;
    Sample *sample;
    if (pd_json_decode(&sample__descriptor, input, strlen(input), unknown, arena, &sample, &err) <
        0)
        pd_buffer_printf(&out, "error: %s", err.message);
    else
        pd_json_encode(&sample->base, style, &out);
    return single_quoted(pd_buffer_text(&out), arena);
}

static const char *strictly(pd_arena *arena, const char *text)
{
    return recode(arena, text, PD_JSON_REFUSE_UNKNOWN, 0);
}

static void canonical_forms_come_back_unchanged(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "{}",
        "{'small':-2147483648,'smallUnsigned':4294967295}",
        "{'large':'-9223372036854775808','largeUnsigned':'18446744073709551615'}",
        "{'single':'NaN','real':'-Infinity'}",
        "{'single':1.5,'real':-0.0}",
        "{'flag':true,'text':'h\xc3\xa9\\n','data':'+/8='}",
        "{'colour':'COLOUR_RED','colours':['COLOUR_UNSPECIFIED',7]}",
        "{'child':{},'children':[{},{'small':1}]}",
        "{'labels':{'':'','snake_case':'kept'},'byNumber':{'-5':'COLOUR_RED'}}",
        "{'byFlag':{'true':'1s','false':'0s'}}",
        "{'chosenNumber':0}",
        "{'chosenText':''}",
        "{'time':'1972-01-01T10:00:20.021Z','span':'1.000340012s'}",
        "{'time':'0001-01-01T00:00:00Z','span':'-0.000001s'}",
        "{'time':'9999-12-31T23:59:59.999999999Z','span':'-315576000000s'}",
        "{'maybe':0,'maybeText':''}",
    };
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        assert_string_equal(strictly(&arena, cases[i]), cases[i]);
}

static void other_spellings_are_understood(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\xef\xbb\xbf {\r\n'small_unsigned': 1}\r\n", "{'smallUnsigned':1}"},
        {"{'small':'-7','large':12,'real':'2.5'}", "{'small':-7,'large':'12','real':2.5}"},
        {"{'small':1e3,'large':'1e3','smallUnsigned':2.0}",
         "{'small':1000,'smallUnsigned':2,'large':'1000'}"},
        {"{'small':0,'text':'','flag':false,'children':[],'labels':{}}", "{}"},
        {"{'text':null,'child':null,'children':null,'maybe':null}", "{}"},
        {"{'chosenNumber':null,'chosenText':'a'}", "{'chosenText':'a'}"},
        {"{'blobs':['-_8','-_8=','+/8','']}", "{'blobs':['+/8=','+/8=','+/8=','']}"},
        {"{'colour':1}", "{'colour':'COLOUR_RED'}"},
        {"{'time':'2024-02-29t23:30:00.5-01:00'}", "{'time':'2024-03-01T00:30:00.500Z'}"},
        {"{'span':'-1.5s'}", "{'span':'-1.500s'}"},
    };
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        assert_string_equal(strictly(&arena, cases[i][0]), cases[i][1]);
}

static void errors_name_the_path_and_the_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "invalid JSON"},
        {"\xff\xfe{", "it is not UTF-8"},
        {"// why\n{}", "line 1, column 1: JSON has no comments"},
        {"```json\n{}\n```", "remove the Markdown fence"},
        {"{'small':1,\r\n}", "line 2, column 1: remove the comma"},
        {"{'small':1} x", "invalid JSON at line 1"},
        {"[]", "error: expected an object"},
        {"{'small':1,'small':2}", "duplicate"},
        {"{'smallUnsigned':1,'small_unsigned':2}", "smallUnsigned: also given as small_unsigned"},
        {"{'small':2147483648}", "small: expected a whole number from -2147483648 to 2147483647"},
        {"{'small':1.5}", "small: expected a whole number"},
        {"{'small':''}", "small: expected a whole number"},
        {"{'small':true}", "small: expected a whole number"},
        {"{'smallUnsigned':-1}", "smallUnsigned: expected a whole number from 0"},
        {"{'large':'9223372036854775808'}", "large: expected a whole number"},
        {"{'large':1e18}", "large: expected a whole number"},
        {"{'largeUnsigned':'18446744073709551616'}", "largeUnsigned: expected a whole number"},
        {"{'largeUnsigned':18446744073709551615}", "put a 64-bit integer in quotes"},
        {"{'single':1e39}", "single: expected a number of at most"},
        {"{'flag':'true'}", "flag: expected true or false"},
        {"{'text':'a\\u0000'}", "may not contain NUL"},
        {"{'text':'\xff'}", "invalid JSON"},
        {"{'data':'a'}", "data: expected base64"},
        {"{'data':'abc\xc3\xa9xyz'}", "data: expected base64"},
        {"{'colour':'COLOR_RED'}", "colour: unknown value 'COLOR_RED'; did you mean 'COLOUR_RED'?"},
        {"{'colour':'red'}", "expected one of COLOUR_UNSPECIFIED, COLOUR_RED"},
        {"{'child':{'lables':{}}}", "child: unknown field 'lables'; did you mean 'labels'?"},
        {"{'children':[{},{'child':{'text':1}}]}", "children[1].child.text: expected a string"},
        {"{'children':[null]}", "children[0]: expected an object"},
        {"{'children':{}}", "children: expected a list"},
        {"{'labels':{'a':null}}", "labels['a']: expected a string"},
        {"{'byNumber':{'x':1}}", "byNumber['x']: the key: expected a whole number"},
        {"{'chosenNumber':1,'chosenText':''}", "cannot be given together with chosenNumber"},
        {"{'time':'2023-02-29T00:00:00Z'}", "time: expected a time like"},
        {"{'time':'2023-01-01T00:00:60Z'}", "time: expected a time like"},
        {"{'time':'2023-01-01T00:00:00'}", "time: expected a time like"},
        {"{'time':'0001-01-01T00:00:00+00:01'}", "years 1 to 9999"},
        {"{'span':60}", "span: expected seconds like '90s'"},
        {"{'span':'1.0000000001s'}", "span: expected seconds"},
        {"{'span':'99999999999999999999s'}", "10,000 years"},
        {"{'maybe':{'value':1}}", "maybe: expected a whole number"},
    };
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        const char *result = strictly(&arena, cases[i][0]);
        assert_contains(result, "error: ");
        assert_contains(result, cases[i][1]);
    }
}

static void unknown_names_can_be_ignored(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    const char *newer = "{'new':[{}],'colour':'BLUE','colours':['BLUE',1],'byNumber':{'1':'BLUE'}}";
    assert_string_equal(recode(&arena, newer, PD_JSON_IGNORE_UNKNOWN, 0),
                        "{'colours':['COLOUR_RED']}");
}

static void styles_show_defaults_and_indent(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    assert_string_equal(recode(&arena, "{}", PD_JSON_REFUSE_UNKNOWN, PD_JSON_DEFAULTS),
                        "{'small':0,'smallUnsigned':0,'large':'0','largeUnsigned':'0','single':0.0,"
                        "'real':0.0,'flag':false,'text':'','data':'','colour':'COLOUR_UNSPECIFIED',"
                        "'children':[],'colours':[],'blobs':[],'labels':{},'byNumber':{},"
                        "'byFlag':{}}");
    assert_string_equal(recode(&arena, "{'small':1}", PD_JSON_REFUSE_UNKNOWN, PD_JSON_PRETTY),
                        "{\n  'small': 1\n}");
}

static const char *repeat(pd_arena *arena, const char *text, size_t count)
{
    size_t length = strlen(text);
    char *result = pd_arena_alloc(arena, length * count + 1);
    for (size_t i = 0; i < length * count; i++)
        result[i] = text[i % length];
    return result;
}

static const char *nested(pd_arena *arena, size_t depth)
{
    return strictly(arena, pd_arena_format(arena, "%s{}%s", repeat(arena, "{'child':", depth - 1),
                                           repeat(arena, "}", depth - 1)));
}

static void limits_hold(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    assert_null(strstr(nested(&arena, PD_MAX_MESSAGE_DEPTH), "error"));
    assert_contains(nested(&arena, PD_MAX_MESSAGE_DEPTH + 1), "nested more than 32 deep");
    assert_contains(nested(&arena, 10000), "nested more than 64 deep");

    const char *many = repeat(&arena, "1,", PD_MAX_MESSAGE_FIELDS);
    assert_contains(strictly(&arena, pd_arena_format(&arena, "{'colours':[%s1]}", many)),
                    "more than 200000 values");
    assert_contains(strictly(&arena, repeat(&arena, " ", PD_MAX_JSON + 1)), "larger than 6 MiB");

    const char *quoted = pd_arena_format(&arena, "{'text':'\\'%s'}", repeat(&arena, "[", 100));
    assert_string_equal(strictly(&arena, quoted), quoted);
}

static void values_from_a_hostile_peer_still_encode(void **state)
{
    (void)state;
    Google__Protobuf__Timestamp time = GOOGLE__PROTOBUF__TIMESTAMP__INIT;
    Google__Protobuf__Duration span = GOOGLE__PROTOBUF__DURATION__INIT;
    time.seconds = INT64_MAX;
    time.nanos = -1;
    span.seconds = INT64_MIN;
    span.nanos = INT32_MIN;
    Sample sample = SAMPLE__INIT;
    sample.text = "a\xff";
    sample.time = &time;
    sample.span = &span;
    pd_autobuffer pd_buffer out = {0};
    pd_json_encode(&sample.base, 0, &out);
    assert_string_equal(pd_buffer_text(&out), "{\"text\":\"a?\",\"time\":\"9999-12-31T23:59:59Z\","
                                              "\"span\":\"-315576000000.999999999s\"}");
}

static size_t allocations;

static void *count_allocation(size_t size)
{
    allocations++;
    return malloc(size);
}

static void a_quoted_number_hides_no_values_from_the_limits(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    pd_autobuffer pd_buffer text = {0};
    pd_buffer_append_text(&text, "{'real':'[");
    for (int i = 0; i < 10000; i++)
        pd_buffer_append_text(&text, "{},");
    pd_buffer_append_text(&text, "1]'}");
    json_set_alloc_funcs(count_allocation, free);
    const char *outcome = strictly(&arena, pd_buffer_text(&text));
    json_set_alloc_funcs(malloc, free);
    assert_contains(outcome, "error: real: expected");
    assert_in_range(allocations, 1, 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(canonical_forms_come_back_unchanged),
        cmocka_unit_test(other_spellings_are_understood),
        cmocka_unit_test(errors_name_the_path_and_the_cause),
        cmocka_unit_test(unknown_names_can_be_ignored),
        cmocka_unit_test(styles_show_defaults_and_indent),
        cmocka_unit_test(limits_hold),
        cmocka_unit_test(a_quoted_number_hides_no_values_from_the_limits),
        cmocka_unit_test(values_from_a_hostile_peer_still_encode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
