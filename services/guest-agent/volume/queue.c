#include "services/guest-agent/volume/queue.h"

#include <errno.h>
#include <string.h>

#include "common/base/clock.h"

#define KIND(name) PADDOCK__INTERNAL__V1__RELAY_VOLUMES_RESPONSE__REQUEST__KIND_##name
enum { LINGER_MS = 100 };

typedef Paddock__Internal__V1__RelayVolumesRequest__Answer host_answer;

static struct request *open_writes(const struct mount *mount, uint64_t inode)
{
    PD_LIST_EACH (node, &mount->all->queue) {
        struct request *request = request_at(node);
        if (request->kind == REQUEST_WRITES && !request->sealed && request->mount == mount &&
            request->header.nodeid == inode)
            return request;
    }
    return NULL;
}

void queue_write(struct mount *mount, const struct fuse_in_header *header)
{
    struct volumes *all = mount->all;
    struct request *earlier = open_writes(mount, header->nodeid);
    if (earlier && request_add_write(earlier, header))
        return;
    if (earlier)
        earlier->sealed = true;
    request_new(mount, &all->queue, REQUEST_WRITES, header);
    if (!all->lingering)
        pd_timer_start(all->linger, LINGER_MS);
    all->lingering = true;
}

void queue_attach(struct mount *mount, bool fresh)
{
    request_new(mount, &mount->all->queue, REQUEST_ATTACH, NULL)->fresh = fresh;
}

void queue_release(struct mount *mount, uint64_t inode)
{
    request_new(mount, &mount->all->queue, REQUEST_RELEASE, NULL)->header.nodeid = inode;
}

void queue_seal(void *all)
{
    struct volumes *self = all;
    self->lingering = false;
    PD_LIST_EACH (node, &self->queue) {
        struct request *request = request_at(node);
        if (request->kind == REQUEST_WRITES && !request->sealed) {
            request->sealed = true;
            pd_task_schedule(&self->advance);
        }
    }
}

/* These find files by name, or count them all. */
static bool may_concern_any_file(uint32_t opcode)
{
    return opcode == FUSE_LOOKUP || opcode == FUSE_LINK || opcode == FUSE_UNLINK ||
           opcode == FUSE_RENAME || opcode == FUSE_RENAME2 || opcode == FUSE_STATFS;
}

static bool must_follow(const struct request *request, const struct request *earlier)
{
    if (earlier->mount != request->mount || request->kind == REQUEST_WRITES)
        return false;
    if (earlier->kind == REQUEST_ATTACH)
        return request->kind != REQUEST_SYNC;
    return earlier->kind == REQUEST_WRITES && (earlier->header.nodeid == request->header.nodeid ||
                                               may_concern_any_file(request->header.opcode));
}

/* Writes that it waits for stop lingering. */
static bool must_wait(struct volumes *all, const struct request *request)
{
    bool waits = request->kind == REQUEST_WRITES && !request->sealed;
    for (pd_list *node = all->queue.next; node != &request->link; node = node->next) {
        struct request *earlier = request_at(node);
        if (!must_follow(request, earlier))
            continue;
        if (!earlier->sealed)
            pd_task_schedule(&all->advance);
        waits = earlier->sealed = true;
    }
    return waits;
}

/* A close may be that of a copy of the descriptor, whose holder does not care. So the error stays
 * until a write or an fsync has reported it. */
static void finish_sync(struct request *request)
{
    uint64_t fh;
    memcpy(&fh, arguments_of(request_whole(request)), sizeof fh);
    struct open_file *file = files_find(fh);
    int error = file->error;
    if (request->header.opcode == FUSE_FSYNC)
        file->error = 0;
    request_finish(request, error);
}

static bool take_slot(struct volumes *all, struct request *request)
{
    uint32_t slot = 0;
    while (slot < PD_MOUNTS_SLOTS && all->slots[slot])
        slot++;
    if (slot == PD_MOUNTS_SLOTS)
        return false;
    all->slots[slot] = request;
    request->slot = slot;
    /* A start that is tried again has the same generation, and a count would repeat itself. */
    const uint64_t now = (uint64_t)pd_wall_us();
    request->sequence = all->sequence = PD_MAX(all->sequence + 1, now);
    request->id = all->salt + 2 * request->sequence;
    return true;
}

static void send_request(struct volumes *all, struct request *request)
{
    Paddock__Internal__V1__RelayVolumesResponse__Request sent =
        PADDOCK__INTERNAL__V1__RELAY_VOLUMES_RESPONSE__REQUEST__INIT;
    sent.mount = request->mount->index;
    sent.slot = request->slot;
    sent.sequence = request->sequence;
    sent.id = request->id;
    sent.keep = request->mount->files.regular_count > 0;
    if (request->kind == REQUEST_ATTACH) {
        sent.kind_case = KIND(ATTACH);
        sent.attach = request->fresh;
    } else if (request->kind == REQUEST_RELEASE) {
        sent.kind_case = KIND(RELEASE);
        sent.release = request->header.nodeid;
    } else {
        sent.kind_case = KIND(FUSE);
        sent.fuse = (ProtobufCBinaryData){request->fuse.length, request->fuse.data};
    }
    guest_message message = PADDOCK__INTERNAL__V1__RELAY_VOLUMES_RESPONSE__INIT;
    message.step_case = PADDOCK__INTERNAL__V1__RELAY_VOLUMES_RESPONSE__STEP_REQUEST;
    message.request = &sent;
    pd_stream_send(all->stream, &message.base);
    request->sent = true;
}

/* Once one finds no room, so do all after it. A file's writes therefore leave in their order. */
void queue_advance(struct volumes *all)
{
    PD_LIST_EACH (node, &all->queue) {
        struct request *request = request_at(node);
        if (request->sent || (!request->sequence && must_wait(all, request)))
            continue;
        if (request->kind == REQUEST_SYNC)
            finish_sync(request);
        else if (all->stream && pd_stream_writable(all->stream) &&
                 (request->sequence || take_slot(all, request)))
            send_request(all, request);
    }
}

/* The host gives the new file's entry, and the handle is the agent's to add. */
static void reply_created(struct request *request, const host_answer *answer)
{
    struct files *files = &request->mount->files;
    const struct fuse_create_in *create = arguments_of(request_whole(request));
    struct {
        struct fuse_entry_out entry;
        struct fuse_open_out open;
    } created = {.open = files_open(files, answer->inode, create->flags, false)};
    memcpy(&created.entry, answer->fuse.data, PD_MIN(answer->fuse.len, sizeof created.entry));
    if (!request_reply(request, 0, &created, sizeof created))
        files_close(files, files_find(created.open.fh));
}

void queue_take_answer(struct volumes *all, const host_answer *answer)
{
    struct request *request = NULL;
    for (size_t slot = 0; slot < PD_MOUNTS_SLOTS; slot++)
        if (all->slots[slot] && all->slots[slot]->sequence == answer->sequence)
            request = all->slots[slot];
    if (!request)
        return;
    struct mount *mount = request->mount;
    if (answer->inode)
        files_saw(&mount->files, answer->inode, answer->version);
    if (answer->kept && !files_keep(&mount->files, answer->inode))
        queue_release(mount, answer->inode);
    if (answer->error == 0 && request->header.opcode == FUSE_CREATE)
        reply_created(request, answer);
    else if (answer->error == 0)
        request_reply(request, 0, answer->fuse.data, answer->fuse.len);
    request_finish(request, (int)answer->error);
}

bool queue_has_changes(const struct volumes *all)
{
    PD_LIST_EACH (node, &all->queue)
        if (opcode_changes(request_at(node)->header.opcode))
            return true;
    return false;
}

void queue_rewind(struct volumes *all)
{
    PD_LIST_EACH (node, &all->queue)
        request_at(node)->sent = false;
    queue_seal(all);
}

void queue_disown(struct volumes *all)
{
    PD_LIST_EACH (node, &all->queue) {
        struct request *request = request_at(node);
        if (opcode_changes(request->header.opcode))
            request_finish(request, EIO);
    }
}

static void drop_from(pd_list *list, const struct mount *mount)
{
    PD_LIST_EACH (node, list)
        if (request_at(node)->mount == mount)
            request_finish(request_at(node), ENOTCONN);
}

void queue_drop(struct mount *mount)
{
    drop_from(&mount->all->queue, mount);
    drop_from(&mount->all->parked, mount);
}
