#include "services/snapshot-store/volumes/mounts.h"

#include "common/base/reason.h"
#include "common/message/message.h"
#include "services/snapshot-store/volumes/inodes.h"

/* Returns whether its row is up to date. */
static int look_up(struct fs *fs, const struct mount *mount, pd_error *err)
{
    pd_db_rows rows;
    if (fs_query(fs,
                 PD_SQL("SELECT generation, use_time > now() - interval '1 day' FROM volume_mounts"
                        " WHERE volume = $1 AND sandbox = $2",
                        FS_VOLUME(fs), pd_db_text(mount->sandbox)),
                 &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return 0;
    const int64_t least = pd_db_next_int(&rows);
    if (mount->generation < least)
        return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_STALE_GENERATION,
                              "generation %u of sandbox %s may no longer use the volume",
                              mount->generation, mount->sandbox);
    return mount->generation == least && pd_db_next_bool(&rows);
}

static void admit_from(struct fs *fs, const char *sandbox, int64_t generation)
{
    pd_db_queue(fs->transaction,
                PD_SQL("INSERT INTO volume_mounts VALUES ($1, $2, $3) ON CONFLICT (volume, sandbox)"
                       " DO UPDATE SET generation = $3, use_time = now()",
                       FS_VOLUME(fs), pd_db_text(sandbox), pd_db_int(generation)));
}

int mount_check(struct fs *fs, const struct mount *mount, pd_error *err)
{
    return look_up(fs, mount, err) < 0 ? -1 : 0;
}

int mount_enter(struct fs *fs, const struct mount *mount, pd_error *err)
{
    int current = look_up(fs, mount, err);
    if (current == 0)
        admit_from(fs, mount->sandbox, mount->generation);
    return current < 0 ? -1 : 0;
}

static int forget(struct fs *fs, const char *sandbox, pd_error *err)
{
    pd_db_queue(fs->transaction,
                PD_SQL("DELETE FROM volume_slots WHERE volume = $1 AND sandbox = $2", FS_VOLUME(fs),
                       pd_db_text(sandbox)));
    return inodes_release(fs, sandbox, NULL, 0, err);
}

int mount_detach(struct fs *fs, void *sandbox, pd_error *err)
{
    admit_from(fs, sandbox, INT64_MAX);
    return forget(fs, sandbox, err);
}

int mount_recall(struct fs *fs, const struct mount *mount, const FsBatch *batch, FsAnswer **answer,
                 pd_error *err)
{
    *answer = NULL;
    pd_db_rows rows;
    if (fs_query(fs,
                 PD_SQL("SELECT id, generation, sequence, answer FROM volume_slots"
                        " WHERE volume = $1 AND sandbox = $2 AND slot = $3",
                        FS_VOLUME(fs), pd_db_text(mount->sandbox), pd_db_int(batch->slot)),
                 &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return 0;
    const uint64_t id = pd_db_next_int(&rows);
    const int64_t generation = pd_db_next_int(&rows);
    const uint64_t sequence = pd_db_next_int(&rows);
    size_t length;
    const void *bytes = pd_db_next_bytes(&rows, &length);
    if (id == batch->id)
        return pd_message_decode(&paddock__internal__v1__fs_answer__descriptor, bytes, length,
                                 fs->arena, answer, err);
    if (generation == mount->generation && sequence >= batch->sequence)
        return pd_fail(err, PD_ABORTED, "a later batch has taken slot %u", batch->slot);
    return 0;
}

void mount_remember(struct fs *fs, const struct mount *mount, const FsBatch *batch,
                    const FsAnswer *answer)
{
    pd_autobuffer pd_buffer bytes = {0};
    pd_message_encode(&answer->base, &bytes);
    pd_db_queue(fs->transaction,
                PD_SQL("INSERT INTO volume_slots VALUES ($1, $2, $3, $4, $5, $6, $7)"
                       " ON CONFLICT (volume, sandbox, slot)"
                       " DO UPDATE SET generation = $4, sequence = $5, id = $6, answer = $7",
                       FS_VOLUME(fs), pd_db_text(mount->sandbox), pd_db_int(batch->slot),
                       pd_db_int(mount->generation), pd_db_int(batch->sequence),
                       pd_db_int(batch->id), pd_db_bytes(bytes.data, bytes.length)));
}

int mounts_expire(struct fs *fs, void *unused, pd_error *err)
{
    (void)unused;
    pd_db_rows rows;
    if (fs_query(fs,
                 PD_SQL("DELETE FROM volume_mounts WHERE volume = $1 AND sandbox = ANY (ARRAY("
                        "  SELECT sandbox FROM volume_mounts WHERE volume = $1"
                        "  AND " MOUNT_IS_SILENT " LIMIT 1000)) RETURNING sandbox",
                        FS_VOLUME(fs)),
                 &rows, err) < 0)
        return -1;
    for (size_t i = 0; i < rows.count; i++)
        if (forget(fs, pd_db_next_text(&rows), err) < 0)
            return -1;
    return 0;
}
