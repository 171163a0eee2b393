#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "cli/client/format.h"
#include "cli/frame/output.h"
#include "cli/policy/file.h"
#include "cli/policy/target.h"
#include "common/base/text.h"

static bool needs_quotes(const char *text)
{
    if (!isalnum((unsigned char)*text) && *text != '/')
        return true;
    for (const char *at = text; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("/._-*", *at))
            return true;
    return strcasecmp(text, "null") == 0;
}

static void write_text(pd_buffer *out, const char *text)
{
    if (!needs_quotes(text)) {
        pd_buffer_append_text(out, text);
        return;
    }
    pd_autobuffer pd_buffer inside = {0};
    for (; *text; text++)
        pd_buffer_printf(&inside, "%s%c", strchr("\"\\", *text) ? "\\" : "", *text);
    pd_buffer_append_text(out, "\"");
    cli_escape(out, pd_buffer_text(&inside));
    pd_buffer_append_text(out, "\"");
}

/* A long list gets a line for each item. */
static void write_list(pd_buffer *out, const char *lead, char *const *items, size_t count)
{
    enum { WIDTH = 100 };
    if (count == 0)
        return;
    pd_autobuffer pd_buffer line = {0};
    pd_buffer_printf(&line, "%s: [", lead);
    for (size_t i = 0; i < count; i++) {
        pd_buffer_append_text(&line, i ? ", " : "");
        write_text(&line, items[i]);
    }
    if (line.length < WIDTH) {
        pd_buffer_printf(out, "%s]\n", pd_buffer_text(&line));
        return;
    }
    pd_buffer_printf(out, "%s:\n", lead);
    for (size_t i = 0; i < count; i++) {
        pd_buffer_printf(out, "%*s  - ", (int)strspn(lead, " -"), "");
        write_text(out, items[i]);
        pd_buffer_append_text(out, "\n");
    }
}

static void write_value(pd_buffer *out, const char *lead, const char *text)
{
    pd_buffer_printf(out, "%s: ", lead);
    write_text(out, text);
    pd_buffer_append_text(out, "\n");
}

static const char *lead_of(Paddock__V1__Action action)
{
    if (action == PADDOCK__V1__ACTION__ACTION_DENY)
        return "  - deny";
    return action == PADDOCK__V1__ACTION__ACTION_ASK ? "  - ask" : "  - allow";
}

static void write_rule(pd_buffer *out, const Paddock__V1__NetworkRule *rule)
{
    const char *lead = lead_of(rule->action);
    size_t count = rule->n_hosts + rule->n_cidrs;
    pd_autofree char **places = pd_alloc_array(count + 1, sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[i] = i < rule->n_hosts ? rule->hosts[i] : rule->cidrs[i - rule->n_hosts];
    if (count > 1)
        write_list(out, lead, places, count);
    else
        write_value(out, lead, count ? places[0] : "0.0.0.0/0");

    if (!pd_text_empty(rule->name))
        write_value(out, "    name", rule->name);
    write_list(out, "    ports", rule->ports, rule->n_ports);
    if (rule->protocol)
        write_value(out, "    protocol", format_enum(protocol_names, rule->protocol));
    write_list(out, "    methods", rule->methods, rule->n_methods);
    write_list(out, "    paths", rule->paths, rule->n_paths);
    if (rule->ask_timeout_seconds)
        pd_buffer_printf(out, "    timeout: %us\n", rule->ask_timeout_seconds);
}

static void write_rules(pd_buffer *out, Paddock__V1__NetworkRule *const *rules, size_t count)
{
    pd_buffer_append_text(out, count ? "rules:\n" : "rules: []\n");
    for (size_t i = 0; i < count; i++)
        write_rule(out, rules[i]);
}

static void write_tool_rule(pd_buffer *out, const Paddock__V1__ToolRule *rule)
{
    write_list(out, lead_of(rule->action), rule->tools, rule->n_tools);
    if (!pd_text_empty(rule->name))
        write_value(out, "    name", rule->name);
    if (rule->ask_timeout_seconds)
        pd_buffer_printf(out, "    timeout: %us\n", rule->ask_timeout_seconds);
    if (rule->n_arguments)
        pd_buffer_append_text(out, "    arguments:\n");
    for (size_t i = 0; i < rule->n_arguments; i++) {
        const Paddock__V1__ArgumentCondition *condition = rule->arguments[i];
        pd_autobuffer pd_buffer lead = {0};
        pd_buffer_append_text(&lead, "      ");
        write_text(&lead, condition->argument);
        write_list(out, pd_buffer_text(&lead), condition->patterns, condition->n_patterns);
    }
}

static void write_header_rule(pd_buffer *out, const Paddock__V1__HeaderRule *rule)
{
    pd_buffer_append_text(out, "  ");
    write_text(out, rule->host);
    pd_buffer_append_text(out, rule->n_headers ? ":\n" : ": {}\n");
    for (size_t i = 0; i < rule->n_headers; i++) {
        pd_buffer_append_text(out, "    ");
        write_text(out, rule->headers[i]->key);
        write_value(out, "", rule->headers[i]->value);
    }
}

void write_policy(pd_buffer *out, const Paddock__V1__NetworkPolicy *policy)
{
    bool open = policy->default_action == PADDOCK__V1__ACTION__ACTION_ALLOW;
    write_value(out, "default", open ? "allow" : "deny");
    write_rules(out, policy->rules, policy->n_rules);
    write_list(out, "include", policy->include, policy->n_include);
    if (policy->n_tools)
        pd_buffer_append_text(out, "tools:\n");
    for (size_t i = 0; i < policy->n_tools; i++)
        write_tool_rule(out, policy->tools[i]);
    write_list(out, "secrets", policy->secrets, policy->n_secrets);
    if (policy->n_set_headers)
        pd_buffer_append_text(out, "set_headers:\n");
    for (size_t i = 0; i < policy->n_set_headers; i++)
        write_header_rule(out, policy->set_headers[i]);
}

void write_rule_set(pd_buffer *out, const Paddock__V1__RuleSet *set)
{
    if (!pd_text_empty(set->description))
        write_value(out, "description", set->description);
    write_rules(out, set->rules, set->n_rules);
}

void print_policy(const Paddock__V1__NetworkPolicy *policy)
{
    pd_autobuffer pd_buffer text = {0};
    write_policy(&text, policy ? policy : &(Paddock__V1__NetworkPolicy){0});
    fputs(pd_buffer_text(&text), stdout);
}
