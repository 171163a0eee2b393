/* Accounts, paths, the hosts file, and the plan of a command that follows from them. */
#include <limits.h>

#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "services/guest-agent/guest/activation.h"
#include "services/guest-agent/guest/hostname.h"
#include "services/guest-agent/guest/path.h"
#include "services/guest-agent/process/plan.h"
#include "tests/unit/unit.h"

static struct accounts sample_accounts(pd_arena *arena)
{
    char *passwd = pd_arena_strdup(arena, "# a comment:x:5:5::/:\n\nbroken\nodd:x:-1:0::/:\n"
                                          "ann:x:1000:100:Ann:/home/ann\r\n"
                                          "bo:x:1001:100::/srv/bo:/bin/sh");
    char *group = pd_arena_strdup(arena, "users:x:100:ann\nsudo:x:27:bo,ann\r\nnot:x:9:anna,an\n");
    return accounts_parse(passwd, group, arena);
}

static void test_users_are_found_by_name_or_number(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    struct accounts accounts = sample_accounts(&arena);
    static const struct {
        const char *asked;
        struct user user;
    } cases[] = {
        {"ann", {"ann", "/home/ann", 1000, 100}},
        {"1001", {"bo", "/srv/bo", 1001, 100}},
        {"root", {"root", "/", 0, 0}},
        {"5", {"5", "/", 5, 0}},
        {"ann:sudo", {"ann", "/home/ann", 1000, 27}},
        {"1001:8", {"bo", "/srv/bo", 1001, 8}},
        {"5:root", {"5", "/", 5, 0}},
        {"ann:", {"ann", "/home/ann", 1000, 100}},
    };
    struct user user;
    pd_error err;
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        assert_ok(accounts_find_user(&accounts, cases[i].asked, &user, &err), &err);
        assert_string_equal(user.name, cases[i].user.name);
        assert_string_equal(user.home, cases[i].user.home);
        assert_int_equal(user.uid, cases[i].user.uid);
        assert_int_equal(user.gid, cases[i].user.gid);
    }
    static const char *const unknown[] = {"an", "broken", "odd", "4294967295", "ann:nobody", ":27"};
    for (size_t i = 0; i < PD_COUNT(unknown); i++) {
        assert_int_equal(accounts_find_user(&accounts, unknown[i], &user, &err), -1);
        assert_string_equal(err.reason, PD_REASON_USER_NOT_FOUND);
    }
    assert_string_equal(account_name(accounts.groups, 27, &arena), "sudo");
    assert_string_equal(account_name(accounts.groups, 28, &arena), "28");
}

static void test_paths_start_at_the_home(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    static const char *const cases[][2] = {
        {"", "/h/u"},
        {"~", "/h/u"},
        {"~/a", "/h/u/a"},
        {"~a", "/h/u/~a"},
        {"a//./b/", "/h/u/a/b"},
        {"../v", "/h/v"},
        {"/../..", "/"},
        {"/a/~/...", "/a/~/..."},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        assert_string_equal(path_resolve(pd_bytes_of(cases[i][0]), "/h/u/", &arena, NULL),
                            cases[i][1]);
    assert_string_equal(path_parent("/a", &arena), "/");
    assert_string_equal(path_parent("/a/b", &arena), "/a");

    uint8_t bad[PATH_MAX] = "a";
    assert_null(path_resolve((ProtobufCBinaryData){2, bad}, "/", &arena, NULL));
    memset(bad, 'a', sizeof bad);
    assert_null(path_resolve((ProtobufCBinaryData){sizeof bad, bad}, "/", &arena, NULL));
}

static void test_the_hosts_file_keeps_all_but_the_last_name(void **state)
{
    (void)state;
    pd_autobuffer pd_buffer first = {0};
    pd_autobuffer pd_buffer second = {0};
    hosts_with_name("127.0.0.1 localhost", "old", &first);
    pd_buffer_append_text(&first, "\n10.0.0.1 db\n");
    hosts_with_name(pd_buffer_text(&first), "new", &second);
    assert_string_equal(pd_buffer_text(&second),
                        "127.0.0.1 localhost\n\n10.0.0.1 db\n127.0.1.1\tnew # this sandbox\n");
}

static int plan_for(Command *command, pd_arena *arena, struct plan *plan, pd_error *err)
{
    ActivateRequest sandbox = PADDOCK__INTERNAL__V1__ACTIVATE_REQUEST__INIT;
    sandbox.user = "ann";
    sandbox.workdir = "/work";
    pd_message_put(&sandbox.base, "template_env", "HOME", "/template", arena);
    pd_message_put(&sandbox.base, "template_env", "PATH", "/a::/b", arena);
    pd_message_put(&sandbox.base, "env", "USER", "sandbox", arena);
    pd_message_put(&sandbox.base, "env", "X", "sandbox", arena);
    struct accounts accounts = sample_accounts(arena);
    return plan_command(command, &(struct defaults){.given = &sandbox}, &accounts, arena, plan,
                        err);
}

static const char *value_of(char **environment, const char *prefix)
{
    for (; *environment; environment++)
        if (pd_text_after(*environment, prefix))
            return pd_text_after(*environment, prefix);
    return "(unset)";
}

static const char *java_options_for(const char *given, pd_arena *arena)
{
    ActivateRequest sandbox = PADDOCK__INTERNAL__V1__ACTIVATE_REQUEST__INIT;
    pd_message_put(&sandbox.base, "template_env", "SSL_CERT_FILE", "/own", arena);
    Command command = PADDOCK__V1__COMMAND__INIT;
    command.argv = (ProtobufCBinaryData[]){pd_bytes_of("java")};
    command.n_argv = 1;
    if (given)
        pd_message_put(&command.base, "env", "JAVA_TOOL_OPTIONS", given, arena);
    struct accounts accounts = sample_accounts(arena);
    struct defaults defaults = {.given = &sandbox, .trusting = true};
    struct plan plan;
    assert_int_equal(plan_command(&command, &defaults, &accounts, arena, &plan, NULL), 0);
    assert_string_equal(value_of(plan.environment, "SSL_CERT_FILE="), "/own");
    assert_string_equal(value_of(plan.environment, "AWS_CA_BUNDLE="), "/etc/paddock/ca-bundle.crt");
    return value_of(plan.environment, "JAVA_TOOL_OPTIONS=");
}

static void test_trust_variables_are_only_defaults(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    static const char *const cases[][2] = {
        {NULL, "-Djavax.net.ssl.trustStore=/etc/paddock/truststore.p12"},
        {"-Xmx1g", "-Djavax.net.ssl.trustStore=/etc/paddock/truststore.p12 -Xmx1g"},
        {"-Xmx1g -Djavax.net.ssl.trustStore=/own", "-Xmx1g -Djavax.net.ssl.trustStore=/own"},
        {"", ""},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        assert_string_equal(java_options_for(cases[i][0], &arena), cases[i][1]);
}

static const char *joined(char **words, pd_arena *arena)
{
    const char *text = "";
    for (; *words; words++)
        text = pd_arena_format(arena, "%s%s;", text, *words);
    return text;
}

static void test_a_plan_layers_its_defaults(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    Command command = PADDOCK__V1__COMMAND__INIT;
    command.argv = (ProtobufCBinaryData[]){pd_bytes_of("ls")};
    command.n_argv = 1;
    pd_message_put(&command.base, "env", "X", "a=b", &arena);
    struct plan plan;
    pd_error err;
    assert_ok(plan_for(&command, &arena, &plan, &err), &err);
    assert_string_equal(joined(plan.environment, &arena),
                        "HOME=/template;LOGNAME=ann;PATH=/a::/b;USER=sandbox;X=a=b;");
    assert_string_equal(joined(plan.programs, &arena), "/a/ls;./ls;/b/ls;");
    assert_string_equal(plan.directory, "/work");
    assert_int_equal(plan.group_count, 2);
    assert_memory_equal(plan.groups, ((gid_t[]){100, 27}), 2 * sizeof(gid_t));

    command.user = "ann:9";
    assert_ok(plan_for(&command, &arena, &plan, &err), &err);
    assert_int_equal(plan.group_count, 1);
    assert_int_equal(plan.groups[0], 9);

    command.user = "bo";
    command.argv[0] = pd_bytes_of("bin/ls");
    assert_ok(plan_for(&command, &arena, &plan, &err), &err);
    assert_contains(joined(plan.environment, &arena), "HOME=/srv/bo;");
    assert_string_equal(plan.directory, "/srv/bo");
    assert_string_equal(joined(plan.programs, &arena), "bin/ls;");

    pd_message_put(&command.base, "env", "A=B", "", &arena);
    assert_int_equal(plan_for(&command, &arena, &plan, &err), -1);
    assert_contains(err.message, "'A=B' cannot name a variable");
}

static void test_an_activation_lists_what_every_command_gets(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    ActivateRequest sandbox = PADDOCK__INTERNAL__V1__ACTIVATE_REQUEST__INIT;
    pd_message_put(&sandbox.base, "template_env", "PATH", "/template", &arena);
    pd_message_put(&sandbox.base, "env", "PATH", "a=b\nc", &arena);
    const struct defaults defaults = {.given = &sandbox};
    pd_autobuffer pd_buffer contents = {0};
    pd_error err;
    assert_ok(activation_describe(&defaults, "id", &contents, &err), &err);
    static const char expected[] = "1\0id\0PATH=a=b\nc";
    assert_int_equal(contents.length, sizeof expected);
    assert_memory_equal(contents.data, expected, sizeof expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_users_are_found_by_name_or_number),
        cmocka_unit_test(test_paths_start_at_the_home),
        cmocka_unit_test(test_the_hosts_file_keeps_all_but_the_last_name),
        cmocka_unit_test(test_a_plan_layers_its_defaults),
        cmocka_unit_test(test_trust_variables_are_only_defaults),
        cmocka_unit_test(test_an_activation_lists_what_every_command_gets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
