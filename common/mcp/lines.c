#include "common/mcp/lines.h"

#include <string.h>

#include "common/base/text.h"

static void deliver(pd_mcp_lines *lines, pd_buffer *held)
{
    pd_autobuffer pd_buffer message = pd_buffer_take(held);
    const char *text = pd_buffer_text(&message);
    if (strspn(text, " \t\r\n") < message.length)
        lines->handler(lines->user, text, message.length);
}

static void take_event_line(pd_mcp_lines *lines)
{
    pd_autobuffer pd_buffer line = pd_buffer_take(&lines->line);
    const char *text = pd_buffer_text(&line);
    const char *data = pd_text_after(pd_text_unmarked(text), "data:");
    if (line.length == 0) {
        lines->skips_event = false;
        deliver(lines, &lines->event);
    } else if (data && !lines->skips_event) {
        pd_buffer_append(&lines->event, data, line.length - (size_t)(data - text));
        pd_buffer_append_text(&lines->event, "\n");
    }
}

static void end_line(pd_mcp_lines *lines)
{
    if (lines->skips_line)
        lines->skips_line = false;
    else if (lines->are_events)
        take_event_line(lines);
    else
        deliver(lines, &lines->line);
}

static void extend_line(pd_mcp_lines *lines, const char *text, size_t length)
{
    if (lines->skips_line)
        return;
    if (lines->event.length + lines->line.length + length <= PD_MCP_MAX_MESSAGE) {
        pd_buffer_append(&lines->line, text, length);
        return;
    }
    bool is_known = lines->skips_event;
    pd_mcp_lines_done(lines);
    lines->skips_line = true;
    lines->skips_event = lines->are_events;
    if (!is_known)
        lines->handler(lines->user, NULL, 0);
}

void pd_mcp_lines_feed(pd_mcp_lines *lines, const void *data, size_t length)
{
    if (length == 0) {
        end_line(lines);
        return;
    }
    const char *at = data, *end = at + length;
    while (at < end) {
        at += lines->after_return && *at == '\n';
        const char *start = at;
        while (at < end && *at != '\n' && !(lines->are_events && *at == '\r'))
            at++;
        extend_line(lines, start, (size_t)(at - start));
        lines->after_return = at < end && *at == '\r';
        if (at < end) {
            end_line(lines);
            at++;
        }
    }
}

void pd_mcp_lines_done(pd_mcp_lines *lines)
{
    pd_buffer_done(&lines->line);
    pd_buffer_done(&lines->event);
}
