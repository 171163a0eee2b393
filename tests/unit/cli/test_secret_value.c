#include "cli/secret/value.h"
#include "tests/unit/unit.h"

static Paddock__V1__SecretValue *parse(const char *text, bool aws, pd_arena *arena, pd_error *err)
{
    return parse_secret_value(text, strlen(text), aws, arena, err);
}

static void a_token_loses_what_editors_add(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    const Paddock__V1__SecretValue *value =
        parse("\xef\xbb\xbf made up\r\n\r\n", false, &arena, NULL);
    assert_non_null(value);
    assert_string_equal(value->token, "made up");
}

static void aws_credentials_are_read_in_their_usual_forms(void **state)
{
    (void)state;
    static const char *const forms[] = {
        "[default]\r\n# aws_access_key_id = old\r\naws_access_key_id = ID\r\nregion = x\r\n"
        "aws_secret_access_key = made/up=\r\naws_session_token = T==\r\n",
        "export AWS_ACCESS_KEY_ID=ID\nexport AWS_SECRET_ACCESS_KEY='made/up='\n"
        "export AWS_SESSION_TOKEN=\"T==\"",
        "{\"Version\": 1, \"AccessKeyId\": \"ID\", \"SecretAccessKey\": \"made/up=\","
        "\"SessionToken\": \"T==\"}",
        "{\"Credentials\": {\"AccessKeyId\": \"ID\", \"SecretAccessKey\": \"made/up=\","
        "\"SessionToken\": \"T==\"}}",
    };
    for (size_t i = 0; i < PD_COUNT(forms); i++) {
        pd_autoarena pd_arena arena = {0};
        const Paddock__V1__SecretValue *value = parse(forms[i], true, &arena, NULL);
        assert_non_null(value);
        assert_string_equal(value->aws->access_key_id, "ID");
        assert_string_equal(value->aws->secret_access_key, "made/up=");
        assert_string_equal(value->aws->session_token, "T==");
    }
}

static void errors_do_not_repeat_the_value(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        bool aws;
        const char *cause;
    } cases[] = {
        {"\n", false, "empty"},
        {"made-up\nmade-up", false, "several lines"},
        {"\xff\xfemade-up", false, "UTF-8"},
        {"made-up", true, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"},
        {"{\"AccessKeyId\": made-up}", true, "JSON"},
        {"[a]\naws_access_key_id=made-up\n[b]\naws_access_key_id=made-up", true, "one profile"},
        {"export AWS_SECRET_ACCESS_KEY='made-up' # new", true, "not even a comment"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_autoarena pd_arena arena = {0};
        pd_error err = {0};
        assert_null(parse(cases[i].text, cases[i].aws, &arena, &err));
        assert_contains(err.message, cases[i].cause);
        assert_null(strstr(err.message, "made"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_loses_what_editors_add),
        cmocka_unit_test(aws_credentials_are_read_in_their_usual_forms),
        cmocka_unit_test(errors_do_not_repeat_the_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
