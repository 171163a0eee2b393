#include "common/toolbox/parameters.h"

#include <inttypes.h>

#include "common/base/text.h"

static const struct {
    const char *json_type;
    const char *members; /* the keyword for the schema of what it holds, or NULL */
    const char *wording;
} types[] = {
    [PARAMETER_TEXT] = {"string", NULL, "a string"},
    [PARAMETER_NUMBER] = {"integer"},
    [PARAMETER_FLAG] = {"boolean", NULL, "true or false"},
    [PARAMETER_TEXTS] = {"array", "items", "a list of strings"},
    [PARAMETER_MAP] = {"object", "additionalProperties", "an object whose values are strings"},
};

static bool exists(const parameter *each, bool policy_is_fixed)
{
    return !(each->sets_policy && policy_is_fixed);
}

static json_t *schema_of(const parameter *each)
{
    json_t *schema = json_pack("{s:s, s:s}", "type", types[each->type].json_type, "description",
                               each->description);
    if (types[each->type].members)
        json_object_set_new(schema, types[each->type].members,
                            json_pack("{s:s}", "type", "string"));
    if (each->type == PARAMETER_NUMBER) {
        json_object_set_new(schema, "minimum", json_integer((json_int_t)each->min));
        json_object_set_new(schema, "maximum", json_integer((json_int_t)each->max));
    }
    return schema;
}

json_t *parameters_schema(const parameter *table, bool policy_is_fixed)
{
    json_t *properties = json_object(), *required = json_array();
    for (const parameter *each = table; each->name; each++) {
        if (exists(each, policy_is_fixed))
            json_object_set_new(properties, each->name, schema_of(each));
        if (each->required)
            json_array_append_new(required, json_string(each->name));
    }
    return json_pack("{s:s, s:o, s:o, s:b}", "type", "object", "properties", properties, "required",
                     required, "additionalProperties", false);
}

static bool holds_only_texts(json_t *container)
{
    size_t index;
    const char *key;
    json_t *member;
    json_array_foreach (container, index, member)
        if (!json_is_string(member))
            return false;
    json_object_foreach (container, key, member)
        if (!json_is_string(member))
            return false;
    return true;
}

/* As in JSON Schema, 2.0 is a whole number. */
static bool is_in_range(const parameter *wanted, const json_t *value)
{
    double number = json_number_value(value);
    return json_is_number(value) && number >= (double)wanted->min &&
           number <= (double)wanted->max && number == (double)(uint64_t)number;
}

static int check_value(const parameter *wanted, json_t *value, pd_error *err)
{
    parameter_type type = wanted->type;
    if (type == PARAMETER_NUMBER && !is_in_range(wanted, value))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "%s must be a whole number from %" PRIu64 " to %" PRIu64, wanted->name,
                       wanted->min, wanted->max);
    if ((type == PARAMETER_TEXT && !json_is_string(value)) ||
        (type == PARAMETER_FLAG && !json_is_boolean(value)) ||
        (type == PARAMETER_TEXTS && !json_is_array(value)) ||
        (type == PARAMETER_MAP && !json_is_object(value)) || !holds_only_texts(value))
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s must be %s", wanted->name,
                       types[type].wording);
    return 0;
}

static int check_argument(const parameter *table, bool policy_is_fixed, const char *name,
                          json_t *value, pd_error *err)
{
    pd_autobuffer pd_buffer names = {0};
    for (const parameter *each = table; each->name; each++) {
        bool is_named = pd_text_equal(each->name, name);
        if (is_named && !exists(each, policy_is_fixed))
            return pd_fail(err, PD_PERMISSION_DENIED,
                           "%s cannot be chosen: whoever started this server has fixed the policy",
                           name);
        if (is_named)
            return check_value(each, value, err);
        if (exists(each, policy_is_fixed))
            pd_buffer_printf(&names, "%s%s", names.length ? ", " : "", each->name);
    }
    return pd_fail(err, PD_INVALID_ARGUMENT, "there is no argument '%.60s'; this tool takes %s",
                   name, pd_buffer_text(&names));
}

int parameters_check(const parameter *table, bool policy_is_fixed, json_t *arguments, pd_error *err)
{
    for (const parameter *each = table; each->name; each++)
        if (json_is_null(json_object_get(arguments, each->name)))
            json_object_del(arguments, each->name);
    const char *name;
    json_t *value;
    json_object_foreach (arguments, name, value)
        if (check_argument(table, policy_is_fixed, name, value, err) < 0)
            return -1;
    for (const parameter *each = table; each->name; each++)
        if (each->required && !json_object_get(arguments, each->name))
            return pd_fail(err, PD_INVALID_ARGUMENT, "%s is missing. %s", each->name,
                           each->description);
    return 0;
}
