#include "cli/port/mapping.h"

#include <string.h>

#include "common/base/memory.h"
#include "common/base/text.h"

int parse_port(const char *text, uint32_t *port, pd_error *err)
{
    uint64_t number;
    if (pd_parse_unsigned(text, UINT16_MAX, &number, NULL) < 0 || number == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' is no port; ports are 1 to %d", text,
                       UINT16_MAX);
    *port = (uint32_t)number;
    return 0;
}

int parse_mapping(const char *text, port_mapping *mapping, pd_error *err)
{
    const char *colon = strchr(text, ':');
    pd_autofree char *local = pd_strndup(text, strcspn(text, ":"));
    *mapping = (port_mapping){0};
    if (parse_port(colon ? colon + 1 : text, &mapping->remote, err) < 0 ||
        (!pd_text_equal(local, "0") && parse_port(local, &mapping->local, err) < 0))
        return colon ? pd_wrap(err, "'%s' is not of the form LOCAL:PORT", text) : -1;
    return 0;
}
