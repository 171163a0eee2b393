#include "tests/mocks/memory_volume.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/message/message.h"

#define OPERATION(name) Paddock__Internal__V1__FsOperation__##name
#define KIND(name) PADDOCK__INTERNAL__V1__FS_OPERATION__KIND_##name
#define FIELD(name) PADDOCK__INTERNAL__V1__FS_OPERATION__CHANGE__FIELD__FIELD_##name
enum { MAX_NODES = 1024, MAX_NAMES = 1024, FIRST_POSITION = 3, ROOT = 1 };

typedef Paddock__Internal__V1__FsAttributes attributes;
typedef Paddock__Internal__V1__FsResult result;

typedef struct node {
    attributes facts;
    pd_buffer data;
    bool held;
} node;

/* One that is gone has no parent. */
typedef struct name {
    uint64_t parent, inode;
    char text[256];
} name;

struct memory_volume {
    node nodes[MAX_NODES];
    size_t node_count;
    name names[MAX_NAMES];
    size_t name_count;
};

static node *add_node(memory_volume *self, uint32_t mode)
{
    pd_assert(self->node_count < MAX_NODES);
    node *added = &self->nodes[self->node_count];
    paddock__internal__v1__fs_attributes__init(&added->facts);
    added->facts.inode = self->node_count++;
    added->facts.mode = mode;
    added->facts.modify_time_ns = pd_wall_us() * 1000;
    return added;
}

memory_volume *memory_volume_new(void)
{
    memory_volume *self = pd_new(memory_volume);
    self->node_count = ROOT;
    add_node(self, S_IFDIR | ACCESSPERMS)->facts.link_count = 1;
    return self;
}

void memory_volume_free(memory_volume *self)
{
    for (size_t i = 0; i < self->node_count; i++)
        pd_buffer_done(&self->nodes[i].data);
    free(self);
}

static node *node_of(memory_volume *self, uint64_t inode)
{
    pd_assert(inode >= ROOT && inode < self->node_count);
    return &self->nodes[inode];
}

/* An empty `text` finds any name in the directory. */
static name *find(memory_volume *self, uint64_t parent, ProtobufCBinaryData text)
{
    for (name *each = self->names; each < self->names + self->name_count; each++)
        if (each->parent == parent &&
            (text.len == 0 ||
             (strlen(each->text) == text.len && memcmp(each->text, text.data, text.len) == 0)))
            return each;
    return NULL;
}

static node *add_name(memory_volume *self, uint64_t parent, ProtobufCBinaryData text, node *named)
{
    pd_assert(self->name_count < MAX_NAMES);
    name *added = &self->names[self->name_count++];
    *added = (name){parent, named->facts.inode};
    memcpy(added->text, text.data, text.len);
    named->facts.link_count++;
    named->facts.parent = parent;
    return named;
}

static node *drop_name(memory_volume *self, name *dropped, bool hold, result *out)
{
    node *named = node_of(self, dropped->inode);
    dropped->parent = 0;
    if (--named->facts.link_count == 0 && hold) {
        named->held = true;
        out->held_inode = named->facts.inode;
    }
    return named;
}

static node *fail(result *out, int error)
{
    out->error = (uint32_t)error;
    return NULL;
}

static attributes *describe(node *found, pd_arena *arena)
{
    found->facts.size = found->data.length;
    return pd_message_copy(arena, &found->facts.base);
}

static node *list(memory_volume *self, const OPERATION(List) * asked, result *out, pd_arena *arena)
{
    out->entries = pd_arena_array(arena, asked->limit, sizeof(Paddock__Internal__V1__FsEntry *));
    for (size_t i = 0; i < self->name_count && out->n_entries < asked->limit; i++) {
        if (self->names[i].parent != asked->inode || i + FIRST_POSITION <= asked->after)
            continue;
        Paddock__Internal__V1__FsEntry *entry = out->entries[out->n_entries++] =
            pd_message_new(arena, &paddock__internal__v1__fs_entry__descriptor);
        entry->name = pd_bytes_of(self->names[i].text);
        entry->position = i + FIRST_POSITION;
        entry->attributes = describe(node_of(self, self->names[i].inode), arena);
    }
    return node_of(self, asked->inode);
}

static node *read_data(node *file, const OPERATION(Read) * asked, result *out)
{
    if (asked->offset < file->data.length)
        out->data = (ProtobufCBinaryData){PD_MIN(asked->length, file->data.length - asked->offset),
                                          file->data.data + asked->offset};
    return file;
}

static void resize(node *file, size_t size)
{
    if (size > file->data.length) {
        size_t more = size - file->data.length;
        memset(pd_buffer_reserve(&file->data, more), 0, more);
        pd_buffer_commit(&file->data, more);
    }
    pd_buffer_truncate(&file->data, size);
    file->facts.version++;
}

static node *write_data(node *file, const OPERATION(Write) * asked, result *out)
{
    if (file->facts.link_count == 0 && !file->held)
        return fail(out, ESTALE);
    size_t offset = asked->append ? file->data.length : asked->offset;
    resize(file, PD_MAX(file->data.length, offset + asked->data.len));
    memcpy(file->data.data + offset, asked->data.data, asked->data.len);
    file->facts.modify_time_ns = pd_wall_us() * 1000;
    return file;
}

static node *make(memory_volume *self, const OPERATION(Make) * asked, result *out)
{
    if (find(self, asked->parent, asked->name))
        return fail(out, EEXIST);
    node *made = add_node(self, asked->mode);
    made->facts.uid = asked->uid;
    made->facts.gid = asked->gid;
    pd_buffer_append(&made->data, asked->target.data, asked->target.len);
    return add_name(self, asked->parent, asked->name, made);
}

static node *remove_name(memory_volume *self, const OPERATION(Remove) * asked, result *out)
{
    name *found = find(self, asked->parent, asked->name);
    if (!found || find(self, found->inode, (ProtobufCBinaryData){0}))
        return fail(out, found ? ENOTEMPTY : ENOENT);
    return drop_name(self, found, asked->hold, out);
}

static node *move_name(memory_volume *self, const OPERATION(Rename) * asked, result *out)
{
    name *from = find(self, asked->parent, asked->name);
    name *to = find(self, asked->new_parent, asked->new_name);
    if (!from || (to && asked->no_replace) || asked->exchange)
        return fail(out, from ? EEXIST : ENOENT);
    if (to)
        drop_name(self, to, asked->hold, out);
    return add_name(self, asked->new_parent, asked->new_name, drop_name(self, from, false, out));
}

static node *change(node *file, const OPERATION(Change) * asked)
{
    if (asked->fields & FIELD(MODE))
        file->facts.mode = (file->facts.mode & S_IFMT) | asked->mode;
    if (asked->fields & FIELD(UID))
        file->facts.uid = asked->uid;
    if (asked->fields & FIELD(GID))
        file->facts.gid = asked->gid;
    if (asked->fields & FIELD(SIZE))
        resize(file, asked->size);
    if (asked->fields & FIELD(MODIFY_TIME))
        file->facts.modify_time_ns = asked->modify_time_ns;
    return file;
}

static node *run(memory_volume *self, const Paddock__Internal__V1__FsOperation *asked, result *out,
                 pd_arena *arena)
{
    switch (asked->kind_case) {
    case KIND(LOOKUP): {
        const name *found = find(self, asked->lookup->parent, asked->lookup->name);
        return found ? node_of(self, found->inode) : fail(out, ENOENT);
    }
    case KIND(STAT):
        return node_of(self, asked->stat->inode);
    case KIND(LIST):
        return list(self, asked->list, out, arena);
    case KIND(READ):
        return read_data(node_of(self, asked->read->inode), asked->read, out);
    case KIND(USAGE):
        out->usage = pd_message_new(arena, &paddock__internal__v1__fs_usage__descriptor);
        out->usage->size_limit_bytes = 64 * PD_MIB;
        out->usage->used_bytes = 16 * PD_MIB;
        return NULL;
    case KIND(MAKE):
        return make(self, asked->make, out);
    case KIND(LINK):
        return add_name(self, asked->link->parent, asked->link->name,
                        node_of(self, asked->link->inode));
    case KIND(REMOVE):
        return remove_name(self, asked->remove, out);
    case KIND(RENAME):
        return move_name(self, asked->rename, out);
    case KIND(CHANGE):
        return change(node_of(self, asked->change->inode), asked->change);
    case KIND(WRITE):
        return write_data(node_of(self, asked->write->inode), asked->write, out);
    case KIND(RELEASE):
        for (size_t i = 0; i < asked->release->n_inodes; i++)
            node_of(self, asked->release->inodes[i])->held = false;
        return NULL;
    default:
        return node_of(self, ROOT);
    }
}

result *memory_volume_run(memory_volume *self, const Paddock__Internal__V1__FsOperation *operation,
                          pd_arena *arena)
{
    result *out = pd_message_new(arena, &paddock__internal__v1__fs_result__descriptor);
    node *subject = run(self, operation, out, arena);
    if (subject)
        out->attributes = describe(subject, arena);
    return out;
}

const char *memory_volume_read(memory_volume *self, const char *file_name)
{
    const name *found = find(self, ROOT, pd_bytes_of(file_name));
    return found ? pd_buffer_text(&node_of(self, found->inode)->data) : NULL;
}

void memory_volume_write(memory_volume *self, const char *file_name, const char *text)
{
    const name *found = find(self, ROOT, pd_bytes_of(file_name));
    node *file = found
                     ? node_of(self, found->inode)
                     : add_name(self, ROOT, pd_bytes_of(file_name), add_node(self, S_IFREG | 0644));
    resize(file, 0);
    pd_buffer_append_text(&file->data, text);
}

size_t memory_volume_held(const memory_volume *self)
{
    size_t count = 0;
    for (size_t i = 0; i < self->node_count; i++)
        count += self->nodes[i].held;
    return count;
}
