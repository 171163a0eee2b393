#include "services/snapshot-store/snapshots/writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/reason.h"
#include "common/message/message.h"
#include "services/snapshot-store/catalog/index.h"
#include "services/snapshot-store/snapshots/intake.h"
#include "services/snapshot-store/snapshots/tree.h"

#define MAX_EXTENT PD_MIB
#define MAX_DESCRIPTION (2 * PD_MIB)

/* One page, or a run of zeros. */
struct change {
    unsigned part;
    uint64_t first;
    uint64_t end;
};

struct writer {
    struct snapshot_key key;
    struct snapshot_key parent; /* no id if there is none */
    bool redundant;
    struct scope scope;
    struct lease lease;
    struct intake intake;
    struct root inherited;
    struct root root;

    unsigned edited_part;
    struct tree_editor editor;
    unsigned next_part; /* where the next extent may begin at the earliest */
    uint64_t next_offset;

    /* Changes wait here, so that their pages are looked up together. */
    size_t change_count;
    struct change changes[INTAKE_BATCH];
    const uint8_t *pages[INTAKE_BATCH];
    pd_arena padded;
};

static void edit_part(writer *self, unsigned part)
{
    self->edited_part = part;
    if (part == PART_SLOTS)
        return;
    struct name top = self->root.sizes[part] ? self->inherited.trees[part] : (struct name){0};
    tree_edit(&self->editor, &self->scope, top, intake_node, &self->intake);
}

static int finish_parts_before(writer *self, unsigned part, pd_error *err)
{
    while (self->edited_part < part) {
        unsigned ending = self->edited_part;
        if (tree_clear(&self->editor, pages_in(self->root.sizes[ending]),
                       pages_in(self->inherited.sizes[ending]), err) < 0 ||
            tree_finish(&self->editor, err) < 0)
            return -1;
        self->root.trees[ending] = self->editor.top;
        edit_part(self, ending + 1);
    }
    return 0;
}

/* Only the parent is ever read. Without it, the host can still start from an older one. */
static int blame_parent(const writer *self, pd_error *err)
{
    if (pd_error_is(err, PD_REASON_SNAPSHOT_NOT_FOUND))
        return fail_parent_not_found(self->parent, err);
    if (err->code == PD_DATA_LOSS)
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_PARENT_NOT_FOUND,
                              "cannot read the parent snapshot %s: %s", self->parent.id,
                              err->message);
    return -1;
}

static int apply_changes(writer *self, pd_error *err)
{
    struct name names[INTAKE_BATCH];
    if (intake_pages(&self->intake, self->pages, names, self->change_count, err) < 0)
        return -1;
    for (size_t i = 0; i < self->change_count; i++) {
        const struct change *change = &self->changes[i];
        if (finish_parts_before(self, change->part, err) < 0 ||
            (self->pages[i] ? tree_set(&self->editor, change->first, &names[i], err)
                            : tree_clear(&self->editor, change->first, change->end, err)) < 0)
            return blame_parent(self, err);
    }
    self->change_count = 0;
    pd_arena_done(&self->padded);
    return 0;
}

static int add_change(writer *self, struct change change, const uint8_t *page, pd_error *err)
{
    self->changes[self->change_count] = change;
    self->pages[self->change_count] = page;
    return ++self->change_count == INTAKE_BATCH ? apply_changes(self, err) : 0;
}

/* `data` must last until the changes are applied. */
static int add_data(writer *self, unsigned part, uint64_t first, struct span data, pd_error *err)
{
    for (size_t at = 0; at < data.length; at += PAGE_BYTES, first++) {
        const uint8_t *page = (const uint8_t *)data.data + at;
        if (data.length - at < PAGE_BYTES)
            page = memcpy(pd_arena_alloc(&self->padded, PAGE_BYTES), page, data.length - at);
        if (add_change(self, (struct change){part, first, first + 1}, page, err) < 0)
            return -1;
    }
    return 0;
}

static int add_extent(writer *self, const Extent *extent, pd_error *err)
{
    const Range *range = extent->range;
    if (range_check(&self->root, range, err) < 0)
        return -1;
    unsigned part = range->part;
    if (part < self->next_part || (part == self->next_part && range->offset < self->next_offset))
        return pd_fail(err, PD_INVALID_ARGUMENT, "extents overlap or are out of order");
    if (extent->data.len && (extent->data.len != range->length || range->length > MAX_EXTENT))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "an extent's data must be as long as its range, and at most 1 MiB");
    self->next_part = part;
    self->next_offset = range->offset + range->length;
    uint64_t first = range->offset / PAGE_BYTES;
    if (extent->data.len)
        return add_data(self, part, first, (struct span){extent->data.data, extent->data.len}, err);
    return add_change(self, (struct change){part, first, pages_in(self->next_offset)}, NULL, err);
}

int writer_add(writer *self, Extent *const *extents, size_t count, pd_error *err)
{
    for (size_t i = 0; i < count; i++)
        if (add_extent(self, extents[i], err) < 0)
            return -1;
    return apply_changes(self, err);
}

int writer_commit(writer *self, uint64_t *stored_bytes, pd_error *err)
{
    if (finish_parts_before(self, PART_SLOTS, err) < 0)
        return blame_parent(self, err);
    if (intake_finish(&self->intake, err) < 0)
        return -1;
    pd_autobuffer pd_buffer sealed = {0};
    root_seal(&self->scope.own, self->key.id, &self->root, &sealed);
    bool added;
    if (snapshots_commit(self->scope.store->db, &self->lease,
                         &(struct snapshot_row){self->key, {sealed.data, sealed.length}},
                         self->parent.id ? &self->parent : NULL, &added, err) < 0)
        return -1;
    struct packed packed = packer_totals(self->intake.packer);
    *stored_bytes = added ? packed.bytes + packed.chunks * INDEX_ROW_BYTES + sealed.length : 0;
    return 0;
}

static int take_sizes(const SnapshotDescription *description, struct root *root, pd_error *err)
{
    if (!description)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the snapshot has no description");
    root->sizes[DESCRIPTION_PART] = protobuf_c_message_get_packed_size(&description->base);
    if (root->sizes[DESCRIPTION_PART] > MAX_DESCRIPTION)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the description is over the limit of 2 MiB");
    for (size_t i = 0; i < description->n_parts; i++) {
        int part = (int)description->parts[i]->part;
        uint64_t size = description->parts[i]->size;
        if (part <= DESCRIPTION_PART || part >= PART_SLOTS || root->sizes[part])
            return pd_fail(err, PD_INVALID_ARGUMENT, "part %d is unknown or described twice", part);
        if (size > MAX_PART_BYTES)
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "a part of %" PRIu64 " bytes is over the limit of 4 TiB", size);
        root->sizes[part] = size;
    }
    return 0;
}

static int inherit(writer *self, struct store *store, struct snapshot_key parent, pd_error *err)
{
    if (parent.tenant[0] && strcmp(parent.tenant, self->key.tenant) != 0)
        return pd_fail(err, PD_PERMISSION_DENIED, "the parent belongs to another tenant");
    self->parent = parent;
    autosnapshot opened = {0};
    if (snapshot_open(&opened, store, parent, err) < 0)
        return blame_parent(self, err);
    self->inherited = opened.root;
    self->inherited.sizes[DESCRIPTION_PART] = 0;
    self->inherited.trees[DESCRIPTION_PART] = (struct name){0};
    return 0;
}

static int add_description(writer *self, const SnapshotDescription *description, pd_error *err)
{
    pd_autobuffer pd_buffer bytes = {0};
    pd_message_encode(&description->base, &bytes);
    edit_part(self, DESCRIPTION_PART);
    if (add_data(self, DESCRIPTION_PART, 0, (struct span){bytes.data, bytes.length}, err) < 0)
        return -1;
    return apply_changes(self, err);
}

static int begin(writer *self, struct store *store, const struct snapshot_key *parent,
                 const SnapshotDescription *description, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    struct snapshot_row row;
    if (take_sizes(description, &self->root, err) < 0 ||
        snapshots_find(store->db, self->key, &arena, &row, err) < 0)
        return -1;
    if (row.dropped)
        return fail_snapshot_not_found(self->key, err);
    self->redundant = row.root.data != NULL;
    if (self->redundant)
        return 0;
    if (scope_open(&self->scope, store, self->key.tenant, true, err) < 0 ||
        lease_for_upload(store->leases, self->key.tenant, &self->lease, err) < 0 ||
        (parent && inherit(self, store, *parent, err) < 0))
        return -1;
    self->intake.scope = &self->scope;
    self->intake.packer = packer_new(&self->scope, &self->lease);
    packer_charge(self->intake.packer, CHARGE_WITHIN_QUOTA);
    return add_description(self, description, err);
}

writer *writer_begin(struct store *store, struct snapshot_key key,
                     const struct snapshot_key *parent, const SnapshotDescription *description,
                     pd_error *err)
{
    pd_auto(writer) writer *self = pd_new(writer);
    self->key = key;
    return begin(self, store, parent, description, err) < 0 ? NULL : pd_take(self);
}

bool writer_is_redundant(const writer *self)
{
    return self->redundant;
}

void writer_favour_size(writer *self)
{
    if (!self->redundant)
        packer_favour_size(self->intake.packer);
}

void writer_waive_quota(writer *self)
{
    if (!self->redundant)
        packer_charge(self->intake.packer, CHARGE_PAST_QUOTA);
}

void writer_free(writer *self)
{
    packer_free(self->intake.packer);
    lease_release(&self->lease);
    scope_done(&self->scope);
    pd_arena_done(&self->padded);
    free(self);
}
