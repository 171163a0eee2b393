#include "services/guest-agent/process/reader.h"

#include <stdlib.h>

struct reader {
    pd_list link;
    struct call *call;
    uint64_t offset;
};

/* AttachProcessResponse is the same on the wire. */
static void send_event(struct call *call, ProcessEvent *event, uint64_t next_offset)
{
    StartProcessResponse response = PADDOCK__V1__START_PROCESS_RESPONSE__INIT;
    event->next_offset = next_offset;
    response.event = event;
    pd_stream_send(call->stream, &response.base);
}

static void send_output(struct reader *reader, const struct output *output)
{
    ProcessEvent event = PADDOCK__V1__PROCESS_EVENT__INIT;
    if (reader->offset < output->start) {
        event.kind_case = PADDOCK__V1__PROCESS_EVENT__KIND_MISSED_BYTES;
        event.missed_bytes = output->start - reader->offset;
        reader->offset = output->start;
    } else {
        struct output_piece piece = output_at(output, reader->offset, PD_CHUNK_SIZE);
        event.kind_case = piece.is_stderr ? PADDOCK__V1__PROCESS_EVENT__KIND_STDERR_DATA
                                          : PADDOCK__V1__PROCESS_EVENT__KIND_STDOUT_DATA;
        *(piece.is_stderr ? &event.stderr_data : &event.stdout_data) =
            (ProtobufCBinaryData){piece.length, piece.data};
        reader->offset += piece.length;
    }
    send_event(reader->call, &event, reader->offset);
}

static void reader_finish(struct reader *reader, const pd_error *status)
{
    pd_list_remove(&reader->link);
    call_finish(reader->call, status);
    free(reader);
}

/* Returns whether the reader is still there and ready for more. */
static bool feed(struct reader *reader, struct process *process)
{
    pd_stream *stream = reader->call->stream;
    if (pd_stream_status(stream)) {
        reader_finish(reader, pd_stream_status(stream));
        return false;
    }
    while (reader->offset < process->output.end && pd_stream_writable(stream))
        send_output(reader, &process->output);
    if (reader->offset < process->output.end || process->state < PROCESS_FINISHED)
        return pd_stream_writable(stream);

    ProcessEvent event = PADDOCK__V1__PROCESS_EVENT__INIT;
    event.kind_case = PADDOCK__V1__PROCESS_EVENT__KIND_EXITED;
    event.exited = &process->exit;
    send_event(reader->call, &event, reader->offset);
    reader_finish(reader, NULL);
    return false;
}

bool readers_feed(struct process *process)
{
    bool wanted = false;
    PD_LIST_EACH (node, &process->readers)
        wanted |= feed(PD_CONTAINER(node, struct reader, link), process);
    return wanted || pd_list_empty(&process->readers);
}

static void wake(void *user)
{
    struct process *process = user;
    pd_task_schedule(&process->advance);
}

void reader_attach(struct process *process, struct call *call, uint64_t offset, bool detach)
{
    Paddock__V1__ProcessEvent__Started started = PADDOCK__V1__PROCESS_EVENT__STARTED__INIT;
    started.pid = (uint32_t)process->pid;
    started.terminal = process->command->terminal != NULL;
    ProcessEvent event = PADDOCK__V1__PROCESS_EVENT__INIT;
    event.kind_case = PADDOCK__V1__PROCESS_EVENT__KIND_STARTED;
    event.started = &started;
    send_event(call, &event, offset);
    wake(process);
    if (detach) {
        call_finish(call, NULL);
        return;
    }
    struct reader *reader = pd_new(struct reader);
    *reader = (struct reader){.call = call, .offset = offset};
    pd_list_append(&process->readers, &reader->link);
    pd_stream_watch(call->stream, wake, process);
}
