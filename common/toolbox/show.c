#include "common/toolbox/show.h"

#include <string.h>

json_t *show_message(const void *message, const char *fields)
{
    json_t *all = message ? pd_json_from_message(message, PD_JSON_PLAIN) : json_object();
    if (!fields)
        return all;
    json_t *shown = json_object();
    pd_autofree char *names = pd_strdup(fields);
    for (char *rest = names, *name; (name = strsep(&rest, " "));)
        if (json_object_get(all, name))
            json_object_set(shown, name, json_object_get(all, name));
    json_decref(all);
    return shown;
}

json_t *show_each(const void *messages, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, show_message(((const void *const *)messages)[i], NULL));
    return list;
}
