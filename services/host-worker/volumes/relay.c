#include "services/host-worker/volumes/relay.h"

#include <errno.h>
#include <limits.h>
#include <linux/fuse.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/channel/mounts.h"
#include "common/message/message.h"

#define HOST_STEP(name) PADDOCK__INTERNAL__V1__RELAY_VOLUMES_REQUEST__STEP_##name
#define GUEST_STEP(name) PADDOCK__INTERNAL__V1__RELAY_VOLUMES_RESPONSE__STEP_##name
/* Nothing more is read from a guest while it has this much under way. */
#define MAX_HELD_BYTES (4 * PD_MIB)
#define MAX_MESSAGE (PD_MOUNTS_MAX_REQUEST + PD_KIB)
enum { MAX_VOLUME_ID = 63 };

typedef Paddock__Internal__V1__RelayVolumesRequest host_message;
typedef Paddock__Internal__V1__RelayVolumesResponse guest_message;

struct volume_relay {
    pd_loop *loop;
    pd_stream *stream; /* NULL once the call has ended */
    pd_arena arena;
    volume_owner owner;
    size_t mount_count;
    struct {
        bool read_only;
        volume_access *access;
    } mounts[PD_MOUNTS_MAX];

    pd_list errands; /* oldest first */
    size_t errand_count, held_bytes;
    uint64_t traffic;

    bool mounted;
    pd_error failure; /* of a mount, or of the call */
    uint32_t hold_round;
    bool holding;
    pd_stream *mount_waiter, *hold_waiter;
};

typedef struct errand {
    pd_list link;
    volume_relay *relay;
    pd_arena arena;
    const guest_request *request;
    translation asked;
    size_t bytes;
    bool started;
} errand;

static errand *errand_at(pd_list *node)
{
    return PD_CONTAINER(node, errand, link);
}

static void errand_free(errand *job)
{
    job->relay->errand_count--;
    job->relay->held_bytes -= job->bytes;
    pd_list_remove(&job->link);
    pd_arena_done(&job->arena);
    free(job);
}

static void tell_guest(volume_relay *self, const host_message *message)
{
    if (self->stream)
        pd_stream_send(self->stream, &message->base);
}

static void send_answer(volume_relay *self, guest_answer *answer)
{
    host_message message = PADDOCK__INTERNAL__V1__RELAY_VOLUMES_REQUEST__INIT;
    message.step_case = HOST_STEP(ANSWER);
    message.answer = answer;
    tell_guest(self, &message);
}

static void wake(void *user);

static void finish_errand(void *user, const fs_answer *stored, int error)
{
    errand *job = user;
    volume_relay *self = job->relay;
    guest_answer answer = PADDOCK__INTERNAL__V1__RELAY_VOLUMES_REQUEST__ANSWER__INIT;
    answer.sequence = job->request->sequence;
    if (stored)
        translate_answer(&job->asked, stored, &job->arena, &answer);
    else
        answer.error = (uint32_t)error;
    send_answer(self, &answer);
    errand_free(job);
    if (self->stream)
        pd_stream_watch(self->stream, wake, self);
}

static bool write_same_file(const errand *first, const errand *second)
{
    return first->asked.opcode == FUSE_WRITE && second->asked.opcode == FUSE_WRITE &&
           first->request->mount == second->request->mount &&
           first->asked.node == second->asked.node;
}

/* The guest sends a file's writes ahead, so that the next is here when the last is stored. */
static void start_errands(volume_relay *self)
{
    PD_LIST_EACH (node, &self->errands) {
        errand *job = errand_at(node);
        pd_list *earlier = self->errands.next;
        while (earlier != node && !write_same_file(errand_at(earlier), job))
            earlier = earlier->next;
        if (job->started || earlier != node)
            continue;
        job->started = true;
        volume_access_run(self->mounts[job->request->mount].access, job->asked.batch, finish_errand,
                          job);
    }
}

/* Takes the arena that the request is in. */
static void take_request(volume_relay *self, const guest_request *request, pd_arena *arena,
                         size_t bytes)
{
    errand *job = pd_new(errand);
    *job = (errand){.relay = self, .arena = *arena, .request = request};
    *arena = (pd_arena){0};
    int error = request->mount < self->mount_count
                    ? translate_request(request, &job->arena, &job->asked)
                    : ENODEV;
    if (!error && job->asked.changes && self->mounts[request->mount].read_only)
        error = EROFS;
    job->bytes = bytes + job->asked.room;
    pd_list_append(&self->errands, &job->link);
    self->errand_count++;
    self->held_bytes += job->bytes;
    if (error)
        finish_errand(job, NULL, error);
}

static void tell_waiter(pd_stream **waiter, const pd_error *outcome)
{
    pd_stream_close(pd_take(*waiter), outcome);
}

static void take_mounted(volume_relay *self, const char *failure)
{
    if (self->mounted)
        return;
    self->mounted = true;
    if (*failure)
        pd_error_set(&self->failure, PD_FAILED_PRECONDITION, "", "%.800s", failure);
    tell_waiter(&self->mount_waiter, &self->failure);
}

/* The guest may have written the cause, so only its words are passed on. */
static void end_call(volume_relay *self, const pd_error *cause)
{
    pd_error_set(&self->failure, PD_INTERNAL, "", "the guest's volumes are cut off: %.800s",
                 cause->code == PD_OK ? "it has ended their call" : cause->message);
    pd_stream_close(pd_take(self->stream), &self->failure);
    tell_waiter(&self->mount_waiter, &self->failure);
    tell_waiter(&self->hold_waiter, &self->failure);
}

static bool has_room(const volume_relay *self)
{
    return self->errand_count < PD_MOUNTS_SLOTS && self->held_bytes < MAX_HELD_BYTES &&
           pd_stream_writable(self->stream);
}

/* Returns whether there was one. */
static bool take_message(volume_relay *self)
{
    static const pd_error oversized = {PD_INVALID_ARGUMENT, "", "a request is over the limit"};
    const pd_buffer *next = pd_stream_peek(self->stream);
    size_t bytes = next ? next->length : 0;
    if (bytes > MAX_MESSAGE) {
        end_call(self, &oversized);
        return false;
    }
    pd_autoarena pd_arena arena = {0};
    guest_message *message;
    pd_stream_event event = pd_stream_receive(
        self->stream, &paddock__internal__v1__relay_volumes_response__descriptor, &arena, &message);
    if (event == PD_STREAM_CLOSED)
        end_call(self, pd_stream_status(self->stream));
    if (event != PD_STREAM_MESSAGE)
        return false;

    self->traffic += bytes;
    if (message->step_case == GUEST_STEP(REQUEST))
        take_request(self, message->request, &arena, bytes);
    else if (message->step_case == GUEST_STEP(MOUNTED))
        take_mounted(self, message->mounted->failure);
    else if (message->step_case == GUEST_STEP(DRAINED) && message->drained == self->hold_round)
        tell_waiter(&self->hold_waiter, NULL);
    return true;
}

static void wake(void *user)
{
    volume_relay *self = user;
    while (has_room(self) && take_message(self))
        continue;
    start_errands(self);
}

static int check_mount(const Paddock__V1__VolumeMount *mount, pd_error *err)
{
    if (!pd_text_is_name(mount->volume_id, MAX_VOLUME_ID))
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%.70s' is not a volume's id", mount->volume_id);
    if (mount->path[0] != '/' || !mount->path[1] || strlen(mount->path) >= PATH_MAX)
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%.200s' is no place for a volume", mount->path);
    return 0;
}

int volume_plan_check(const volume_plan *plan, pd_error *err)
{
    if (plan->mount_count > PD_MOUNTS_MAX)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a sandbox mounts at most %d volumes",
                       PD_MOUNTS_MAX);
    for (size_t i = 0; i < plan->mount_count; i++)
        if (check_mount(plan->mounts[i], err) < 0)
            return -1;
    return 0;
}

static void send_begin(volume_relay *self, const volume_plan *plan)
{
    Paddock__Internal__V1__RelayVolumesRequest__Begin begin =
        PADDOCK__INTERNAL__V1__RELAY_VOLUMES_REQUEST__BEGIN__INIT;
    begin.sandbox_id = (char *)plan->owner.sandbox_id;
    begin.generation = plan->owner.generation;
    begin.mounts = (Paddock__V1__VolumeMount **)plan->mounts;
    begin.n_mounts = plan->mount_count;
    host_message message = PADDOCK__INTERNAL__V1__RELAY_VOLUMES_REQUEST__INIT;
    message.step_case = HOST_STEP(BEGIN);
    message.begin = &begin;
    tell_guest(self, &message);
}

volume_relay *volume_relay_new(pd_stream *stream, const volume_plan *plan,
                               const volume_peers *peers)
{
    pd_assert(plan->mount_count <= PD_MOUNTS_MAX);
    volume_relay *self = pd_new(volume_relay);
    *self = (volume_relay){pd_stream_loop(stream), stream, .mount_count = plan->mount_count};
    self->owner = (volume_owner){pd_arena_strdup(&self->arena, plan->owner.sandbox_id),
                                 plan->owner.generation};
    for (size_t i = 0; i < plan->mount_count; i++) {
        const char *id = pd_arena_strdup(&self->arena, plan->mounts[i]->volume_id);
        self->mounts[i].read_only = plan->mounts[i]->read_only;
        self->mounts[i].access = volume_access_new(self->loop, peers, &self->owner, id);
    }
    pd_list_init(&self->errands);
    send_begin(self, plan);
    pd_stream_watch(stream, wake, self);
    return self;
}

void volume_relay_free(volume_relay *self)
{
    if (!self)
        return;
    end_call(self, &(pd_error){PD_CANCELLED, "", "the host has let go of them"});
    for (size_t i = 0; i < self->mount_count; i++)
        volume_access_free(self->mounts[i].access);
    PD_LIST_EACH (node, &self->errands)
        errand_free(errand_at(node));
    pd_arena_done(&self->arena);
    free(self);
}

static pd_stream *new_waiter(volume_relay *self, pd_stream **waiter)
{
    pd_stream *caller;
    pd_stream_cancel(*waiter);
    pd_stream_pair(self->loop, &caller, waiter);
    if (!self->stream)
        tell_waiter(waiter, &self->failure);
    return caller;
}

pd_stream *volume_relay_await_mounts(volume_relay *self)
{
    pd_stream *caller = new_waiter(self, &self->mount_waiter);
    if (self->mounted)
        tell_waiter(&self->mount_waiter, &self->failure);
    return caller;
}

pd_stream *volume_relay_hold(volume_relay *self, bool last)
{
    Paddock__Internal__V1__RelayVolumesRequest__Hold hold =
        PADDOCK__INTERNAL__V1__RELAY_VOLUMES_REQUEST__HOLD__INIT;
    hold.round = ++self->hold_round;
    hold.last = last;
    host_message message = PADDOCK__INTERNAL__V1__RELAY_VOLUMES_REQUEST__INIT;
    message.step_case = HOST_STEP(HOLD);
    message.hold = &hold;
    tell_guest(self, &message);
    self->holding = true;
    return new_waiter(self, &self->hold_waiter);
}

void volume_relay_proceed(volume_relay *self)
{
    if (!self->holding)
        return;
    self->holding = false;
    Paddock__Internal__V1__RelayVolumesRequest__Proceed proceed =
        PADDOCK__INTERNAL__V1__RELAY_VOLUMES_REQUEST__PROCEED__INIT;
    host_message message = PADDOCK__INTERNAL__V1__RELAY_VOLUMES_REQUEST__INIT;
    message.step_case = HOST_STEP(PROCEED);
    message.proceed = &proceed;
    tell_guest(self, &message);
}

const pd_error *volume_relay_trouble(const volume_relay *self)
{
    for (size_t i = 0; i < self->mount_count; i++)
        if (volume_access_trouble(self->mounts[i].access))
            return volume_access_trouble(self->mounts[i].access);
    return NULL;
}

uint64_t volume_relay_traffic(const volume_relay *self)
{
    return self->traffic;
}
