#include "common/http/fields.h"

#include <string.h>

const char *pd_http_find(const pd_http_header *fields, const char *name)
{
    for (; fields->name; fields++)
        if (strcmp(fields->name, name) == 0)
            return fields->value;
    return NULL;
}

static bool has_item(const char *list, const char *item)
{
    size_t wanted = strlen(item);
    while (*(list += strspn(list, ", \t"))) {
        size_t length = strcspn(list, ",; \t");
        if (length == wanted && strncasecmp(list, item, length) == 0)
            return true;
        list += strcspn(list, ",");
    }
    return false;
}

bool pd_http_lists(const pd_http_header *fields, const char *name, const char *item)
{
    for (; fields->name; fields++)
        if (strcmp(fields->name, name) == 0 && has_item(fields->value, item))
            return true;
    return false;
}

static bool is_made_of_tokens(const char *text, bool capitals)
{
    for (const char *at = text; *at; at++)
        if (!(*at >= 'a' && *at <= 'z') && !(*at >= '0' && *at <= '9') &&
            !(capitals && *at >= 'A' && *at <= 'Z') && !strchr("-!#$%&'*+.^_`|~", *at))
            return false;
    return *text != '\0';
}

bool pd_http_is_token(const char *text)
{
    return is_made_of_tokens(text, true);
}

bool pd_http_is_name(const char *text)
{
    return is_made_of_tokens(text, false);
}

bool pd_http_is_hop_by_hop(const char *name)
{
    static const char *const names[] = {
        "connection", "content-length",    "host",    "http2-settings",   "keep-alive",
        "te",         "transfer-encoding", "upgrade", "proxy-connection",
    };
    for (size_t i = 0; i < PD_COUNT(names); i++)
        if (*name == *names[i] && strcmp(name, names[i]) == 0)
            return true;
    return false;
}
