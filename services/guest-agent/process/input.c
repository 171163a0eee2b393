#include "services/guest-agent/process/input.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "services/guest-agent/process/table.h"

#define END_OF_FILE_KEY "\004"

struct writer {
    pd_list link; /* in the process's queue while it has a message to write */
    struct call *call;
    uint64_t serial; /* between its messages the process may be forgotten */
    pd_arena arena;
    ProtobufCBinaryData data;
    bool close;
    bool begun;
};

static void on_call_event(void *user);

static void writer_finish(struct writer *writer, const pd_error *status)
{
    pd_list_remove(&writer->link);
    if (status)
        call_finish(writer->call, status);
    else
        call_reply(writer->call, NULL);
    pd_arena_done(&writer->arena);
    free(writer);
}

static void close_descriptor(struct input *input)
{
    pd_watch_free(pd_take(input->watch));
    pd_close(&input->fd);
}

static int refuse(const struct process *process, pd_error *err)
{
    if (process->state >= PROCESS_EXITED)
        return process_fail_exited(process, err);
    if (!process->command->open_stdin && !process->command->terminal)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "process %d has no stdin; start it with open_stdin", process->pid);
    return pd_fail(err, PD_FAILED_PRECONDITION, "the stdin of process %d is closed", process->pid);
}

/* 1 once the message is written, 0 while the process is behind. */
static int write_message(struct process *process, struct writer *writer, pd_error *err)
{
    struct input *input = &process->input;
    while (writer->data.len > 0) {
        if (input->fd < 0)
            return refuse(process, err);
        ssize_t count = write(input->fd, writer->data.data, writer->data.len);
        if (count < 0 && errno == EAGAIN)
            return 0;
        if (count <= 0)
            return refuse(process, err);
        uint8_t last = writer->data.data[count - 1];
        input->mid_line = last != '\n' && last != '\r' && last != END_OF_FILE_KEY[0];
        writer->data.data += count;
        writer->data.len -= (size_t)count;
        writer->begun = true;
    }
    if (writer->close && process->command->terminal && input->fd >= 0) {
        /* A terminal cannot be half closed. After an unfinished line, the key only ends that. */
        writer->close = false;
        writer->data =
            pd_bytes_of(input->mid_line ? END_OF_FILE_KEY END_OF_FILE_KEY : END_OF_FILE_KEY);
        return write_message(process, writer, err);
    }
    if (writer->close)
        close_descriptor(input);
    return 1;
}

static void flush(void *user)
{
    struct process *process = user;
    struct input *input = &process->input;
    while (!pd_list_empty(&input->writers)) {
        struct writer *writer = PD_CONTAINER(input->writers.next, struct writer, link);
        pd_error err;
        int result = write_message(process, writer, &err);
        if (result == 0)
            break;
        if (result < 0 || !writer->call->route->method->client_streams) {
            writer_finish(writer, result < 0 ? &err : NULL);
        } else {
            pd_list_remove(&writer->link);
            pd_stream_watch(writer->call->stream, on_call_event, writer);
        }
    }
    if (input->watch)
        pd_watch_want(input->watch, false, !pd_list_empty(&input->writers));
}

static void enqueue(struct process *process, struct writer *writer, ProtobufCBinaryData data,
                    bool close)
{
    writer->data = data;
    writer->close = close;
    pd_list_append(&process->input.writers, &writer->link);
    flush(process);
}

static void receive_next(struct writer *writer)
{
    struct call *call = writer->call;
    StreamInputRequest *request;
    pd_arena_done(&writer->arena);
    pd_stream_event event =
        pd_stream_receive(call->stream, call->route->method->request, &writer->arena, &request);
    if (event == PD_STREAM_WAIT)
        return;
    if (event != PD_STREAM_MESSAGE) {
        writer_finish(writer, pd_stream_status(call->stream));
        return;
    }
    pd_error err;
    struct process *process = process_table_find(call->agent->processes, writer->serial, &err);
    if (process)
        enqueue(process, writer, request->data, request->close);
    else
        writer_finish(writer, &err);
}

static void on_call_event(void *user)
{
    struct writer *writer = user;
    const pd_error *status = pd_stream_status(writer->call->stream);
    /* A write with a key goes on once begun, or its repeat would send the first part twice. */
    if (status && !(writer->begun && writer->call->receipt))
        writer_finish(writer, status);
    else if (pd_list_empty(&writer->link))
        receive_next(writer);
}

void input_write(struct process *process, struct call *call, ProtobufCBinaryData data, bool close)
{
    struct writer *writer = pd_new(struct writer);
    *writer = (struct writer){.call = call, .serial = process->serial};
    pd_stream_watch(call->stream, on_call_event, writer);
    enqueue(process, writer, data, close);
}

int input_open(struct process *process, int fd, pd_error *err)
{
    process->input.fd = fd;
    if (fd < 0)
        return 0;
    process->input.watch = pd_watch_new(process->table->loop, fd, flush, process, err);
    return process->input.watch ? 0 : -1;
}

void input_close(struct process *process)
{
    close_descriptor(&process->input);
    flush(process);
}
