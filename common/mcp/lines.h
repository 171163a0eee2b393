/* Cuts a stream of bytes into MCP's messages: one on each line, or one in each server-sent event.
 */
#pragma once

#include "common/mcp/message.h"

/* Gets a message's text; or NULL, once, for one of more than PD_MCP_MAX_MESSAGE bytes. */
typedef void pd_mcp_text_handler(void *user, const char *text, size_t length);

/* Set the first three members of a zeroed one. */
typedef struct pd_mcp_lines {
    pd_mcp_text_handler *handler;
    void *user;
    bool are_events;

    pd_buffer line;
    pd_buffer event;
    bool skips_line;
    bool skips_event;
    bool after_return;
} pd_mcp_lines;

/* A `length` of 0 is the stream's end. Blank messages are left out. */
void pd_mcp_lines_feed(pd_mcp_lines *lines, const void *data, size_t length);
void pd_mcp_lines_done(pd_mcp_lines *lines);
