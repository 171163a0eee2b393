#include "services/egress-gateway/supervisor/log/safe.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/token/token.h"
#include "services/egress-gateway/base/slate.h"
#include "services/egress-gateway/supervisor/log/entry.h"

/* It has the format's version, and the tenant's id follows. A grant's file has its sandbox's. */
#define FOLDER_PREFIX "safe1-"
#define SLATE_FILE "_slate"

enum { MAX_ID = 63, GATHERED_ENTRIES = 200 };

struct safe {
    int parent;
    char *name;
    int folder;
    int slate;
    journal *to;
};

static safe *safe_open(int parent, const char *name, int flags, journal *to)
{
    safe *self = pd_new(safe);
    *self = (safe){parent, pd_strdup(name), .to = to};
    self->folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    self->slate = openat(self->folder, SLATE_FILE, flags | O_CLOEXEC, 0600);
    return self;
}

safe *safe_new(int parent, const char *tenant_id, journal *to)
{
    pd_autofree char *name = pd_format(FOLDER_PREFIX "%s", tenant_id);
    mkdirat(parent, name, 0700);
    safe *self = safe_open(parent, name, O_RDWR | O_CREAT | O_TRUNC, to);
    pd_error err;
    if ((self->slate < 0 ? pd_fail_errno(&err, errno, "cannot make a file")
                         : slate_prepare(self->slate, &err)) == 0)
        return self;
    pd_log_error("a crash would lose the last second of the egress log of tenant %s: %s", tenant_id,
                 err.message);
    safe_close(self);
    return NULL;
}

int safe_slate(const safe *self)
{
    return self ? self->slate : -1;
}

void safe_mark_taken(safe *self, uint64_t message_id)
{
    if (self)
        slate_mark_taken(self->slate, message_id);
}

void safe_keep_grant(safe *self, const char *sandbox_id, const char *grant)
{
    pd_error err;
    if (self && !grant)
        unlinkat(self->folder, sandbox_id, 0);
    else if (self &&
             pd_file_replace(self->folder, sandbox_id, grant, strlen(grant), 0600, false, &err) < 0)
        pd_log_error("a crash would lose the last second of the egress log of sandbox %s: %s",
                     sandbox_id, err.message);
}

/* The entries of one sandbox that have been read, and are not in the journal yet. */
struct remains {
    const safe *from;
    char *sandbox_id;
    pd_buffer grant;
    pd_arena arena;
    Paddock__V1__EgressLogEntry *entries[GATHERED_ENTRIES];
    size_t count;
};

struct salvage {
    const safe *from;
    pd_map by_sandbox;
};

static void hand_in(struct remains *left)
{
    const journal_source source = {pd_text_after(left->from->name, FOLDER_PREFIX), left->sandbox_id,
                                   pd_buffer_text(&left->grant)};
    journal_add(left->from->to, &source, left->entries, left->count);
    pd_arena_done(&left->arena);
    left->count = 0;
}

static void remains_close(void *value)
{
    struct remains *left = value;
    hand_in(left);
    pd_buffer_done(&left->grant);
    free(left->sandbox_id);
    free(left);
}

static struct remains *remains_of(struct salvage *all, const char *sandbox_id)
{
    struct remains *left = pd_map_get(&all->by_sandbox, sandbox_id);
    pd_autobuffer pd_buffer grant = {0};
    if (left || !pd_text_is_name(sandbox_id, MAX_ID) ||
        pd_file_read(all->from->folder, sandbox_id, PD_MAX_TOKEN_LENGTH, &grant, NULL) < 0)
        return left;
    left = pd_new(struct remains);
    *left = (struct remains){all->from, pd_strdup(sandbox_id), pd_buffer_take(&grant)};
    pd_map_put(&all->by_sandbox, sandbox_id, left);
    return left;
}

static void salvage_entry(void *user, const Paddock__V1__EgressLogEntry *entry)
{
    struct remains *left = remains_of(user, entry->sandbox_id);
    if (!left)
        return;
    Paddock__V1__EgressLogEntry *copy = entry_sanitize(entry, pd_wall_us(), &left->arena);
    if (copy->verdict == PADDOCK__V1__VERDICT__VERDICT_UNKNOWN)
        copy->detail = "the gateway died before this ended; it may have been sent";
    left->entries[left->count++] = copy;
    if (left->count == GATHERED_ENTRIES)
        hand_in(left);
}

void safe_close(safe *self)
{
    if (!self)
        return;
    struct salvage all = {self};
    slate_read(self->slate, salvage_entry, &all);
    pd_map_done(&all.by_sandbox, remains_close);
    pd_close(&self->slate);
    pd_close(&self->folder);
    pd_tree_remove(self->parent, self->name, NULL);
    free(self->name);
    free(self);
}

void safes_recover(int parent, journal *to)
{
    pd_autoarena pd_arena arena = {0};
    size_t count;
    char **names = pd_directory_list(parent, ".", &arena, &count, NULL);
    for (size_t i = 0; names && i < count; i++)
        if (pd_text_after(names[i], FOLDER_PREFIX))
            safe_close(safe_open(parent, names[i], O_RDONLY, to));
}
