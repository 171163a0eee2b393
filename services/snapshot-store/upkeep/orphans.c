#include "services/snapshot-store/upkeep/orphans.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "services/snapshot-store/catalog/index.h"
#include "services/snapshot-store/chunks/packer.h"

enum { PAGE_ENTRIES = 1000 };

static int compare_key(const void *key, const void *entry)
{
    return strcmp(key, ((const pd_blob_entry *)entry)->key);
}

static int check_page(struct store *store, const pd_blob_entry *entries, size_t count, bool remove,
                      struct orphans *found, pd_error *err)
{
    pd_autobuffer pd_buffer joined = {0};
    for (size_t i = 0; i < count; i++)
        if (is_pack_key(store, entries[i].key))
            pd_buffer_printf(&joined, "%s%s", joined.length ? " " : "", entries[i].key);
    pd_autoarena pd_arena arena = {0};
    char **keys = index_find_orphans(store->db, pd_buffer_text(&joined), &arena, err);
    if (!keys)
        return -1;
    for (; *keys; keys++) {
        if (remove && pd_blob_delete(store->blobs, *keys, err) < 0)
            return -1;
        const pd_blob_entry *entry = bsearch(*keys, entries, count, sizeof *entries, compare_key);
        found->count++;
        found->bytes += entry ? entry->size : 0;
    }
    return 0;
}

int orphans_find(struct store *store, bool remove, struct orphans *found, pd_error *err)
{
    pd_autofree pd_blob_entry *entries = pd_alloc_array(PAGE_ENTRIES, sizeof *entries);
    char after[PD_BLOB_MAX_KEY + 1] = "";
    *found = (struct orphans){0};
    for (size_t count = PAGE_ENTRIES; count == PAGE_ENTRIES;) {
        if (store_check_running(store, err) < 0 ||
            pd_blob_list(store->blobs, after, entries, PAGE_ENTRIES, &count, err) < 0 ||
            check_page(store, entries, count, remove, found, err) < 0)
            return -1;
        if (count > 0)
            pd_text_copy(after, sizeof after, entries[count - 1].key);
    }
    return 0;
}
