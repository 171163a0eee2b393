/* Names, tags, lists, limits, and what other tenants see. */
#include "tests/unit/builder/fixture.h"

static Paddock__V1__CreateBuildResponse *try_draft(const char *name)
{
    return try_call(&pd_method_create_build, "{'template': '%s', 'draft': true}", name);
}

static void bad_requests_are_refused_and_leave_nothing(void **state)
{
    (void)state;
    static const struct {
        const char *request;
        pd_code code;
        const char *words;
    } cases[] = {
        {"'template': '', 'recipe': {}", PD_INVALID_ARGUMENT, "not a template's name"},
        {"'template': ':x', 'recipe': {}", PD_INVALID_ARGUMENT, "not a template's name"},
        {"'template': 'a/b', 'recipe': {}", PD_INVALID_ARGUMENT, "not a template's name"},
        {"'template': 'x:', 'recipe': {}", PD_INVALID_ARGUMENT, "not a tag"},
        {"'template': 'x', 'tags': ['a b'], 'recipe': {}", PD_INVALID_ARGUMENT, "not a tag"},
        {"'template': 'Base', 'recipe': {}", PD_ALREADY_EXISTS, "stock template"},
        {"'template': 'saved', 'recipe': {}", PD_ALREADY_EXISTS, "a snapshot"},
        {"'template': 'x'", PD_INVALID_ARGUMENT, "needs a recipe"},
        {"'template': 'x', 'recipe': {'timeout': '0s'}", PD_INVALID_ARGUMENT, "timeout must be"},
        {"'template': 'x', 'recipe': {'readyTimeout': '9999s'}", PD_INVALID_ARGUMENT, "at most 1"},
        {"'template': 'x', 'recipe': {'image': {}}", PD_INVALID_ARGUMENT, "needs a reference"},
        {"'template': 'x', 'recipe': {'image': {'upload': 'gone'}}", PD_NOT_FOUND, "no upload"},
        {"'template': 'x', 'recipe': {'context': 'gone', 'steps': [{'copy': "
         "{'sources': ['a'], 'destination': '/'}}]}",
         PD_NOT_FOUND, "no upload"},
        {"'template': 'x', 'recipe': {'credentials': {'a b': {}}}", PD_INVALID_ARGUMENT,
         "registry"},
        {"'template': 'x', 'recipe': {'policy': {'rules': [{'hosts': ['a b']}]}}",
         PD_INVALID_ARGUMENT, "a b"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        assert_refused(try_call(&pd_method_create_build, "{%s}", cases[i].request), cases[i].code,
                       cases[i].words);
    assert_int_equal(count("templates") + count("builds") + count("builder_jobs"), 0);
}

static void tags_move_and_go(void **state)
{
    (void)state;
    const char *first = build("Web", "")->id;
    const char *second = build("web:V1.0", "")->id;
    assert_string_equal(tagged("web"), first);
    assert_string_equal(tagged("WEB:v1.0"), second);

    const Paddock__V1__TagTemplateResponse *moved =
        call(&pd_method_tag_template, "{'template': 'web:v1.0', 'tags': ['Default', 'a', 'A']}");
    assert_int_equal(moved->template_->n_tags, 3);
    assert_string_equal(tagged(moved->template_->id), second);
    assert_string_equal(tagged(pd_arena_format(&around->arena, "web:%s", first)), first);

    assert_refused(try_call(&pd_method_untag_template, "{'template': 'web', 'tags': ['a', 'b']}"),
                   PD_NOT_FOUND, "no tag 'b'");
    assert_string_equal(tagged("web:a"), second);
    call(&pd_method_untag_template, "{'template': 'web', 'tags': ['a']}");
    assert_refused(try_call(&pd_method_get_template, "{'template': 'web:a'}"), PD_NOT_FOUND,
                   "no tag 'a'; it has 'default' and more");
    assert_refused(try_call(&pd_method_delete_template, "{'template': 'web:v1.0'}"),
                   PD_INVALID_ARGUMENT, "untag");
    call(&pd_method_delete_template, "{'template': 'web'}");
    assert_int_equal(count("builds") + count("build_log") + count("template_tags"), 0);
}

static void a_retry_does_the_work_once(void **state)
{
    (void)state;
    build("web", "");
    call(&pd_method_delete_template, "{'template': 'web', 'idempotencyKey': 'k'}");
    const char *id = build("web", "")->id;
    call(&pd_method_delete_template, "{'template': 'web', 'idempotencyKey': 'k'}");
    assert_string_equal(tagged("web"), id);
    assert_refused(try_call(&pd_method_delete_template, "{'template': 'x', 'idempotencyKey': 'k'}"),
                   PD_INVALID_ARGUMENT, "another request");
}

static void lists_come_in_pages(void **state)
{
    (void)state;
    const char *ids[] = {build("c:x", "")->id, build("c:y", "")->id,
                         ((Paddock__V1__CreateBuildResponse *)must(try_draft("a")))->build->id,
                         build("b", "")->id};
    const Paddock__V1__ListTemplatesResponse *page =
        call(&pd_method_list_templates, "{'pageSize': 2}");
    assert_int_equal(page->n_templates, 2);
    assert_int_equal(page->templates[0]->n_tags, 0);
    assert_string_equal(page->templates[1]->name, "b");
    page = call(&pd_method_list_templates, "{'pageSize': 1, 'pageToken': '%s'}",
                page->next_page_token);
    assert_int_equal(page->templates[0]->n_tags, 2);
    assert_string_equal(page->next_page_token, "");

    const char *token = "";
    for (size_t i = PD_COUNT(ids); i-- > 0;) {
        const Paddock__V1__ListBuildsResponse *builds =
            call(&pd_method_list_builds, "{'pageSize': 1, 'pageToken': '%s'}", token);
        assert_string_equal(builds->builds[0]->id, ids[i]);
        token = builds->next_page_token;
    }
    assert_string_equal(token, "");
    const Paddock__V1__ListBuildsResponse *own = call(&pd_method_list_builds, "{'template': 'c'}");
    assert_int_equal(own->n_builds, 2);
}

static void limits_are_each_tenants_own(void **state)
{
    (void)state;
    settings.max_templates = 1;
    settings.max_unfinished_builds = 2;
    must(try_draft("a"));
    assert_refused(try_draft("b"), PD_RESOURCE_EXHAUSTED, "limit of 1 templates");
    must(try_draft("a"));
    assert_refused(try_draft("a"), PD_RESOURCE_EXHAUSTED, "limit of 2 unfinished builds");

    tenant = "blue";
    const char *id = build("b", "")->id;
    sql("INSERT INTO template_tags SELECT template_id, n, id "
        "FROM builds, generate_series(1, 255) n WHERE id = '%s'",
        id);
    assert_refused(try_draft("b:more"), PD_RESOURCE_EXHAUSTED, "at most 256 tags");
    assert_refused(try_call(&pd_method_tag_template, "{'template': 'b', 'tags': ['more']}"),
                   PD_RESOURCE_EXHAUSTED, "at most 256 tags");
    must(try_draft("b:7"));
}

static void another_tenants_ids_are_not_found(void **state)
{
    (void)state;
    const char *done = build("web", "")->id;
    const Paddock__V1__CreateBuildResponse *draft = must(try_draft("web:next"));
    tenant = "blue";
    const struct {
        const pd_method *method;
        const char *field, *id, *more;
    } cases[] = {
        {&pd_method_get_build, "buildId", done, ""},
        {&pd_method_read_build_log, "buildId", done, ""},
        {&pd_method_cancel_build, "buildId", draft->build->id, ""},
        {&pd_method_start_build, "buildId", draft->build->id, ", 'recipe': {}"},
        {&pd_method_get_template, "template", draft->template_id, ""},
        {&pd_method_list_builds, "template", draft->template_id, ""},
        {&pd_method_tag_template, "template", draft->template_id, ", 'tags': ['x']"},
        {&pd_method_untag_template, "template", draft->template_id, ", 'tags': ['default']"},
        {&pd_method_delete_template, "template", draft->template_id, ""},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        assert_refused(
            try_call(cases[i].method, "{'%s': '%s'%s}", cases[i].field, cases[i].id, cases[i].more),
            PD_NOT_FOUND, "there is no");
    build("web", "");
    assert_string_equal(tagged(pd_arena_format(&around->arena, "web:%s", done)), "");
    assert_int_equal(count("builds WHERE state = %d", BUILD_STATE(DRAFT)), 1);
}

static void erasure_leaves_no_row_and_admits_no_more(void **state)
{
    (void)state;
    tenant = "blue";
    const char *kept = build("web", STEPS(RUN("say a")))->id;
    tenant = "red";
    build("web", STEPS(RUN("say a")));
    call(&pd_method_tag_template, "{'template': 'web', 'tags': ['x'], 'idempotencyKey': 'k'}");
    sql("INSERT INTO uploads VALUES ('red', 'k', 'd', 1, 'snap3')");
    sql("INSERT INTO conversions VALUES ('red', 'k', 'd', 'snap3', '', 's', 0, 0)");
    sql("INSERT INTO image_names VALUES ('red', 'n', 'k', 'p', 'd')");
    const char *running = begin_build("slow", STEPS(RUN("hang")));
    await(strstr(log_of(running, 0), ">hanging"));

    call(&pd_method_erase_templates, "{'tenantId': 'red'}");
    await(mock.sandboxes_deleted == mock.sandboxes_made);
    assert_refused(try_draft("late"), PD_NOT_FOUND, "tenant has been deleted");
    const char *naming = "information_schema.tables WHERE table_schema = 'public' AND "
                         "query_to_xml('TABLE ' || table_name, true, false, '')::text LIKE";
    assert_int_equal(count("%s '%%>red<%%'", naming), 1);
    assert_int_equal(count("%s '%%%s%%'", naming, running), 0);
    tenant = "blue";
    assert_string_equal(tagged("web"), kept);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        builder_test(bad_requests_are_refused_and_leave_nothing),
        builder_test(tags_move_and_go),
        builder_test(a_retry_does_the_work_once),
        builder_test(lists_come_in_pages),
        builder_test(limits_are_each_tenants_own),
        builder_test(another_tenants_ids_are_not_found),
        builder_test(erasure_leaves_no_row_and_admits_no_more),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
