#include "tests/unit/store/volume_site.h"

#include <sys/stat.h>

#include "common/message/message.h"
#include "services/snapshot-store/upkeep/volume_sweep.h"
#include "services/snapshot-store/volumes/catalog.h"
#include "services/snapshot-store/volumes/tokens.h"

pd_caller member_of(const char *tenant)
{
    return (pd_caller){tenant, "key", PADDOCK__V1__ROLE__ROLE_MEMBER};
}

Volume *volume_create(struct store *store, const char *tenant, const char *name,
                      uint64_t size_limit, pd_arena *arena, pd_error *err)
{
    Paddock__V1__CreateVolumeRequest request = PADDOCK__V1__CREATE_VOLUME_REQUEST__INIT;
    Paddock__V1__CreateVolumeResponse response = PADDOCK__V1__CREATE_VOLUME_RESPONSE__INIT;
    request.name = (char *)name;
    request.size_limit_bytes = size_limit;
    const struct catalog_call call = {store, member_of(tenant), arena};
    return catalog_create(&call, &request, &response, err) < 0 ? NULL : response.volume;
}

void volume_delete(struct store *store, const char *tenant, const char *name)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__DeleteVolumeRequest request = PADDOCK__V1__DELETE_VOLUME_REQUEST__INIT;
    Paddock__V1__DeleteVolumeResponse response = PADDOCK__V1__DELETE_VOLUME_RESPONSE__INIT;
    request.volume = (char *)name;
    const struct catalog_call call = {store, member_of(tenant), &arena};
    pd_error err;
    assert_ok(catalog_delete(&call, &request, &response, &err), &err);
}

user *user_new(struct store *store, const char *tenant, const char *sandbox)
{
    user *self = pd_new(user);
    self->mount = (struct mount){sandbox, 1, true};
    self->call = (struct file_call){&self->volume, member_of(tenant), &self->arena};
    pd_error err;
    if (!volume_create(store, tenant, "data", 0, &self->arena, &err))
        assert_int_equal(err.code, PD_ALREADY_EXISTS);
    assert_ok(volume_open_for(&self->volume, store, &self->call.caller, "data", &self->arena, &err),
              &err);
    self->volume.scope.tenant = tenant;
    return self;
}

void user_free(user *self)
{
    pd_arena_done(&self->arena);
    free(self);
}

FsOperation *operation(user *self, const char *field)
{
    const ProtobufCMessageDescriptor *type = &paddock__internal__v1__fs_operation__descriptor;
    const ProtobufCFieldDescriptor *kind =
        protobuf_c_message_descriptor_get_field_by_name(type, field);
    FsOperation *made = pd_message_new(&self->arena, type);
    made->kind_case = kind->id;
    made->stat = pd_message_new(&self->arena, kind->descriptor);
    return made;
}

FsOperation *op_lookup(user *self, uint64_t parent, const char *name)
{
    FsOperation *op = operation(self, "lookup");
    op->lookup->parent = parent;
    op->lookup->name = pd_bytes_of(name);
    return op;
}

FsOperation *op_make(user *self, uint64_t parent, const char *name, uint32_t mode)
{
    FsOperation *op = operation(self, "make");
    op->make->parent = parent;
    op->make->name = pd_bytes_of(name);
    op->make->mode = mode;
    return op;
}

FsOperation *op_remove(user *self, uint64_t parent, const char *name, bool hold)
{
    FsOperation *op = operation(self, "remove");
    op->remove->parent = parent;
    op->remove->name = pd_bytes_of(name);
    op->remove->hold = hold;
    return op;
}

FsOperation *op_write(user *self, uint64_t inode, uint64_t offset, struct span data)
{
    FsOperation *op = operation(self, "write");
    op->write->inode = inode;
    op->write->offset = offset;
    op->write->data = (ProtobufCBinaryData){data.length, (uint8_t *)data.data};
    return op;
}

FsOperation *op_read(user *self, uint64_t inode, uint64_t offset, uint32_t length)
{
    FsOperation *op = operation(self, "read");
    op->read->inode = inode;
    op->read->offset = offset;
    op->read->length = length;
    return op;
}

FsOperation *op_resize(user *self, uint64_t inode, uint64_t size)
{
    FsOperation *op = operation(self, "change");
    op->change->inode = inode;
    op->change->fields = FS_FIELD(SIZE);
    op->change->size = size;
    return op;
}

FsOperation *op_release(user *self, uint64_t inode)
{
    FsOperation *op = operation(self, "release");
    op->release->inodes = pd_arena_new(&self->arena, uint64_t);
    op->release->inodes[op->release->n_inodes++] = inode;
    return op;
}

FsBatch *batch_of(user *self, FsOperation *const *operations, size_t count)
{
    FsBatch *batch = pd_message_new(&self->arena, &paddock__internal__v1__fs_batch__descriptor);
    batch->operations = pd_arena_array(&self->arena, count, sizeof(void *));
    while (batch->n_operations < count)
        batch->operations[batch->n_operations++] = *operations++;
    batch->id = batch->sequence = ++self->sequence;
    return batch;
}

FsResult *run(user *self, const FsBatch *batch)
{
    pd_error err;
    FsAnswer *answer = batch_run(&self->volume, &self->mount, batch, &self->arena, &err);
    assert_ok(answer ? 0 : -1, &err);
    return answer->results[answer->n_results - 1];
}

pd_error run_failing(user *self, const FsBatch *batch)
{
    pd_error err;
    assert_null(batch_run(&self->volume, &self->mount, batch, &self->arena, &err));
    return err;
}

uint64_t make_file(user *self, const char *name, struct span data)
{
    FsResult *result =
        RUN(self, op_make(self, ROOT_INODE, name, S_IFREG | 0644), op_write(self, 0, 0, data));
    assert_int_equal(result->error, 0);
    return result->attributes->inode;
}

void expect_contents(user *self, uint64_t inode, struct span data)
{
    const FsResult *result = RUN(self, op_read(self, inode, 0, 3 * PD_MIB));
    assert_int_equal(result->error, 0);
    assert_int_equal(result->data.len, data.length);
    assert_true(data.length == 0 || memcmp(result->data.data, data.data, data.length) == 0);
}

uint64_t used_bytes(user *self)
{
    return RUN(self, operation(self, "usage"))->usage->used_bytes;
}

struct span noise(user *self, size_t length, uint64_t seed)
{
    uint8_t *bytes = pd_arena_alloc(&self->arena, length + PAGE_BYTES);
    for (size_t at = 0; at < length; at += PAGE_BYTES)
        fill_page(bytes + at, (seed << 16) + at / PAGE_BYTES + 1);
    return (struct span){bytes, length};
}

void pass_ten_minutes(struct site *site)
{
    site_run_sql(site, "UPDATE volume_inodes SET expire_time = expire_time - interval '601 s'");
}

void run_sweep(struct store *store)
{
    pd_error err;
    assert_ok(volumes_sweep(store, &err), &err);
}

void expect_consistent(struct site *site)
{
    static const char *const faults[] = {
        ("SELECT count(*) FROM volume_inodes i WHERE inode > 1 AND links <>"
         " (SELECT count(*) FROM volume_entries WHERE volume = i.volume AND inode = i.inode)"),
        ("SELECT count(*) FROM volumes WHERE used_bytes <> (SELECT sum(size) FROM volume_inodes"
         " WHERE volume = number AND (links > 0 OR holder IS NOT NULL))"),
        ("SELECT count(*) FROM volumes WHERE file_count <> (SELECT sum(links) + count(holder) - 1"
         " FROM volume_inodes WHERE volume = number)"),
        ("SELECT count(*) FROM volume_entries e WHERE NOT EXISTS (SELECT FROM volume_inodes"
         " WHERE volume = e.volume AND inode = e.parent AND (links > 0 OR holder IS NOT NULL))"),
        ("SELECT count(*) FROM volume_segments s WHERE NOT EXISTS (SELECT FROM volume_inodes"
         " WHERE volume = s.volume AND inode = s.inode AND size > s.number * 262144)"),
        "SELECT count(*) FROM leases",
    };
    for (size_t i = 0; i < PD_COUNT(faults); i++)
        if (query_number(site->db, faults[i]) != 0)
            fail_msg("not 0: %s", faults[i]);
}
