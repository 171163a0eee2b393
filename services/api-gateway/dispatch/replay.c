#include "services/api-gateway/dispatch/replay.h"

/* More than gRPC's window and a stream's queue take together. Each of the two also lets one last
 * message of any size in. */
#define MAX_UNREAD PD_MIB
enum { OVERSHOOTING_MESSAGES = 2 };

static pd_buffer *copies_of(const struct replay *replay, size_t *count)
{
    *count = replay->messages.length / sizeof(pd_buffer);
    return (pd_buffer *)replay->messages.data;
}

static pd_buffer copy_of(const pd_buffer *message)
{
    pd_buffer copy = {0};
    pd_buffer_append(&copy, message->data, message->length);
    return copy;
}

static bool host_has_read(const struct replay *replay)
{
    size_t count;
    const pd_buffer *copies = copies_of(replay, &count);
    size_t passed = replay->size;
    for (size_t i = 1; i <= PD_MIN(count, OVERSHOOTING_MESSAGES); i++)
        passed -= copies[count - i].length;
    return passed > MAX_UNREAD;
}

void replay_keep(struct replay *replay, const pd_buffer *message)
{
    if (replay->forgotten)
        return;
    pd_buffer copy = copy_of(message);
    pd_buffer_append(&replay->messages, &copy, sizeof copy);
    replay->size += message->length + sizeof copy;
    if (host_has_read(replay))
        replay_forget(replay);
}

void replay_send(const struct replay *replay, pd_stream *stream)
{
    size_t count;
    const pd_buffer *copies = copies_of(replay, &count);
    for (size_t i = 0; i < count; i++) {
        pd_buffer message = copy_of(&copies[i]);
        pd_stream_send_bytes(stream, &message);
    }
}

void replay_forget(struct replay *replay)
{
    size_t count;
    pd_buffer *copies = copies_of(replay, &count);
    for (size_t i = 0; i < count; i++)
        pd_buffer_done(&copies[i]);
    pd_buffer_done(&replay->messages);
    *replay = (struct replay){.forgotten = true};
}
