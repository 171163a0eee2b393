#include "tests/mocks/volume_store.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/message/message.h"
#include "common/message/time.h"
#include "paddock/internal/v1/directory.methods.h"
#include "paddock/internal/v1/volume.methods.h"

#define KIND(name) PADDOCK__INTERNAL__V1__FS_OPERATION__KIND_##name

struct call {
    mock_store *store;
    const pd_method *method;
    pd_stream *stream;
};

struct kept_answer {
    uint64_t id;
    fs_answer *answer;
};

memory_volume *mock_store_volume(mock_store *self, const char *volume_id)
{
    if (!pd_map_get(&self->volumes, volume_id))
        pd_map_put(&self->volumes, volume_id, memory_volume_new());
    return pd_map_get(&self->volumes, volume_id);
}

/* A grant is "<sandbox>/<volume>". */
static pd_error give_grant(struct call *call,
                           const Paddock__Internal__V1__GrantVolumeRequest *request,
                           pd_arena *arena)
{
    mock_store *self = call->store;
    self->grant_calls++;
    Paddock__Internal__V1__GrantVolumeResponse response =
        PADDOCK__INTERNAL__V1__GRANT_VOLUME_RESPONSE__INIT;
    response.grant = pd_arena_format(arena, "%s/%s", request->sandbox_id, request->volume_id);
    response.lifetime = pd_duration_new(arena, 3600000);
    if (self->grant_error.code == PD_OK)
        pd_stream_send(call->stream, &response.base);
    return self->grant_error;
}

static fs_answer *run_batch(mock_store *self, memory_volume *volume, const fs_batch *batch,
                            pd_arena *arena)
{
    fs_answer *answer = pd_message_new(arena, &paddock__internal__v1__fs_answer__descriptor);
    answer->results =
        pd_arena_array(arena, batch->n_operations, sizeof(Paddock__Internal__V1__FsResult *));
    bool writes = batch->operations[0]->kind_case == KIND(WRITE);
    self->write_batches += writes;
    self->read_batches += batch->operations[0]->kind_case == KIND(READ);
    for (bool failed = false; !failed && answer->n_results < batch->n_operations;) {
        Paddock__Internal__V1__FsResult *result;
        if (writes && self->full) {
            result = pd_message_new(arena, &paddock__internal__v1__fs_result__descriptor);
            result->error = ENOSPC;
        } else {
            result = memory_volume_run(volume, batch->operations[answer->n_results], arena);
        }
        answer->results[answer->n_results++] = result;
        failed = result->error;
    }
    return answer;
}

static fs_answer *run_once(mock_store *self, const char *grant, const fs_batch *batch,
                           pd_arena *arena)
{
    memory_volume *volume = mock_store_volume(self, strchr(grant, '/') + 1);
    if (!batch->id)
        return run_batch(self, volume, batch, arena);
    const char *slot = pd_arena_format(arena, "%s/%u", grant, batch->slot);
    struct kept_answer *kept = pd_map_get(&self->answers, slot);
    if (kept && kept->id == batch->id) {
        self->repeats++;
        return kept->answer;
    }
    kept = pd_arena_new(&self->arena, struct kept_answer);
    *kept = (struct kept_answer){batch->id, run_batch(self, volume, batch, &self->arena)};
    pd_map_put(&self->answers, slot, kept);
    return kept->answer;
}

static pd_error answer_batch(struct call *call,
                             const Paddock__Internal__V1__RunVolumeBatchRequest *request,
                             pd_arena *arena)
{
    mock_store *self = call->store;
    self->batch_calls++;
    if (self->batch_error.code != PD_OK)
        return self->batch_error;
    Paddock__Internal__V1__RunVolumeBatchResponse response =
        PADDOCK__INTERNAL__V1__RUN_VOLUME_BATCH_RESPONSE__INIT;
    response.answer = run_once(self, request->grant, request->batch, arena);
    if (self->lose_answers && request->batch->id)
        return (pd_error){PD_UNAVAILABLE, "", "the answer was lost"};
    pd_stream_send(call->stream, &response.base);
    return (pd_error){PD_OK};
}

static void serve(void *user)
{
    pd_autofree struct call *call = user;
    pd_autoarena pd_arena arena = {0};
    void *request;
    pd_error status = {PD_CANCELLED};
    if (pd_stream_receive(call->stream, call->method->request, &arena, &request) ==
        PD_STREAM_MESSAGE)
        status = call->method == &pd_method_grant_volume ? give_grant(call, request, &arena)
                                                         : answer_batch(call, request, &arena);
    pd_stream_close(call->stream, &status);
}

/* The caller sends its request before the loop turns. */
static pd_stream *open_call(void *user, const pd_method *method)
{
    struct call *call = pd_new(struct call);
    *call = (struct call){user, method};
    pd_stream *caller;
    pd_stream_pair(call->store->loop, &caller, &call->stream);
    pd_stream_watch(call->stream, serve, call);
    return caller;
}

void mock_store_init(mock_store *self, pd_loop *loop)
{
    *self = (mock_store){.loop = loop, .peers = {open_call, self}};
}

static void free_volume(void *volume)
{
    memory_volume_free(volume);
}

void mock_store_done(mock_store *self)
{
    pd_map_done(&self->volumes, free_volume);
    pd_map_done(&self->answers, NULL);
    pd_arena_done(&self->arena);
}
