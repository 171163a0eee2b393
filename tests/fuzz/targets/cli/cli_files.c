/* The files and values that the CLI reads. */
#include "cli/budget/limits.h"
#include "cli/frame/moment.h"
#include "cli/identity/provider_file.h"
#include "cli/policy/file.h"
#include "cli/policy/target.h"
#include "cli/port/mapping.h"
#include "cli/secret/value.h"
#include "cli/template/ignore.h"
#include "common/policy/forms.h"
#include "tests/fuzz/support/messages.h"

/* What is written must be safe on a terminal, and read back the same. */
static bool policy(fuzz_bytes input, pd_arena *arena)
{
    policy_file first, second;
    pd_error err = {0};
    const char *given = input.length ? (const char *)input.data : "";
    bool is_set =
        parse_policy_file("f", given, input.length, FILE_OF_RULE_SET, arena, &first, NULL) == 0;
    if (parse_policy_file("f", given, input.length, FILE_OF_SANDBOX, arena, &first, &err) < 0)
        return fuzz_refused(&err) || is_set;
    fuzz_require_sendable(first.policy);
    pd_autobuffer pd_buffer text = {0};
    write_policy(&text, first.policy);
    require(!strpbrk(pd_buffer_text(&text), "\033\r\a\b"));
    require(parse_policy_file("f", text.data, text.length, FILE_OF_SANDBOX, arena, &second, NULL) ==
            0);
    pd_autobuffer pd_buffer again = {0};
    write_policy(&again, second.policy);
    require(fuzz_equal(fuzz_view(&text), fuzz_view(&again)));
    return true;
}

static bool provider(fuzz_bytes input, pd_arena *arena)
{
    pd_error err = {0};
    const void *read = parse_provider_file(input.length ? (const char *)input.data : "",
                                           input.length, arena, &err);
    if (!read)
        return fuzz_refused(&err);
    fuzz_require_sendable(read);
    return true;
}

static bool check_secret(fuzz_bytes input, bool aws, pd_arena *arena)
{
    pd_error err = {0};
    const void *value = parse_secret_value(input.data, input.length, aws, arena, &err);
    require(!strstr(err.message, "s3cr3t"));
    if (!value)
        return fuzz_refused(&err);
    fuzz_require_sendable(value);
    return true;
}

static bool secret(fuzz_bytes input, pd_arena *arena)
{
    return check_secret(input, false, arena);
}

static bool aws_secret(fuzz_bytes input, pd_arena *arena)
{
    return check_secret(input, true, arena);
}

/* A path, and a .dockerignore. A last rule for everything overrides all others. */
static bool ignore(fuzz_bytes input, pd_arena *arena)
{
    const char *path = fuzz_line(&input, arena);
    pd_autoclose int file = fuzz_file(input);
    pd_cleanup(ignore_done) ignore_rules rules = {0};
    pd_error err = {0};
    if (*path == '/' || !fuzz_is_clean_path(path) || !pd_utf8_valid(path, strlen(path)))
        return false;
    if (ignore_read(&rules, fuzz_path(file, arena), &err) < 0)
        return fuzz_refused(&err);
    bool excluded = ignore_excludes(&rules, path);
    require(ignore_add(&rules, "!**", NULL) == 0 && !ignore_excludes(&rules, path));
    return excluded;
}

static bool destination(fuzz_bytes input, pd_arena *arena)
{
    target read;
    pd_error err = {0};
    if (parse_target(fuzz_text(input, arena), arena, &read, &err) < 0)
        return fuzz_refused(&err);
    require(!read.host != !read.cidr);
    Paddock__V1__NetworkRule rule = PADDOCK__V1__NETWORK_RULE__INIT;
    rule.action = PADDOCK__V1__ACTION__ACTION_ALLOW;
    if (add_target(&rule, &read, arena, &err) < 0 || pd_rule_normalize(&rule, arena, &err) < 0)
        return fuzz_refused(&err);
    if (pd_utf8_valid(input.data, input.length))
        fuzz_require_sendable(&rule);
    return true;
}

static bool moment(fuzz_bytes input, pd_arena *arena)
{
    const int64_t now_us = INT64_C(1800000000000000);
    const char *text = fuzz_text(input, arena);
    int64_t time_us;
    pd_error err = {0};
    if (parse_moment(text, now_us, &time_us, &err) < 0)
        return fuzz_refused(&err);
    require(!strstr(text, "ago") || time_us <= now_us);
    return true;
}

static bool mapping(fuzz_bytes input, pd_arena *arena)
{
    port_mapping ports;
    pd_error err = {0};
    if (parse_mapping(fuzz_text(input, arena), &ports, &err) < 0)
        return fuzz_refused(&err);
    require(ports.local <= UINT16_MAX && ports.remote >= 1 && ports.remote <= UINT16_MAX);
    return true;
}

static bool budget(fuzz_bytes input, pd_arena *arena)
{
    char *word = fuzz_text(input, arena);
    Paddock__V1__UpdateBudgetRequest request = PADDOCK__V1__UPDATE_BUDGET_REQUEST__INIT;
    pd_error err = {0};
    if (describe_limits((cli_list){.items = &word, .count = 1}, &request, arena, &err) < 0)
        return fuzz_refused(&err);
    fuzz_require_sendable(&request);
    return true;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    static const fuzz_mode modes[] = {{"policy", policy}, {"provider", provider},
                                      {"secret", secret}, {"aws", aws_secret},
                                      {"ignore", ignore}, {"destination", destination},
                                      {"moment", moment}, {"mapping", mapping},
                                      {"budget", budget}, {0}};
    return fuzz_choose(modes, input, arena);
}

FUZZ_PART("cli_files", fuzz_one)
