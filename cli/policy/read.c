#include <string.h>
#include <strings.h>

#include "cli/frame/input.h"
#include "cli/policy/append.h"
#include "cli/policy/document.h"
#include "cli/policy/file.h"
#include "cli/policy/target.h"
#include "common/base/text.h"
#include "common/base/user_text.h"
#include "common/message/message.h"
#include "common/policy/forms.h"
#include "common/policy/policy.h"
#include "common/policy/tools.h"

#define MAX_FILE_SIZE PD_MIB

typedef struct reader {
    pd_arena *arena;
    size_t line; /* of what is being read; 0 for the file as a whole */
    policy_file *file;
} reader;

enum { RULES, VERSION, DESCRIPTION, DEFAULT, INCLUDE, TOOLS, SECRETS, SET_HEADERS, FILE_KEYS };
static const char *const file_keys[FILE_KEYS] = {
    "rules", "version", "description", "default", "include", "tools", "secrets", "set_headers"};

/* The first three are in the order of the API's actions. */
enum { ALLOW, DENY, ASK, NAME, TIMEOUT, PORTS, PROTOCOL, METHODS, PATHS, RULE_KEYS };
static const char *const rule_keys[RULE_KEYS] = {"allow", "deny",     "ask",     "name", "timeout",
                                                 "ports", "protocol", "methods", "paths"};

enum { ARGUMENTS = TIMEOUT + 1, TOOL_KEYS };
static const char *const tool_keys[TOOL_KEYS] = {"allow", "deny",    "ask",
                                                 "name",  "timeout", "arguments"};

/* For words of the API and of other tools, and for keys at the wrong level. */
static const char *advice_on(const char *key)
{
    static const char *const advice[][2] = {
        {" allow deny ask ", "it begins a rule, in the list under 'rules'"},
        {" host hosts cidr cidrs domain domains url action ",
         "a rule is 'allow: DESTINATIONS' or 'deny: DESTINATIONS'"},
        {" approve approval approvals ", "a rule that needs an approval is 'ask: DESTINATIONS'"},
        {" budget budgets ",
         "a budget is set apart from the policy, by --budget or 'paddock budget update'"},
        {" default_action defaultAction ", "did you mean 'default'?"},
        {" secret secrets set_headers headers include ",
         "'secrets', 'set_headers' and 'include' stand at the top, beside 'rules'"},
    };
    pd_autofree char *word = pd_format(" %s ", key);
    for (size_t i = 0; i < PD_COUNT(advice); i++)
        if (strcasestr(advice[i][0], word))
            return advice[i][1];
    return NULL;
}

static int fail_unknown(const char *key, const char *const *known, size_t count, pd_error *err)
{
    const char *advice = advice_on(key);
    const char *closest = pd_text_closest(key, known, count);
    bool plural = closest && strncasecmp(closest, key, strlen(key)) == 0;
    if (advice && !plural)
        return pd_policy_invalid(err, "unknown key '%s'; %s", key, advice);
    if (closest)
        return pd_policy_invalid(err, "unknown key '%.100s'; did you mean '%s'?", key, closest);
    pd_autobuffer pd_buffer all = {0};
    for (size_t i = 0; i < count; i++)
        pd_buffer_printf(&all, "%s%s", i ? ", " : "", known[i]);
    return pd_policy_invalid(err, "unknown key '%.100s'; the keys here are %s", key,
                             pd_buffer_text(&all));
}

/* Sorts a map's values into `values`, by the places of their keys in `known`. */
static int sort_keys(reader *r, const node *map, const char *const *known, size_t count,
                     const node **values, pd_error *err)
{
    for (const node *value = map->first; value; value = value->next) {
        const char *key = pd_trimmed(value->key->text, r->arena);
        r->line = value->key->line;
        size_t place = 0;
        while (place < count && strcasecmp(known[place], key) != 0)
            place++;
        if (place == count)
            return fail_unknown(key, known, count, err);
        if (values[place])
            return pd_policy_invalid(err, "'%s' is already given on line %zu", key,
                                     values[place]->key->line);
        values[place] = value;
    }
    return 0;
}

static bool is_given(const node *value)
{
    return value && value->kind != NODE_NOTHING;
}

/* `form` may be NULL. */
static int read_text(reader *r, const node *value, pd_form *form, char **out, pd_error *err)
{
    r->line = value->line;
    if (value->kind == NODE_NOTHING)
        return pd_policy_invalid(err, "a value is missing");
    if (value->kind != NODE_TEXT)
        return pd_policy_invalid(err, "one plain value is expected here, not a %s",
                                 value->kind == NODE_LIST ? "list" : "key with a value");
    *out = value->text;
    return form ? form(out, r->arena, err) : 0;
}

/* A list of values, or a lone one. An empty list is an error: in a rule it would match all. */
static int read_list(reader *r, const node *list, pd_form *form, char ***items, size_t *count,
                     pd_error *err)
{
    if (!list)
        return 0;
    r->line = list->key->line;
    const node *first = list->kind == NODE_LIST ? list->first : list;
    if (!first || list->kind == NODE_NOTHING)
        return pd_policy_invalid(err, "'%s' lists nothing; give a value, or leave the key out",
                                 list->key->text);
    for (const node *item = first; item; item = item == list ? NULL : item->next) {
        char *text;
        if (read_text(r, item, form, &text, err) < 0)
            return -1;
        if (*count == PD_MAX_POLICY_ENTRIES)
            return pd_policy_invalid(err, "a list has at most %d items", PD_MAX_POLICY_ENTRIES);
        *items = appended(*items, count, text, r->arena);
    }
    return 0;
}

#define READ_LIST(list, form, message, field)                                                      \
    read_list(r, list, form, &(message)->field, &(message)->n_##field, err)

/* `*number` counts from 1, as the API's enums do, and stays as it is without a value. */
static int read_choice(reader *r, const node *value, const char *const *choices, size_t count,
                       unsigned *number, pd_error *err)
{
    char *text;
    if (!value)
        return 0;
    if (read_text(r, value, NULL, &text, err) < 0)
        return -1;
    pd_autobuffer pd_buffer all = {0};
    for (*number = 1; *number <= count; ++*number) {
        if (strcasecmp(choices[*number - 1], pd_trimmed(text, r->arena)) == 0)
            return 0;
        pd_buffer_printf(&all, "%s%s", all.length ? ", " : "", choices[*number - 1]);
    }
    return pd_policy_invalid(err, "%s: '%.100s' is not one of %s", value->key->text, text,
                             pd_buffer_text(&all));
}

static int check_target(char **text, pd_arena *arena, pd_error *err)
{
    return parse_target(*text, arena, &(target){0}, err);
}

static int read_timeout(reader *r, const node *value, uint32_t *seconds, pd_error *err)
{
    char *text;
    int64_t ms;
    if (!value)
        return 0;
    if (read_text(r, value, NULL, &text, err) < 0)
        return -1;
    if (pd_parse_duration(pd_trimmed(text, r->arena), &ms, NULL) < 0 || ms < 1000 ||
        ms > PD_MAX_ASK_SECONDS * INT64_C(1000))
        return pd_policy_invalid(err, "timeout: give a time from 1s to 24h, such as 10m");
    *seconds = (uint32_t)((ms + 999) / 1000);
    return 0;
}

/* All but the action and the destinations. */
static int read_conditions(reader *r, const node *const *values, Paddock__V1__NetworkRule *rule,
                           pd_error *err)
{
    if ((values[NAME] && read_text(r, values[NAME], pd_form_rule_name, &rule->name, err) < 0) ||
        read_choice(r, values[PROTOCOL], protocol_names, PADDOCK__V1__PROTOCOL__PROTOCOL_UDP,
                    &rule->protocol, err) < 0 ||
        read_timeout(r, values[TIMEOUT], &rule->ask_timeout_seconds, err) < 0 ||
        READ_LIST(values[PORTS], pd_form_ports, rule, ports) < 0 ||
        READ_LIST(values[METHODS], pd_form_method, rule, methods) < 0)
        return -1;
    return READ_LIST(values[PATHS], pd_form_path, rule, paths);
}

/* A destination with a port, a scheme or a path becomes a rule by itself. Each keeps the name of
 * the file's rule, which is its `position` unless it has another. */
static int add_rules(reader *r, const Paddock__V1__NetworkRule *conditions, size_t position,
                     char *const *destinations, size_t count, pd_error *err)
{
    Paddock__V1__NetworkPolicy *policy = r->file->policy;
    size_t first = policy->n_rules;
    Paddock__V1__NetworkRule *shared = NULL;
    for (size_t i = 0; i < count; i++) {
        target t;
        if (parse_target(destinations[i], r->arena, &t, err) < 0)
            return -1;
        Paddock__V1__NetworkRule *rule = target_is_bare(&t) ? shared : NULL;
        if (!rule) {
            if (policy->n_rules == PD_MAX_POLICY_RULES)
                return pd_policy_invalid(err,
                                         "a policy has at most %d rules; one can list many "
                                         "hosts",
                                         PD_MAX_POLICY_RULES);
            rule = pd_message_copy(r->arena, &conditions->base);
            APPEND(policy, rules, rule, r->arena);
            if (!*rule->name && policy->n_rules != position)
                rule->name = pd_arena_format(r->arena, "rule %zu", position);
        }
        shared = target_is_bare(&t) ? rule : shared;
        if (add_target(rule, &t, r->arena, err) < 0)
            return -1;
    }
    for (size_t i = first; i < policy->n_rules; i++)
        if (pd_rule_normalize(policy->rules[i], r->arena, err) < 0)
            return -1;
    return 0;
}

static int read_rule(reader *r, const node *map, size_t position, pd_error *err)
{
    const node *values[RULE_KEYS] = {0};
    if (map->kind == NODE_MAP && sort_keys(r, map, rule_keys, RULE_KEYS, values, err) < 0)
        return -1;
    r->line = map->line;
    if (!!values[ALLOW] + !!values[DENY] + !!values[ASK] != 1)
        return pd_policy_invalid(
            err, "a rule has one of 'allow', 'deny' and 'ask', as in '- allow: example.com'");

    Paddock__V1__NetworkRule conditions = PADDOCK__V1__NETWORK_RULE__INIT;
    unsigned verb = values[ALLOW] ? ALLOW : values[DENY] ? DENY : ASK;
    conditions.action = PADDOCK__V1__ACTION__ACTION_ALLOW + verb;
    char **destinations = NULL;
    size_t count = 0;
    if (read_list(r, values[verb], check_target, &destinations, &count, err) < 0 ||
        read_conditions(r, values, &conditions, err) < 0)
        return -1;
    r->line = map->line;
    return add_rules(r, &conditions, position, destinations, count, err);
}

static int read_rules(reader *r, const node *list, pd_error *err)
{
    if (!is_given(list))
        return 0;
    r->line = list->line;
    if (list->kind != NODE_LIST)
        return pd_policy_invalid(err, "'rules' is a list: begin each with a dash, as in "
                                      "'- allow: example.com'");
    size_t position = 0;
    for (const node *rule = list->first; rule; rule = rule->next)
        if (read_rule(r, rule, ++position, err) < 0)
            return -1;
    return 0;
}

static int read_arguments(reader *r, const node *map, Paddock__V1__ToolRule *rule, pd_error *err)
{
    if (!map)
        return 0;
    r->line = map->key->line;
    if (map->kind != NODE_MAP || !map->first)
        return pd_policy_invalid(err, "'arguments' maps names to patterns, as in "
                                      "'repo_path: /repos/**'");
    for (const node *patterns = map->first; patterns; patterns = patterns->next) {
        Paddock__V1__ArgumentCondition *condition =
            pd_message_new(r->arena, &paddock__v1__argument_condition__descriptor);
        if (read_text(r, patterns->key, NULL, &condition->argument, err) < 0 ||
            READ_LIST(patterns, NULL, condition, patterns) < 0)
            return -1;
        if (rule->n_arguments == PD_MAX_ARGUMENT_PATTERNS)
            return pd_policy_invalid(err, "a policy has at most %d patterns for arguments",
                                     PD_MAX_ARGUMENT_PATTERNS);
        APPEND(rule, arguments, condition, r->arena);
    }
    return 0;
}

static int read_tool_rule(reader *r, const node *map, pd_error *err)
{
    const node *values[TOOL_KEYS] = {0};
    if (map->kind == NODE_MAP && sort_keys(r, map, tool_keys, TOOL_KEYS, values, err) < 0)
        return -1;
    r->line = map->line;
    if (!!values[ALLOW] + !!values[DENY] + !!values[ASK] != 1)
        return pd_policy_invalid(
            err, "a rule has one of 'allow', 'deny' and 'ask', as in '- allow: git/git_status'");
    if (r->file->policy->n_tools == PD_MAX_TOOL_RULES)
        return pd_policy_invalid(err, "'tools' has at most %d rules", PD_MAX_TOOL_RULES);

    Paddock__V1__ToolRule *rule = pd_message_new(r->arena, &paddock__v1__tool_rule__descriptor);
    unsigned verb = values[ALLOW] ? ALLOW : values[DENY] ? DENY : ASK;
    rule->action = PADDOCK__V1__ACTION__ACTION_ALLOW + verb;
    APPEND(r->file->policy, tools, rule, r->arena);
    if (READ_LIST(values[verb], pd_form_tool, rule, tools) < 0 ||
        (values[NAME] && read_text(r, values[NAME], pd_form_rule_name, &rule->name, err) < 0) ||
        read_timeout(r, values[TIMEOUT], &rule->ask_timeout_seconds, err) < 0 ||
        read_arguments(r, values[ARGUMENTS], rule, err) < 0)
        return -1;
    r->line = map->line;
    return pd_tool_rule_normalize(rule, r->arena, err);
}

static int read_tool_rules(reader *r, const node *list, pd_error *err)
{
    if (!is_given(list))
        return 0;
    r->line = list->line;
    if (list->kind != NODE_LIST)
        return pd_policy_invalid(err, "'tools' is a list: begin each rule with a dash, as in "
                                      "'- allow: git/git_status'");
    for (const node *rule = list->first; rule; rule = rule->next)
        if (read_tool_rule(r, rule, err) < 0)
            return -1;
    return 0;
}

static int expect_headers(reader *r, const node *value, pd_error *err)
{
    r->line = value->line;
    if (value->kind != NODE_MAP)
        return pd_policy_invalid(err, "'set_headers' maps hosts to headers, as in "
                                      "'api.example.com: {X-Api-Key: \"${secrets.KEY}\"}'");
    return 0;
}

static int read_header_rule(reader *r, const node *map, Paddock__V1__HeaderRule *rule,
                            pd_error *err)
{
    if (read_text(r, map->key, pd_form_host, &rule->host, err) < 0 ||
        expect_headers(r, map, err) < 0)
        return -1;
    for (const node *header = map->first; header; header = header->next) {
        char *name, *value;
        if (read_text(r, header->key, pd_form_header, &name, err) < 0 ||
            read_text(r, header, pd_form_header_value, &value, err) < 0)
            return -1;
        if (pd_string_map_get(PD_STRING_MAP(rule, headers), name))
            return pd_policy_invalid(err, "the header '%s' is given twice", name);
        if (rule->n_headers == PD_MAX_SET_HEADERS)
            return pd_policy_invalid(err, "a host has at most %d headers", PD_MAX_SET_HEADERS);
        pd_message_put(&rule->base, "headers", name, value, r->arena);
    }
    return 0;
}

static int read_header_rules(reader *r, const node *map, pd_error *err)
{
    Paddock__V1__NetworkPolicy *policy = r->file->policy;
    if (!is_given(map))
        return 0;
    if (expect_headers(r, map, err) < 0)
        return -1;
    for (const node *host = map->first; host; host = host->next) {
        Paddock__V1__HeaderRule *rule =
            pd_message_new(r->arena, &paddock__v1__header_rule__descriptor);
        if (read_header_rule(r, host, rule, err) < 0)
            return -1;
        if (policy->n_set_headers == PD_MAX_HEADER_RULES)
            return pd_policy_invalid(err, "'set_headers' has at most %d hosts",
                                     PD_MAX_HEADER_RULES);
        APPEND(policy, set_headers, rule, r->arena);
    }
    return 0;
}

static int check_kind(reader *r, const node *const *values, file_kind kind, pd_error *err)
{
    static const size_t first_foreign[] = {FILE_KEYS, SECRETS, DEFAULT};
    for (size_t i = first_foreign[kind]; i < FILE_KEYS; i++) {
        if (values[i]) {
            r->line = values[i]->key->line;
            return pd_policy_invalid(err, "'%s' has no place in a %s", file_keys[i],
                                     kind == FILE_OF_CEILING ? "ceiling" : "rule set");
        }
    }
    return 0;
}

/* At the top of a file, an empty list is harmless. */
static const node *unless_empty(const node *list)
{
    return is_given(list) && (list->kind != NODE_LIST || list->first) ? list : NULL;
}

static int read_root(reader *r, const node *root, file_kind kind, pd_error *err)
{
    static const char *const versions[] = {"1"};
    Paddock__V1__NetworkPolicy *policy = r->file->policy;
    const node *values[FILE_KEYS] = {0};
    r->line = root->line;
    if (root->kind == NODE_NOTHING)
        return pd_policy_invalid(err, "it is empty; to allow nothing, write 'rules: []'");
    if (root->kind != NODE_MAP)
        return pd_policy_invalid(err, "a policy is a map, as in 'rules: [{allow: example.com}]'");
    if (sort_keys(r, root, file_keys, FILE_KEYS, values, err) < 0 ||
        read_choice(r, values[VERSION], versions, 1, &(unsigned){0}, err) < 0 ||
        check_kind(r, values, kind, err) < 0 ||
        read_choice(r, values[DEFAULT], rule_keys, DENY + 1, &policy->default_action, err) < 0 ||
        READ_LIST(unless_empty(values[INCLUDE]), pd_form_set_name, policy, include) < 0 ||
        read_rules(r, values[RULES], err) < 0 || read_tool_rules(r, values[TOOLS], err) < 0 ||
        READ_LIST(unless_empty(values[SECRETS]), pd_form_secret_name, policy, secrets) < 0 ||
        read_header_rules(r, values[SET_HEADERS], err) < 0 ||
        (is_given(values[DESCRIPTION]) &&
         read_text(r, values[DESCRIPTION], NULL, &r->file->description, err) < 0))
        return -1;
    r->line = 0;
    return pd_policy_normalize(policy, kind == FILE_OF_CEILING, r->arena, err);
}

int parse_policy_file(const char *path, const void *text, size_t length, file_kind kind,
                      pd_arena *arena, policy_file *out, pd_error *err)
{
    *out = (policy_file){pd_message_new(arena, &paddock__v1__network_policy__descriptor)};
    reader r = {.arena = arena, .file = out};
    const node *root = parse_document(text, length, arena, &r.line, err);
    if (root && read_root(&r, root, kind, err) == 0)
        return 0;
    return r.line ? pd_wrap(err, "%s, line %zu", path, r.line) : pd_wrap(err, "%s", path);
}

int read_policy_file(const char *path, file_kind kind, pd_arena *arena, policy_file *out,
                     pd_error *err)
{
    pd_autobuffer pd_buffer text = {0};
    if (read_input(path, MAX_FILE_SIZE, &text, err) < 0)
        return -1;
    return parse_policy_file(pd_text_equal(path, "-") ? "stdin" : path, pd_buffer_text(&text),
                             text.length, kind, arena, out, err);
}
