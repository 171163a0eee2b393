#include "cli/policy/draft.h"
#include "cli/policy/file.h"
#include "common/policy/policy.h"
#include "tests/unit/unit.h"

#define HTTP PADDOCK__V1__PROTOCOL__PROTOCOL_HTTP
#define TLS PADDOCK__V1__PROTOCOL__PROTOCOL_TLS
#define TCP PADDOCK__V1__PROTOCOL__PROTOCOL_TCP
#define UDP PADDOCK__V1__PROTOCOL__PROTOCOL_UDP
#define DNS PADDOCK__V1__PROTOCOL__PROTOCOL_DNS

typedef struct event {
    Paddock__V1__Protocol protocol;
    char *host;
    uint16_t port;
    char *method, *path;
    char *denied_by;
    char *secret;
    bool asked;
} event;

static void add(draft *d, event e)
{
    Paddock__V1__EgressLogEntry entry = PADDOCK__V1__EGRESS_LOG_ENTRY__INIT;
    entry.protocol = e.protocol;
    entry.host = e.host;
    entry.port = e.port;
    entry.method = e.method ? e.method : "";
    entry.path = e.path ? e.path : "";
    entry.rule = e.denied_by ? e.denied_by : "rule 1";
    entry.verdict =
        e.denied_by ? PADDOCK__V1__VERDICT__VERDICT_DENIED : PADDOCK__V1__VERDICT__VERDICT_ALLOWED;
    entry.approval_id = e.asked ? "an-approval" : "";
    entry.secrets = &e.secret;
    entry.n_secrets = e.secret != NULL;
    draft_add(d, &entry);
}

static const char *finish_as_file(draft *d, pd_arena *arena)
{
    pd_autobuffer pd_buffer text = {0};
    write_policy(&text, draft_finish(d, arena));
    draft_done(d);
    return pd_arena_strdup(arena, pd_buffer_text(&text));
}

static pd_policy *finish_and_load(draft *d, pd_arena *arena)
{
    const char *text = finish_as_file(d, arena);
    policy_file file;
    pd_error err;
    assert_ok(parse_policy_file("draft", text, strlen(text), FILE_OF_SANDBOX, arena, &file, &err),
              &err);
    Paddock__V1__EffectivePolicy effective = PADDOCK__V1__EFFECTIVE_POLICY__INIT;
    effective.policy = file.policy;
    return pd_policy_compile(&effective, NULL, 0, NULL);
}

static bool allows(const pd_policy *policy, event e, pd_arena *arena)
{
    return pd_policy_judge(policy, &(pd_traffic){e.host, 0, e.port, false, e.method, e.path}, arena)
        .allowed;
}

static const event session[] = {
    {HTTP, "a.test", 443, "GET", "/v1/user", .secret = "KEY"},
    {HTTP, "a.test", 443, "POST", "/v1/items"},
    {TCP, "db.test", 5432},
    {TCP, "203.0.113.7", 5432},
    {UDP, "203.0.113.7", 123},
    {DNS, "b.test", 53, .denied_by = "default"},
    {TLS, "b.test", 8443, .denied_by = "default"},
    {TCP, "c.test", 443, .denied_by = "default"},
    {DNS, "e.test", 53, .denied_by = "default"},
    {TCP, "10.0.0.1", 22, .denied_by = "closed range"},
    {HTTP, "d.test", 443, "GET", "/", .denied_by = "tenant ceiling: default"},
};

static void a_draft_has_what_was_tried_and_marks_what_was_refused(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    draft d = {0};
    for (size_t i = 0; i < 2 * PD_COUNT(session); i++)
        add(&d, session[i / 2]);
    assert_string_equal(finish_as_file(&d, &arena), "default: deny\n"
                                                    "rules:\n"
                                                    "  - allow: 203.0.113.7\n"
                                                    "    ports: [123]\n"
                                                    "    protocol: udp\n"
                                                    "  - allow: [db.test, 203.0.113.7]\n"
                                                    "    ports: [5432]\n"
                                                    "    protocol: tcp\n"
                                                    "  - allow: a.test\n"
                                                    "    ports: [443]\n"
                                                    "    methods: [GET, POST]\n"
                                                    "    paths: [/v1/items, /v1/user]\n"
                                                    "  - allow: b.test\n"
                                                    "    name: \"was denied: review\"\n"
                                                    "    ports: [8443]\n"
                                                    "  - allow: c.test\n"
                                                    "    name: \"was denied: review\"\n"
                                                    "    ports: [443]\n"
                                                    "  - allow: e.test\n"
                                                    "    name: \"was denied: review\"\n"
                                                    "secrets: [KEY]\n");
    assert_int_equal(d.left_out, 4);

    d = (draft){.allowed_only = true, .hosts_only = true};
    for (size_t i = 0; i < PD_COUNT(session); i++)
        add(&d, session[i]);
    const char *text = finish_as_file(&d, &arena);
    assert_contains(text, "a.test");
    assert_true(!strstr(text, "denied") && !strstr(text, "paths") && !strstr(text, "methods"));
}

static void what_was_asked_about_is_asked_about_again(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    draft d = {0};
    add(&d, (event){HTTP, "a.test", 443, "GET", "/app"});
    add(&d, (event){HTTP, "a.test", 443, "POST", "/push", .asked = true});
    add(&d, (event){HTTP, "a.test", 443, "DELETE", "/app", "pushes", .asked = true});
    add(&d, (event){HTTP, "203.0.113.7", 80, "POST", "/push", .asked = true});
    assert_int_equal(d.left_out, 1);
    assert_string_equal(finish_as_file(&d, &arena), "default: deny\n"
                                                    "rules:\n"
                                                    "  - ask: a.test\n"
                                                    "    ports: [443]\n"
                                                    "    methods: [DELETE, POST]\n"
                                                    "    paths: [/app, /push]\n"
                                                    "  - allow: a.test\n"
                                                    "    ports: [443]\n"
                                                    "    methods: [GET]\n"
                                                    "    paths: [/app]\n");
}

static void many_paths_fold_into_their_folders(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    draft d = {0};
    add(&d, (event){HTTP, "a.test", 443, "GET", "/index"});
    for (int i = 0; i < 20; i++)
        add(&d, (event){HTTP, "a.test", 443, "GET", pd_arena_format(&arena, "/files/py/%d/x", i)});
    add(&d, (event){HTTP, "a.test", 443, "GET", pd_arena_format(&arena, "/long/%0250d", 1)});
    assert_contains(finish_as_file(&d, &arena), "paths: [/files/py/**, /index, /long/**]");
}

static void a_guest_cannot_write_a_wildcard_or_a_line(void **state)
{
    (void)state;
    static char *const hosts[] = {"*", "*.test", "0.0.0.0/0", "a.test\ndefault: allow", "a:22", ""};
    pd_autoarena pd_arena arena = {0};
    draft d = {0};
    for (size_t i = 0; i < PD_COUNT(hosts); i++)
        add(&d, (event){HTTP, hosts[i], 443, "GET", "/", "default"});
    add(&d, (event){HTTP, "a.test", 443, "GET", "/**\"] #", .secret = "x]\ndefault: allow"});
    assert_string_equal(finish_as_file(&d, &arena),
                        "default: deny\nrules:\n  - allow: a.test\n    ports: [443]\n"
                        "    methods: [GET]\n    paths: [\"/%2A%2A%22%5D%20%23\"]\n");
    assert_int_equal(d.left_out, PD_COUNT(hosts));
}

static event random_request(uint64_t *seed, pd_arena *arena)
{
    static char *const methods[] = {"GET", "GET", "GET", "POST", "PUT", "get", "ODD"};
    static const char *const parts[] = {"a", "b", "/", "/c", "/d/", "*", "%2F", ";x", "#", "'"};
    event e = {HTTP, pd_arena_format(arena, "h%d.test", (int)(next_random(seed) % 3)), 443};
    e.method = methods[next_random(seed) % PD_COUNT(methods)];
    e.path = next_random(seed) % 100 ? "/top/" : "/../";
    /* One very odd path opens all of its host's, so most have only the first five parts. */
    size_t kinds = next_random(seed) % 8 ? 5 : PD_COUNT(parts);
    for (uint64_t left = next_random(seed) % 5; left > 0; left--)
        e.path = pd_arena_format(arena, "%s%s", e.path, parts[next_random(seed) % kinds]);
    e.denied_by = next_random(seed) % 4 ? NULL : "default";
    return e;
}

static void a_draft_allows_its_whole_log(void **state)
{
    (void)state;
    uint64_t seed = 1;
    int narrow = 0;
    for (int i = 0; i < 200; i++) {
        pd_autoarena pd_arena arena = {0};
        draft d = {0};
        event log[40];
        for (size_t j = 0; j < PD_COUNT(log); j++)
            add(&d, log[j] = random_request(&seed, &arena));
        pd_auto(pd_policy) pd_policy *policy = finish_and_load(&d, &arena);
        for (size_t j = 0; j < PD_COUNT(log); j++)
            if (!allows(policy, log[j], &arena))
                fail_msg("round %d: %s %s is denied", i, log[j].method, log[j].path);
        assert_false(allows(policy, (event){HTTP, "other.test", 443}, &arena));
        assert_false(allows(policy, (event){HTTP, "h0.test", 80}, &arena));
        narrow += !allows(policy, (event){HTTP, "h0.test", 443, "GET", "/else"}, &arena);
    }
    assert_true(narrow > 100);
}

static void a_flood_leaves_a_valid_file_with_what_was_allowed(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    draft d = {0};
    for (int i = 0; i < 11000; i++)
        add(&d, (event){HTTP, pd_arena_format(&arena, "%040d.test", i), 443, "GET",
                        pd_arena_format(&arena, "/%d", i), "default"});
    add(&d, session[0]);
    pd_auto(pd_policy) pd_policy *policy = finish_and_load(&d, &arena);
    assert_true(allows(policy, session[0], &arena));
    assert_true(d.left_out > 9000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_draft_has_what_was_tried_and_marks_what_was_refused),
        cmocka_unit_test(what_was_asked_about_is_asked_about_again),
        cmocka_unit_test(many_paths_fold_into_their_folders),
        cmocka_unit_test(a_guest_cannot_write_a_wildcard_or_a_line),
        cmocka_unit_test(a_draft_allows_its_whole_log),
        cmocka_unit_test(a_flood_leaves_a_valid_file_with_what_was_allowed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
