#include "tests/unit/e2b/quotes.h"

#include "tests/unit/unit.h"

json_t *quoted_json(const char *text)
{
    pd_autofree char *copy = pd_strdup(text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    json_t *value;
    pd_error err;
    assert_ok(pd_json_parse(copy, strlen(copy), &value, &err), &err);
    return value;
}

pd_url_query query_of(const char *text, pd_arena *arena)
{
    pd_url_query query;
    pd_error err;
    assert_ok(pd_url_parse_query(text, arena, &query, &err), &err);
    return query;
}

void *quoted_message(const ProtobufCMessageDescriptor *descriptor, const char *text,
                     pd_arena *arena)
{
    pd_auto(json_t) json_t *value = quoted_json(text);
    void *message;
    pd_error err;
    assert_ok(pd_json_to_message(descriptor, value, PD_JSON_REFUSE_UNKNOWN, arena, &message, &err),
              &err);
    return message;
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
