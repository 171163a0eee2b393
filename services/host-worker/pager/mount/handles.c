#include "services/host-worker/pager/mount/handles.h"

void handles_init(handles *self, open_table *table, store *files)
{
    *self = (handles){.table = table, .files = files};
    pd_monitor_init(&self->lock);
    for (open_file *each = table->files; each < table->files + table->used; each++)
        if (each->handle && !store_find_node(files, each->node))
            each->handle = 0;
}

static open_file *find(open_table *table, uint64_t handle)
{
    for (open_file *each = table->files; each < table->files + table->used; each++)
        if (each->handle == handle)
            return each;
    return NULL;
}

static unsigned count_for(const open_table *table, uid_t uid)
{
    unsigned count = 0;
    for (const open_file *each = table->files; each < table->files + table->used; each++)
        count += each->handle && each->uid == uid;
    return count;
}

bool handles_open(handles *self, uint64_t handle, volume *target, uid_t uid)
{
    PD_LOCK(&self->lock);
    open_table *table = self->table;
    if (find(table, handle))
        return true;
    open_file *entry = find(table, 0);
    if (count_for(table, uid) >= HANDLES_PER_USER || (!entry && table->used == MOUNT_MAX_OPEN))
        return false;
    if (!entry)
        entry = &table->files[table->used++];
    store_retain(self->files, target);
    entry->node = target->record.node;
    entry->uid = uid;
    entry->handle = handle;
    return true;
}

/* The node that the handle had, or 0. */
static uint64_t clear(handles *self, uint64_t handle)
{
    PD_LOCK(&self->lock);
    open_file *entry = find(self->table, handle);
    if (!entry)
        return 0;
    entry->handle = 0;
    return entry->node;
}

void handles_close(handles *self, uint64_t handle)
{
    volume *target = store_find_node(self->files, clear(self, handle));
    store_release(self->files, target); /* the search's reference */
    store_release(self->files, target); /* the handle's */
}
