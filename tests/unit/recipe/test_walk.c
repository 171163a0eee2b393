/* Configs and cache keys. No step runs here. */
#include <sys/stat.h>

#include "common/json/json.h"
#include "common/message/message.h"
#include "tests/unit/recipe/archives.h"
#include "tests/unit/recipe/workshop.h"
#include "tests/unit/unit.h"

static const Paddock__V1__TemplateConfig *config_of(struct workshop *shop, const char *dockerfile)
{
    shop->has_everything_cached = true;
    assert_ok(workshop_walk(shop, dockerfile), &shop->err);
    return shop->result.config;
}

static const char *key_of(struct workshop *shop, const char *dockerfile)
{
    config_of(shop, dockerfile);
    return shop->result.id;
}

static const char *value_of(struct workshop *shop, const char *dockerfile)
{
    const Paddock__V1__TemplateConfig *config = config_of(shop, dockerfile);
    return pd_string_map_get(PD_STRING_MAP(config, env), "V");
}

static const char *join(struct workshop *shop, char *const *words, size_t count)
{
    const char *text = "";
    for (size_t i = 0; i < count; i++)
        text = pd_arena_format(&shop->arena, "%s<%s>", text, words[i]);
    return text;
}

#define JOINED(shop, field)                                                                        \
    join(shop, (shop)->result.config->field, (shop)->result.config->n_##field)

static void variables_have_dockers_scopes(void **state)
{
    struct workshop *shop = *state;
    pd_message_put(&shop->base.base, "env", "BASE", "image", &shop->arena);
    pd_message_put(&shop->given.base, "args", "GIVEN", "$'x", &shop->arena);
    static const char *const cases[][2] = {
        {"FROM a\nENV V=$BASE", "image"},
        {"FROM a\nENV A=1\nENV A=2 V=$A", "1"},
        {"FROM a\nENV V=/x:$PATH",
         "/x:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
        {"FROM a\nENV V=$GIVEN", ""},
        {"FROM a\nARG GIVEN=default\nENV V=$GIVEN", "$'x"},
        {"ARG G=1\nFROM a\nENV V=$G", ""},
        {"ARG G=1\nFROM a\nARG G\nENV V=$G", "1"},
        {"FROM a\nARG TARGETOS\nARG B=$TARGETOS-x\nENV V=$B", "linux-x"},
        {"FROM a\nENV A=env\nARG A=arg\nENV V=$A", "env"},
        {"FROM a\nARG A=1\nFROM b\nENV V=$A", ""},
        {"FROM a AS one\nARG A=1\nENV B=2\nFROM one\nENV V=$A$B", "12"},
        {"FROM a AS one\nENV V=1\nFROM one AS two\nENV V=2\nFROM one\nCOPY --from=two a b", "1"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        assert_string_equal(value_of(shop, cases[i][0]), cases[i][1]);
    assert_int_equal(shop->base.n_env, 1);
}

static void the_config_follows_the_instructions(void **state)
{
    struct workshop *shop = *state;
    const Paddock__V1__TemplateConfig *config =
        config_of(shop, "FROM a\nARG P=\"81 82/UDP\"\nWORKDIR /a\nWORKDIR b/../c/\nUSER \"u\":g\n"
                        "EXPOSE 80 $P 80/tcp\nLABEL \"a b\"=c\nVOLUME /v\nSTOPSIGNAL 9");
    assert_string_equal(config->workdir, "/a/c");
    assert_string_equal(config->user, "u:g");
    assert_string_equal(JOINED(shop, exposed_ports), "<80/tcp><81/tcp><82/udp>");
    assert_string_equal(pd_string_map_get(PD_STRING_MAP(config, labels), "a b"), "c");
}

static void the_start_command_is_the_nearest_one(void **state)
{
    struct workshop *shop = *state;
    shop->base.cmd = (char *[]){"python"};
    shop->base.start_argv = (char *[]){"old"};
    shop->base.ready_argv = (char *[]){"old-ready"};
    shop->base.n_cmd = shop->base.n_start_argv = shop->base.n_ready_argv = 1;
    static const char *const cases[][3] = {
        {"FROM a", "<old>", "<old-ready>"},
        {"FROM a\nCMD a $B", "</bin/sh><-c><a $B>", ""},
        {"FROM a\nENTRYPOINT [\"e\"]", "<e>", ""},
        {"FROM a\nCMD [\"c\"]\nENTRYPOINT [\"e\"]", "<e><c>", ""},
        {"FROM a\nSHELL [\"x\"]\nCMD c\nHEALTHCHECK CMD h", "<x><c>", "<x><h>"},
        {"FROM a AS b\nCMD [\"c\"]\nHEALTHCHECK CMD h\nFROM b\nHEALTHCHECK NONE", "<c>", ""},
        {"FROM a\nCMD []\nHEALTHCHECK CMD h", "", ""},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        config_of(shop, cases[i][0]);
        assert_string_equal(JOINED(shop, start_argv), cases[i][1]);
        assert_string_equal(JOINED(shop, ready_argv), cases[i][2]);
    }
    shop->given.start_command = "s";
    config_of(shop, "FROM a\nCMD c\nHEALTHCHECK CMD h");
    assert_string_equal(JOINED(shop, start_argv), "</bin/sh><-c><s>");
    assert_string_equal(JOINED(shop, ready_argv), "");
}

static void only_the_stages_that_are_needed_are_built(void **state)
{
    struct workshop *shop = *state;
    const char *text = "ARG V=1\nFROM a:$V AS a\nFROM unused AS b\nFROM template://t:x AS c\n"
                       "COPY --from=0 x y\nCOPY --from=other x y\nFROM c";
    config_of(shop, text);
    assert_string_equal(pd_buffer_text(&shop->bases), "a:1 <t:x> other ");
    assert_string_equal(shop->result.origin, "<t:x>");
    shop->given.target = "B";
    config_of(shop, text);
    assert_string_equal(pd_buffer_text(&shop->bases), "unused ");
    shop->given.from_case = PADDOCK__V1__RECIPE__FROM_TEMPLATE;
    shop->given.template_ = "own";
    config_of(shop, text);
    assert_string_equal(pd_buffer_text(&shop->bases), "<own> ");
}

static void a_key_covers_all_that_a_step_does(void **state)
{
    struct workshop *shop = *state;
    shop->context = archive_of(MEMBERS({"f", "1"}, {"g", "1"}), NULL);
    static const char *const different[] = {
        "FROM a\nRUN x",
        "FROM b\nRUN x",
        "FROM a\nRUN y",
        "FROM a\nRUN [\"x\"]",
        "FROM a\nRUN [\"x\", \"y\"]",
        "FROM a\nRUN [\"xy\"]",
        "FROM a\nENV A=1\nRUN x",
        "FROM a\nARG A=2\nRUN x",
        "FROM a\nUSER u\nRUN x",
        "FROM a\nSHELL [\"bash\"]\nRUN x",
        "FROM a\nWORKDIR /w\nRUN x",
        "FROM a\nWORKDIR /w",
        "FROM a\nUSER u\nWORKDIR /w",
        "FROM a\nRUN --mount=type=cache,target=/d x",
        "FROM a\nRUN --mount=type=cache,target=/d,uid=1 x",
        "FROM a\nRUN --mount=type=tmpfs,target=/d x",
        "FROM a\nRUN --mount=target=/d x",
        "FROM a\nRUN --mount=src=f,target=/d x",
        "FROM b AS b\nFROM a\nRUN --mount=from=b,target=/d x",
        "FROM a\nCOPY f /d",
        "FROM a\nCOPY f /d/",
        "FROM a\nCOPY g /d/",
        "FROM a\nADD f /d",
        "FROM a\nCOPY --chown=1 f /d",
        "FROM a\nCOPY --chmod=1 f /d",
        "FROM a\nCOPY --from=b f /d",
        "FROM a\nCOPY --from=c f /d",
        "FROM a\nCOPY --from=c g /d",
        "FROM a\nCOPY <<f /d\n1\nf",
        "FROM a\nCOPY <<f /d\n2\nf",
    };
    pd_map seen = {0};
    for (size_t i = 0; i < PD_COUNT(different); i++)
        assert_null(pd_map_put(&seen, key_of(shop, different[i]), shop));
    pd_map_done(&seen, NULL);

    const char *plain = key_of(shop, "FROM a\nRUN x");
    pd_message_put(&shop->given.base, "args", "HTTPS_PROXY", "http://proxy.test", &shop->arena);
    assert_string_equal(key_of(shop, "from a\n# why\nLABEL a=b\nEXPOSE 1\nrun x\nENV A=1"), plain);
}

static const char *key_with(struct workshop *shop, const struct member *members)
{
    pd_buffer_done(&shop->context);
    shop->context = archive_of(members, NULL);
    return key_of(shop, "FROM a\nCOPY src /d");
}

static void a_copy_is_cached_by_the_content_that_it_takes(void **state)
{
    struct workshop *shop = *state;
    const char *key = key_with(shop, MEMBERS({"src/a", "1"}, {"src/b", "2"}));
    assert_string_equal(key_with(shop, MEMBERS({"other", "x"}, {"src/b", "2", .owner = 5},
                                               {"src/a", "1", .time = 9})),
                        key);
    assert_string_not_equal(key_with(shop, MEMBERS({"src/a", "2"}, {"src/b", "1"})), key);
    assert_string_not_equal(key_with(shop, MEMBERS({"src/a", "1"}, {"src/c", "2"})), key);
    assert_string_not_equal(key_with(shop, MEMBERS({"src/a", "1"}, {"src/b", "2", S_IFREG | 0755})),
                            key);
}

static void set_steps(struct workshop *shop, const char *json)
{
    Paddock__V1__Recipe *recipe;
    assert_ok(pd_json_decode(&paddock__v1__recipe__descriptor, json, strlen(json), 0, &shop->arena,
                             &recipe, &shop->err),
              &shop->err);
    shop->given.steps = recipe->steps;
    shop->given.n_steps = recipe->n_steps;
}

static void a_lists_words_are_literal_but_for_variables_in_env(void **state)
{
    struct workshop *shop = *state;
    set_steps(
        shop,
        "{\"steps\": [{\"user\": {\"name\": \"ann\"}}, {\"workdir\": \"it's $A\"},"
        "{\"env\": {\"variables\": [{\"name\": \"V\", \"value\": \"'$HOME' $(id) \\\\n\"}]}}]}");
    assert_string_equal(value_of(shop, ""), "'/home/ann' $(id) \\n");
    assert_string_equal(shop->result.config->workdir, "/home/ann/it's $A");
    assert_string_equal(pd_buffer_text(&shop->bases), "<base> ");

    set_steps(shop, "{\"steps\": [{\"workdir\": \"a\"}, {\"run\": {\"command\": \" \"}}]}");
    assert_int_equal(workshop_walk(shop, ""), -1);
    assert_string_equal(shop->err.message, "steps[1]: RUN has an empty argument");
}

static void a_tools_own_steps_have_no_number(void **state)
{
    struct workshop *shop = *state;
    shop->base.workdir = "/app";
    set_steps(shop, "{\"steps\": [{\"workdir\": \"~\", \"phase\": \"BUILD_PHASE_BASE\"},"
                    "{\"user\": {\"name\": \"ann\"}},"
                    "{\"env\": {\"variables\": [{\"name\": \"V\", \"value\": \"${B:?}\"}]},"
                    "\"title\": \"Last\", \"phase\": \"BUILD_PHASE_START\"}]}");
    assert_int_equal(workshop_walk(shop, ""), -1);
    assert_contains(shop->failure->message, "Last: ");
    assert_int_equal(shop->failure->phase, PADDOCK__V1__BUILD_PHASE__BUILD_PHASE_START);

    shop->given.steps[2]->phase = PADDOCK__V1__BUILD_PHASE__BUILD_PHASE_UNSPECIFIED;
    assert_int_equal(workshop_walk(shop, ""), -1);
    assert_int_equal(shop->failure->step, 2);

    shop->given.n_steps = 2;
    assert_ok(workshop_walk(shop, ""), &shop->err);
    assert_string_equal(shop->result.config->workdir, "");
}

static void an_inherited_start_command_keeps_its_user_and_folder(void **state)
{
    struct workshop *shop = *state;
    shop->has_everything_cached = true;
    shop->base.start_argv = (char *[]){"serve"};
    shop->base.n_start_argv = 1;
    shop->base.workdir = "/srv";
    assert_ok(workshop_walk(shop, "FROM a\nUSER ann\nWORKDIR /b"), &shop->err);
    assert_string_equal(shop->result.config->start_user, "root");
    assert_string_equal(shop->result.config->start_workdir, "/srv");

    assert_ok(workshop_walk(shop, "FROM a\nUSER ann\nCMD own"), &shop->err);
    assert_string_equal(shop->result.config->start_user, "");
}

static void a_failure_names_its_step(void **state)
{
    struct workshop *shop = *state;
    shop->context = archive_of(MEMBERS({"f", "1"}), NULL);
    assert_int_equal(workshop_walk(shop, "FROM a\nENV A=1\n\nCOPY ../etc/passwd /"), -1);
    assert_contains(shop->failure->message, "step 2 (line 4), 'COPY ../etc/passwd /', failed: the "
                                            "context has no '../etc/passwd'");
    assert_int_equal(shop->failure->step, 2);
    assert_string_equal(shop->failure->reason, "STEP_FAILED");

    assert_int_equal(workshop_walk(shop, "FROM missing"), -1);
    assert_string_equal(shop->failure->reason, "IMAGE_NOT_FOUND");
    assert_int_equal(shop->failure->phase, PADDOCK__V1__BUILD_PHASE__BUILD_PHASE_BASE);

    assert_int_equal(workshop_walk(shop, "FROM a\nARG U=https://example.test\nADD $U /"), -1);
    assert_contains(shop->err.message, "(line 3), 'ADD $U /', failed: a URL is not supported");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        workshop_test(variables_have_dockers_scopes),
        workshop_test(the_config_follows_the_instructions),
        workshop_test(the_start_command_is_the_nearest_one),
        workshop_test(only_the_stages_that_are_needed_are_built),
        workshop_test(a_key_covers_all_that_a_step_does),
        workshop_test(a_copy_is_cached_by_the_content_that_it_takes),
        workshop_test(a_lists_words_are_literal_but_for_variables_in_env),
        workshop_test(a_tools_own_steps_have_no_number),
        workshop_test(an_inherited_start_command_keeps_its_user_and_folder),
        workshop_test(a_failure_names_its_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
