#include "services/guest-agent/volume/request.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

struct write_head {
    struct fuse_in_header header;
    struct fuse_write_in write;
};

bool opcode_changes(uint32_t opcode)
{
    switch (opcode) {
    case FUSE_SETATTR:
    case FUSE_SYMLINK:
    case FUSE_MKNOD:
    case FUSE_MKDIR:
    case FUSE_UNLINK:
    case FUSE_RMDIR:
    case FUSE_RENAME:
    case FUSE_RENAME2:
    case FUSE_LINK:
    case FUSE_WRITE:
    case FUSE_CREATE:
        return true;
    default:
        return false;
    }
}

bool is_mapped_write(const struct fuse_in_header *header)
{
    const struct fuse_write_in *write = arguments_of(header);
    return header->opcode == FUSE_WRITE && (write->write_flags & FUSE_WRITE_CACHE);
}

static void append(struct request *request, const void *bytes, size_t length)
{
    pd_buffer_append(&request->fuse, bytes, length);
    request->mount->all->request_bytes += length;
}

struct request *request_new(struct mount *mount, pd_list *list, enum request_kind kind,
                            const struct fuse_in_header *header)
{
    struct request *request = pd_new(struct request);
    *request = (struct request){.mount = mount, .kind = kind, .write_count = 1};
    if (header) {
        request->header = *header;
        request->awaited = kind != REQUEST_WRITES;
        append(request, header, header->len);
    }
    pd_list_append(list, &request->link);
    mount->all->request_count++;
    pd_task_schedule(&mount->all->advance);
    return request;
}

const struct fuse_in_header *request_whole(const struct request *request)
{
    return (const struct fuse_in_header *)request->fuse.data;
}

static bool continues(const struct fuse_write_in *first, const struct fuse_write_in *second)
{
    return first->offset + first->size == second->offset &&
           (first->flags & O_APPEND) == (second->flags & O_APPEND);
}

bool request_add_write(struct request *request, const struct fuse_in_header *header)
{
    if (request->write_count == PD_MOUNTS_MAX_WRITES ||
        request->fuse.length + header->len > PD_MOUNTS_MAX_REQUEST)
        return false;
    const struct fuse_write_in *write = arguments_of(header);
    struct write_head last;
    memcpy(&last, request->fuse.data + request->last_write, sizeof last);
    if (continues(&last.write, write)) {
        last.header.len += write->size;
        last.write.size += write->size;
        memcpy(request->fuse.data + request->last_write, &last, sizeof last);
        append(request, write + 1, write->size);
    } else {
        request->last_write = request->fuse.length;
        request->write_count++;
        append(request, header, header->len);
    }
    return true;
}

bool request_reply(struct request *request, int error, const void *body, size_t length)
{
    bool awaited = request->awaited;
    request->awaited = false;
    return awaited &&
           kernel_reply(&request->mount->kernel, request->header.unique, error, body, length) == 0;
}

void request_finish(struct request *request, int error)
{
    struct volumes *all = request->mount->all;
    request_reply(request, error, NULL, 0);
    if (request->kind == REQUEST_WRITES && error)
        files_fail(&request->mount->files, request->header.nodeid, error);
    if (request->sequence)
        all->slots[request->slot] = NULL;
    all->request_count--;
    all->request_bytes -= request->fuse.length;
    pd_list_remove(&request->link);
    pd_buffer_done(&request->fuse);
    free(request);
    pd_task_schedule(&all->advance);
}
