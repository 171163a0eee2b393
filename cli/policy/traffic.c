#include "cli/policy/traffic.h"

#include <inttypes.h>

#include "cli/client/format.h"
#include "cli/policy/target.h"
#include "common/message/enum.h"

void describe_traffic(pd_buffer *line, const Paddock__V1__EgressLogEntry *e, pd_arena *arena)
{
    pd_enum_word verdict = pd_enum_word_of(&paddock__v1__verdict__descriptor, (int)e->verdict);
    pd_buffer_printf(line, "%-7s  %-4s  %s", e->verdict ? verdict.text : "dropped",
                     format_enum(protocol_names, e->protocol), e->host);
    if (e->port && e->protocol != PADDOCK__V1__PROTOCOL__PROTOCOL_DNS)
        pd_buffer_printf(line, ":%u", e->port);
    if (*e->method)
        pd_buffer_printf(line, "  %s %s", e->method, e->path);
    if (e->status)
        pd_buffer_printf(line, "  %u", e->status);
    if (e->count > 1)
        pd_buffer_printf(line, "  %" PRIu64 " times", e->count);
    if (e->sent_bytes || e->received_bytes)
        pd_buffer_printf(line, "  %s out, %s in", format_bytes(arena, e->sent_bytes),
                         format_bytes(arena, e->received_bytes));
    for (size_t i = 0; i < e->n_secrets; i++)
        pd_buffer_printf(line, "%s%s", i ? ", " : "  with ", e->secrets[i]);
    if (*e->approval_id)
        pd_buffer_printf(line, "  approval %s", e->approval_id);
    if (*e->rule)
        pd_buffer_printf(line, "  [%s]", e->rule);
}
