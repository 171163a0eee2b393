/* paddock.v1.ProcessService. Each of these takes the call. */
#pragma once

#include "services/guest-agent/call/call.h"

void serve_start_process(struct call *call);
void repeat_start_process(struct call *call, const pd_buffer *result);
void serve_attach_process(struct call *call);
void serve_list_processes(struct call *call);
void serve_write_input(struct call *call);
void serve_stream_input(struct call *call);
void serve_resize_terminal(struct call *call);
void serve_signal_process(struct call *call);
