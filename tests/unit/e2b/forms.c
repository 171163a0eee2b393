#include "tests/unit/e2b/forms.h"

json_t *quoted_json(const char *text)
{
    pd_autoarena pd_arena arena = {0};
    json_t *value;
    pd_error err;
    assert_ok(pd_json_parse(double_quoted(text, &arena), strlen(text), &value, &err), &err);
    return value;
}

pd_url_query query_of(const char *text, pd_arena *arena)
{
    pd_url_query query;
    pd_error err;
    assert_ok(pd_url_parse_query(text, arena, &query, &err), &err);
    return query;
}

void assert_json(const json_t *actual, const char *expected)
{
    pd_auto(json_t) json_t *wanted = quoted_json(expected);
    pd_autobuffer pd_buffer text = {0};
    pd_json_print(actual, 0, &text);
    if (!json_equal(actual, wanted))
        fail_msg("%s is not %s", pd_buffer_text(&text), expected);
}

void assert_message(const ProtobufCMessage *actual, const char *expected)
{
    pd_auto(json_t) json_t *value = pd_json_from_message(actual, 0);
    assert_json(value, expected);
}
