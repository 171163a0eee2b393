#include "common/base/reason.h"
#include "services/credential-broker/secrets/store.h"
#include "tests/unit/broker/desk.h"

#define CREATE &pd_method_create_secret
#define GET &pd_method_get_secret
#define UPDATE &pd_method_update_secret
#define DELETE &pd_method_delete_secret

static const char *id_of_last(const desk *self)
{
    return ((Paddock__V1__CreateSecretResponse *)self->response)->secret->id;
}

static void a_secret_is_described_but_never_read(void **state)
{
    desk *self = *state;
    const char *made = desk_create(self, "Git_Hub", "first-value");
    expect(made, "'hosts':['a.test']},'version':1,'placeholder':'paddock.git_hub.placeholder'");
    assert_string_equal(desk_call(self, GET, "{'secret': '%s'}", id_of_last(self)), made);
    assert_string_equal(desk_call(self, GET, "{'secret': 'GIT_hub'}"), made);
    expect(desk_create(self, "git_hub", "x"), "already_exists");

    const char *rotated = desk_call(self, UPDATE,
                                    "{'secret': 'git_hub', 'value': {'token': 'second-value'}, "
                                    "'labels': {'labels': {'a': 'b'}}}");
    expect(rotated, "'version':2");
    expect(desk_call(self, UPDATE, "{'secret': 'git_hub', 'labels': {'labels': {'c': 'd'}}}"),
           "'version':2,'placeholder':'paddock.git_hub.placeholder','labels':{'c':'d'}");
    assert_null(strstr(made, "-value"));
    assert_null(strstr(rotated, "-value"));
    assert_null(strstr(desk_call(self, &pd_method_list_secrets, "{}"), "-value"));

    assert_string_equal(desk_call(self, DELETE, "{'secret': 'git_hub'}"), "{}");
    desk_call(self, GET, "{'secret': 'git_hub'}");
    assert_string_equal(self->failure.reason, PD_REASON_SECRET_NOT_FOUND);
}

static void tenants_and_roles_are_kept_apart(void **state)
{
    desk *self = *state;
    desk_create(self, "key", "our-value");
    const char *id = id_of_last(self);
    self->tenant_id = "theirs";
    assert_string_equal(desk_call(self, &pd_method_list_secrets, "{}"), "{}");
    expect(desk_call(self, GET, "{'secret': '%s'}", id), "not_found");
    expect(desk_call(self, UPDATE, "{'secret': '%s', 'value': {'token': 'x'}}", id), "not_found");
    expect(desk_call(self, DELETE, "{'secret': '%s'}", id), "not_found");
    expect(desk_create(self, "key", "their-value"), "'version':1");
    self->role = "2";
    expect(desk_create(self, "more", "x"), "permission_denied");
    expect(desk_call(self, GET, "{'secret': 'key'}"), "'name':'key'");
}

static void bad_input_is_explained_and_never_quoted(void **state)
{
    desk *self = *state;
    expect(desk_create(self, "a b", "hidden"), "invalid_argument");
    expect(desk_create(self, "key", ""), "1 to 8192 bytes");
    expect(desk_create(self, "key", pd_arena_format(&self->arena, "%08193d", 0)),
           "1 to 8192 bytes");
    expect(desk_create(self, "key", "paddock.key.placeholder"), "holds a placeholder");
    expect(desk_create(self, "key", "hidden\\r\\nx: y"), "line break");
    assert_null(strstr(self->failure.message, "hidden"));
    expect(desk_call(self, CREATE, "{'name': 'key'}"), "give value.token or value.aws");
    expect(desk_call(self, CREATE, "{'name': 'key', 'value': {'token': 'x'}}"), "hosts");
    expect(desk_call(self, CREATE, "{'name': 'key', 'value': {'aws': {'accessKeyId': 'x'}}}"),
           "secret_access_key");
    desk_create(self, "key", "x");
    expect(desk_call(
               self, UPDATE,
               "{'secret': 'key', 'value': {'aws': {'accessKeyId': 'x', 'secretAccessKey': 'y'}}}"),
           "cannot change");
    expect(desk_call(self, UPDATE, "{'secret': 'key', 'labels': {'labels': {'a': '%040000d'}}}", 0),
           "limits");
    expect(desk_call(self, GET, "{'secret': 'key'}"), "'version':1");
}

static void a_wider_binding_needs_the_value_again(void **state)
{
    desk *self = *state;
    desk_create(self, "key", "first-value");
    expect(desk_call(self, UPDATE,
                     "{'secret': 'key', 'binding': {'hosts': ['a.test'], 'methods': ['get']}}"),
           "'methods':['GET']");
    expect(desk_call(self, UPDATE, "{'secret': 'key', 'binding': {'hosts': ['a.test']}}"),
           "failed_precondition: binding.methods");
    desk_call(
        self, UPDATE,
        "{'secret': 'key', 'binding': {'hosts': ['a.test']}, 'value': {'token': 'second-value'}}");
    expect(desk_lease(self, "key"),
           "'value':{'token':'second-value'},'previousValue':{'token':'first-value'}");

    desk_call(
        self, UPDATE,
        "{'secret': 'key', 'binding': {'hosts': ['b.test']}, 'value': {'token': 'third-value'}}");
    expect(desk_lease(self, "key"), "'value':{'token':'third-value'}}");
}

static void a_repeated_call_does_its_work_once(void **state)
{
    desk *self = *state;
    desk_create(self, "key", "first-value");
#define ROTATE "{'secret': 'key', 'value': {'token': '%s'}, 'idempotencyKey': 'once'}"
    const char *first = desk_call(self, UPDATE, ROTATE, "second-value");
    expect(first, "'version':2");
    assert_string_equal(desk_call(self, UPDATE, ROTATE, "second-value"), first);
    const char *wrong_guess = desk_call(self, UPDATE, ROTATE, "a-guess");
    assert_string_equal(self->failure.reason, PD_REASON_IDEMPOTENCY_KEY_REUSED);
    self->key_id = "another-admin";
    assert_string_equal(desk_call(self, UPDATE, ROTATE, "second-value"), wrong_guess);

    desk_sql(self, "UPDATE secret_calls SET expire_time = now() - interval '1 second'");
    expect(desk_call(self, UPDATE, ROTATE, "third-value"), "'version':3");
    for (int repeat = 0; repeat < 2; repeat++)
        assert_string_equal(desk_call(self, DELETE, "{'secret': 'key', 'idempotencyKey': 'gone'}"),
                            "{}");
}

static int64_t rows_holding(desk *self, const char *text)
{
    return query_number(
        self->broker.db,
        pd_arena_format(&self->arena,
                        "SELECT count(*) FROM (SELECT s::text FROM secrets s UNION ALL SELECT "
                        "c::text FROM secret_calls c) r (t) "
                        "WHERE t LIKE '%%%s%%' OR t LIKE '%%' || encode('%s', 'hex') || '%%'",
                        text, text));
}

static void the_tables_hold_no_value_and_no_digest_to_test_one_by(void **state)
{
    desk *self = *state;
    for (int i = 0; i < 2; i++, self->tenant_id = "theirs")
        desk_call(self, CREATE,
                  "{'name': 'key', 'value': {'token': 'hidden'}, 'binding': {'hosts': "
                  "['control.test']}, 'idempotencyKey': 'k'}");
    assert_int_equal(rows_holding(self, "control"), 4);
    assert_int_equal(rows_holding(self, "hidden"), 0);
    assert_int_equal(
        query_number(self->broker.db, "SELECT count(DISTINCT request_digest) FROM secret_calls"),
        2);
}

static void lists_come_in_pages_and_have_a_limit(void **state)
{
    desk *self = *state;
    static const char *const sorted[] = {"a-1", "A_2", "b", "C", "d"};
    for (size_t i = PD_COUNT(sorted); i-- > 0;)
        desk_create(self, sorted[i], "x");
    size_t seen = 0;
    const char *token = "";
    do {
        desk_call(self, &pd_method_list_secrets, "{'pageSize': 2, 'pageToken': '%s'}", token);
        const Paddock__V1__ListSecretsResponse *page = self->response;
        for (size_t i = 0; i < page->n_secrets && seen < PD_COUNT(sorted); i++)
            assert_string_equal(page->secrets[i]->name, sorted[seen++]);
        token = page->next_page_token;
    } while (*token);
    assert_int_equal(seen, PD_COUNT(sorted));

    desk_call(self, UPDATE, "{'secret': 'd', 'labels': {'labels': {'a': '%030000d'}}}", 0);
    desk_sql(self, "INSERT INTO secrets SELECT n, tenant_id, 'z' || n, description, '', '' "
                   "FROM secrets, generate_series(1, 995) n WHERE lower_name = 'd'");
    expect(desk_create(self, "one-more", "x"), "resource_exhausted");
    expect(desk_call(self, &pd_method_list_secrets, "{'pageSize': %d}", MAX_TENANT_SECRETS),
           "nextPageToken");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        desk_test(a_secret_is_described_but_never_read),
        desk_test(tenants_and_roles_are_kept_apart),
        desk_test(bad_input_is_explained_and_never_quoted),
        desk_test(a_wider_binding_needs_the_value_again),
        desk_test(a_repeated_call_does_its_work_once),
        desk_test(the_tables_hold_no_value_and_no_digest_to_test_one_by),
        desk_test(lists_come_in_pages_and_have_a_limit),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
