#include "cli/identity/provider_file.h"

#include <string.h>
#include <strings.h>

#include "cli/client/format.h"
#include "cli/policy/document.h"
#include "common/base/text.h"
#include "common/json/json.h"

/* A name that came twice could silently drop one of a rule's conditions. */
static int check_new_name(const json_t *object, const node *key, pd_error *err)
{
    if (json_object_get(object, key->text))
        return pd_fail(err, PD_INVALID_ARGUMENT, "line %zu: '%.80s' is given twice", key->line,
                       key->text);
    return 0;
}

static json_t *json_of(const node *from, pd_error *err)
{
    if (from->kind == NODE_NOTHING)
        return json_null();
    if (from->kind == NODE_TEXT)
        return pd_json_text(from->text, strlen(from->text));
    bool is_list = from->kind == NODE_LIST;
    pd_auto(json_t) json_t *to = is_list ? json_array() : json_object();
    for (const node *child = from->first; child; child = child->next) {
        json_t *value;
        if ((!is_list && check_new_name(to, child->key, err) < 0) || !(value = json_of(child, err)))
            return NULL;
        if (is_list)
            json_array_append_new(to, value);
        else
            json_object_set_new(to, child->key->text, value);
    }
    return pd_take(to);
}

static int respell_role(json_t *rule, pd_error *err)
{
    const char *given = json_string_value(json_object_get(rule, "role"));
    if (!given || pd_text_after(given, "ROLE_"))
        return 0;
    for (size_t i = 0; role_names[i]; i++)
        if (strcasecmp(role_names[i], given) == 0)
            return json_object_set_new(rule, "role", json_integer((json_int_t)i + 1));
    return pd_fail(err, PD_INVALID_ARGUMENT,
                   "role: '%.40s' is none of read-only, member, approver, admin and operator",
                   given);
}

static int respell_lifetime(json_t *rule, pd_error *err)
{
    const char *given = json_string_value(json_object_get(rule, "max_lifetime"));
    int64_t ms;
    if (!given)
        return 0;
    if (pd_parse_duration(given, &ms, err) < 0)
        return pd_wrap(err, "max_lifetime");
    return json_object_set_new(rule, "max_lifetime",
                               json_sprintf("%lld.%03ds", (long long)ms / 1000, (int)(ms % 1000)));
}

static int respell(json_t *provider, pd_error *err)
{
    json_t *audiences = json_object_get(provider, "audiences");
    if (json_is_string(audiences))
        json_object_set_new(provider, "audiences", json_pack("[O]", audiences));
    const json_t *rules = json_object_get(provider, "rules");
    for (size_t i = 0; i < json_array_size(rules); i++) {
        json_t *rule = json_array_get(rules, i);
        if (respell_role(rule, err) < 0 || respell_lifetime(rule, err) < 0)
            return pd_wrap(err, "rules[%zu]", i);
    }
    return 0;
}

Paddock__V1__Provider *parse_provider_file(const void *text, size_t length, pd_arena *arena,
                                           pd_error *err)
{
    size_t line;
    const node *document = parse_document(text, length, arena, &line, err);
    if (!document) {
        pd_error_prefix(err, "line %zu", line);
        return NULL;
    }
    if (document->kind != NODE_MAP) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "expected issuer, audiences and rules");
        return NULL;
    }
    pd_auto(json_t) json_t *value = json_of(document, err);
    Paddock__V1__Provider *provider;
    if (!value || respell(value, err) < 0 ||
        pd_json_to_message(&paddock__v1__provider__descriptor, value, PD_JSON_REFUSE_UNKNOWN, arena,
                           &provider, err) < 0)
        return NULL;
    return provider;
}
