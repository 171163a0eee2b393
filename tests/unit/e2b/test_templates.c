/* Templates' names, the bodies and queries of builds, and their status. */
#include "common/message/message.h"
#include "services/api-gateway/e2b/control/build_forms.h"
#include "services/api-gateway/e2b/control/build_recipe.h"
#include "services/api-gateway/e2b/control/template_forms.h"
#include "tests/unit/e2b/forms.h"
#include "tests/unit/unit.h"

static Paddock__V1__Recipe *recipe(const char *text, pd_arena *arena, pd_error *err)
{
    pd_auto(json_t) json_t *body = quoted_json(text);
    return e2b_read_recipe(body, arena, err);
}

static Paddock__V1__Recipe *with_step(const char *step, pd_arena *arena, pd_error *err)
{
    return recipe(pd_arena_format(arena, "{'fromTemplate':'t','steps':[%s]}", step), arena, err);
}

/* The last is the adapter's own. */
static const Paddock__V1__Step *translated(const char *step, pd_arena *arena)
{
    const Paddock__V1__Recipe *made = with_step(step, arena, NULL);
    assert_non_null(made);
    return made->steps[made->n_steps - 2];
}

static void a_name_loses_only_its_team_and_the_default_tag(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"My_Snap:default", "my_snap"},
        {"snap:v2", "snap:v2"},
        {"Our-Team/Web:default", "web"},
        {"registry.test/app", "registry.test/app"},
        /* An empty name would mean the stock template. */
        {":default", ":default"},
        {"team/", "team/"},
        {"team/:default", ":default"},
    };
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        assert_string_equal(e2b_template_name(cases[i][0], &arena), cases[i][1]);
}

static void a_draft_carries_its_name_tags_and_sizes(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    pd_auto(json_t) json_t *body =
        quoted_json("{'alias':'team/a:default','tags':['b'],'cpuCount':2,'maxCpuCount':4,"
                    "'minFreeDiskMb':800,'teamID':'any'}");
    Paddock__V1__CreateBuildRequest request = PADDOCK__V1__CREATE_BUILD_REQUEST__INIT;
    assert_int_equal(e2b_read_draft(body, &arena, &request, NULL), 0);
    assert_message(&request.base, "{'template':'a:default','tags':['b'],'draft':true,"
                                  "'recipe':{'shape':{'vcpus':2},'extraDiskMib':900}}");

    Paddock__V1__Recipe *from_template = recipe("{'fromTemplate':'t'}", &arena, NULL);
    e2b_settle_shape(from_template, request.recipe->shape);
    assert_message(&from_template->shape->base, "{'vcpus':2}");
    Paddock__V1__Recipe *from_image = recipe("{'fromImage':'i'}", &arena, NULL);
    request.recipe->shape->vcpus = 1;
    e2b_settle_shape(from_image, request.recipe->shape);
    assert_message(&from_image->shape->base, "{'vcpus':1,'memoryMib':1024}");
}

static void each_kind_of_step_carries_over(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'type':'RUN','args':['id','root'],'force':true}",
         "{'run':{'command':'id','user':'root'},'skipCache':true}"},
        {"{'type':'ENV','args':['A','$B','C','']}",
         "{'env':{'variables':[{'name':'A','value':'$B'},{'name':'C'}]}}"},
        {"{'type':'workdir','args':['/app'],'force':null}", "{'workdir':'/app'}"},
        {"{'type':'USER','args':['ann']}", "{'user':{'name':'ann','create':true}}"},
        {"{'type':'COPY','args':['a','b','ann:staff','4755'],'filesHash':'h','forceUpload':true}",
         "{'copy':{'sources':['a'],'destination':'b','owner':'ann:staff','mode':2541,'upload':'h'},"
         "'title':'COPY a b'}"},
    };
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        assert_message(&translated(cases[i][0], &arena)->base, cases[i][1]);
}

static void a_pattern_copies_the_folder_that_it_begins_in(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"package*.json", "."}, {"src/**/*.py", "src/"}, {"a/b/[xy]/c", "a/b/"},
        {"a/{b,c}", "a/"},      {"./a/b", "./a/b"},      {"a/\\\\[id\\\\]/b", "a/\\[id\\]/b"},
    };
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        const char *step = pd_arena_format(
            &arena, "{'type':'COPY','args':['%s','/','',''],'filesHash':'h'}", cases[i][0]);
        assert_string_equal(translated(step, &arena)->copy->sources[0], cases[i][1]);
    }
}

static void a_bad_step_is_refused_by_its_number(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'type':'ADD','args':['a']}", "step 1: 'ADD' is no type of step"},
        {"{'type':'RUN','args':['a']},{'type':'RUN'}", "step 2: RUN takes a command"},
        {"{'type':'RUN','args':[' ']}", "step 1: RUN takes a command"},
        {"{'type':'USER','args':['a','true']}", "step 1: USER takes one name"},
        {"{'type':'ENV','args':['A','1','B']}", "step 1: ENV takes names and values"},
        {"{'type':'ENV','args':['A','1','','2']}", "step 1: ENV takes names and values"},
        {"{'type':'COPY','args':['a',''],'filesHash':'h'}", "step 1: COPY takes a source"},
        {"{'type':'COPY','args':['a','b']}", "step 1: filesHash is missing"},
        {"{'type':'COPY','args':['a','b','','0789'],'filesHash':'h'}", "mode must be octal"},
        {"{'type':'COPY','args':['a','b','','17777'],'filesHash':'h'}", "mode must be octal"},
        {"{'type':'COPY','args':['a','b','','0000'],'filesHash':'h'}", "mode must be octal"},
        {"{'type':'RUN','args':['a'],'mount':'b'}", "mount"},
    };
    pd_autoarena pd_arena arena = {0};
    pd_error err;
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        assert_null(with_step(cases[i][0], &arena, &err));
        assert_contains(err.message, cases[i][1]);
    }
}

static void the_base_and_its_login_carry_over(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    assert_string_equal(recipe("{'fromImage':'e2bdev/base'}", &arena, NULL)->template_, "base");
    assert_string_equal(recipe("{'fromTemplate':'T/A:default'}", &arena, NULL)->template_, "a");
    assert_message(&recipe("{'fromImage':'e2bdev/base:v1'}", &arena, NULL)->image->base,
                   "{'reference':'e2bdev/base:v1'}");
    const char *google = "{'fromImage':'i','fromImageRegistry':{'type':'gcp',"
                         "'serviceAccountJson':'\\ufeffmade-up'}}";
    assert_message(&recipe(google, &arena, NULL)->image->base,
                   "{'reference':'i','credentials':{'username':'_json_key','password':'made-up'}}");

    static const char *const refused[][2] = {
        {"{}", "give either"},
        {"{'fromImage':'i','fromTemplate':'t'}", "give either"},
        {"{'fromTemplate':'t','fromImageRegistry':{}}", "goes only with fromImage"},
        {"{'fromImage':'i','fromImageRegistry':{'type':'registry','username':'u'}}", "a password"},
        {"{'fromImage':'i','fromImageRegistry':{'type':'aws'}}", "does not support AWS keys"},
    };
    pd_error err;
    for (size_t i = 0; i < PD_COUNT(refused); i++) {
        assert_null(recipe(refused[i][0], &arena, &err));
        assert_contains(err.message, refused[i][1]);
    }
}

static void a_status_stands_for_its_native_states(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    pd_url_query query = query_of("statuses=error,waiting&tags=a,b&limit=3&nextToken=t", &arena);
    Paddock__V1__ListBuildsRequest request = PADDOCK__V1__LIST_BUILDS_REQUEST__INIT;
    assert_int_equal(e2b_read_build_list(&query, &arena, &request, NULL), 0);
    assert_message(&request.base,
                   "{'states':['BUILD_STATE_FAILED','BUILD_STATE_CANCELLED','BUILD_STATE_DRAFT'],"
                   "'tags':['a','b'],'pageSize':3,'pageToken':'t'}");
    query = query_of("statuses=done", &arena);
    request.n_states = 0;
    assert_int_equal(e2b_read_build_list(&query, &arena, &request, NULL), -1);
}

/* Of a cancelled build with two entries. */
static json_t *status_for(const char *query_text, pd_arena *arena)
{
    pd_auto(json_t) json_t *given =
        quoted_json("{'entries':[{'text':'one'},{'text':'two'}],'build':{"
                    "'state':'BUILD_STATE_CANCELLED','failure':{'message':'why'}}}");
    Paddock__V1__ReadBuildLogResponse *page;
    assert_int_equal(pd_json_to_message(&paddock__v1__read_build_log_response__descriptor, given,
                                        PD_JSON_REFUSE_UNKNOWN, arena, &page, NULL),
                     0);
    pd_url_query query = query_of(query_text, arena);
    struct e2b_log_window window;
    assert_int_equal(e2b_read_log_window(&query, &window, NULL), 0);
    return e2b_describe_status(page, &window);
}

static void a_level_above_info_shows_the_failure_once(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "['one','two']"},     {"level=debug&limit=1", "['one']"}, {"limit=0", "[]"},
        {"level=warn", "['why']"}, {"level=error&logsOffset=1", "[]"},
    };
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_auto(json_t) json_t *status = status_for(cases[i][0], &arena);
        assert_json(json_object_get(status, "logs"), cases[i][1]);
        assert_string_equal(json_string_value(json_object_get(status, "status")), "error");
        assert_null(json_object_get(json_object_get(status, "reason"), "step"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_loses_only_its_team_and_the_default_tag),
        cmocka_unit_test(a_draft_carries_its_name_tags_and_sizes),
        cmocka_unit_test(each_kind_of_step_carries_over),
        cmocka_unit_test(a_pattern_copies_the_folder_that_it_begins_in),
        cmocka_unit_test(a_bad_step_is_refused_by_its_number),
        cmocka_unit_test(the_base_and_its_login_carry_over),
        cmocka_unit_test(a_status_stands_for_its_native_states),
        cmocka_unit_test(a_level_above_info_shows_the_failure_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
