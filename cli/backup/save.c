#include "cli/backup/save.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/backup/view.h"
#include "cli/frame/interrupt.h"
#include "cli/frame/output.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/token/master_key.h"

enum { MAX_KEY_DEPTH = 8, KEY_MODE = 0644 };

struct saving {
    const installation *place;
    backup *target;
    backup *previous;
    save_totals *totals;
    pd_blobs *blobs;
    view seen;
};

static void saving_done(struct saving *job)
{
    view_close(&job->seen);
    pd_blobs_free(job->blobs);
}

static int save_key_file(struct saving *job, const char *path, const char *relative, mode_t mode,
                         pd_error *err)
{
    pd_autobuffer pd_buffer contents = {0};
    pd_autofree char *name = pd_format(BACKUP_KEYS "%s", relative);
    if (pd_file_read(AT_FDCWD, path, BACKUP_MAX_PIECE, &contents, err) < 0)
        return -1;
    return backup_write(job->target, name, &contents, mode, err);
}

/* Links are followed. Kubernetes mounts secrets as links into folders named "..<something>".
 * Folders' modes are not kept, so the files of a private one lose the bits that `allowed` lacks. */
static int save_key_tree(struct saving *job, const char *relative, int depth, mode_t allowed,
                         pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    const char *path = pd_arena_format(&arena, "%s/%s", job->place->keys_folder, relative);
    struct stat status;
    if (stat(path, &status) < 0)
        return pd_fail_errno(err, errno, "cannot read %s", path);
    if (S_ISREG(status.st_mode))
        return save_key_file(job, path, relative, status.st_mode & allowed, err);
    if (depth > MAX_KEY_DEPTH)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s is more than %d folders deep", path,
                       MAX_KEY_DEPTH);
    allowed &= status.st_mode & S_IXOTH ? ALLPERMS : S_IRWXU | S_IRWXG;
    size_t count;
    char **names = pd_directory_list(AT_FDCWD, path, &arena, &count, err);
    for (size_t i = 0; names && i < count; i++) {
        char *child = pd_arena_format(&arena, "%s%s%s", relative, *relative ? "/" : "", names[i]);
        if (!pd_text_after(names[i], "..") &&
            save_key_tree(job, child, depth + 1, allowed, err) < 0)
            return -1;
    }
    return names ? 0 : -1;
}

static int save_keys(struct saving *job, pd_error *err)
{
    const installation *place = job->place;
    if (!place->keys && save_key_tree(job, "", 0, KEY_MODE, err) < 0)
        return -1;
    for (const key_place *each = place->keys; each && each->path; each++) {
        pd_autofree char *path = pd_format("%s/%s", place->keys_folder, each->path);
        if ((each->vital || access(path, F_OK) == 0) &&
            save_key_tree(job, each->path, 0, KEY_MODE, err) < 0)
            return -1;
    }
    if (job->target->files.count == 0)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "there are no keys in %s, and a backup is useless without them",
                       place->keys_folder);
    return 0;
}

static bool has_master_key(const backup *made, const char *id)
{
    pd_autofree backup_file **files = backup_list(made, BACKUP_KEYS);
    for (backup_file **file = files; *file; file++) {
        pd_autoarena pd_arena arena = {0};
        pd_autofree char *path = backup_path(made, (*file)->name);
        pd_master_key key;
        for (char **line = pd_file_read_lines(path, PD_MIB, &arena, NULL); line && *line; line++)
            if (pd_master_key_parse(*line, &key) && pd_text_equal(key.id, id))
                return true;
    }
    return false;
}

/* A rotation changes the brokers' own files, and may have missed the copy that is backed up. */
static int check_master_keys(struct saving *job, pd_error *err)
{
    db_session *broker = &job->seen.sessions[DB_BROKER];
    int count = db_run(broker,
                       "SELECT master_key_id FROM tenant_keys WHERE master_key_id IS NOT NULL "
                       "UNION SELECT id FROM current_master_key",
                       NULL, err);
    for (int row = 0; row < count; row++)
        if (!has_master_key(job->target, PQgetvalue(broker->rows, row, 0)))
            return pd_fail(err, PD_FAILED_PRECONDITION,
                           "the master key %s is in use, and a backup is useless without it; put "
                           "the credential-broker's present master_key_file in %s",
                           PQgetvalue(broker->rows, row, 0), job->place->keys_folder);
    return count;
}

static int save_database(struct saving *job, size_t index, pd_error *err)
{
    const db_session *session = &job->seen.sessions[index];
    cli_progress("Saving the %s's database", session->db->name);
    pd_autofree char *name = backup_dump_name(session->db->name);
    pd_autofree char *path = backup_path(job->target, name);
    pd_autoclose int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return pd_fail_errno(err, errno, "cannot make %s", path);
    if (db_dump(session, job->place, job->seen.snapshots[index], file, err) < 0)
        return -1;
    if (fsync(file) < 0)
        return pd_fail_errno(err, errno, "cannot write %s", path);
    return backup_add(job->target, name, err);
}

static int fetch_pack(const struct saving *job, const char *key, const char *size_text,
                      pd_buffer *pack, pd_error *err)
{
    uint64_t size;
    if (pd_parse_unsigned(size_text, BACKUP_MAX_PIECE, &size, err) < 0)
        return pd_wrap(err, "the size of the pack %s", key);
    ACT_AS(job->place->storage_user);
    if (pd_blob_get(job->blobs, key, 0, size, pd_buffer_reserve(pack, size), err) < 0)
        return -1;
    pd_buffer_commit(pack, size);
    return 0;
}

static int save_pack(struct saving *job, const char *key, const char *size, pd_error *err)
{
    pd_autofree char *name = pd_format(BACKUP_PACKS "%s", key);
    if (backup_share(job->target, job->previous, name)) {
        job->totals->shared_packs++;
        return 0;
    }
    pd_autobuffer pd_buffer pack = {0};
    if (fetch_pack(job, key, size, &pack, err) == 0) {
        job->totals->copied_packs++;
        return backup_write(job->target, name, &pack, 0600, err);
    }
    /* One lost pack must not keep all the rest from being backed up. */
    if (err->code != PD_NOT_FOUND && err->code != PD_OUT_OF_RANGE)
        return -1;
    job->totals->missing_packs++;
    cli_progress("Left out: %s", err->message);
    return 0;
}

static int save_packs(struct saving *job, pd_error *err)
{
    db_session *store = &job->seen.sessions[DB_STORE];
    cli_progress("Saving the packs");
    int count =
        db_run(store, "DECLARE each_pack CURSOR FOR SELECT key, size FROM packs", NULL, err);
    while (count >= 0 && (count = db_run(store, "FETCH 1000 FROM each_pack", NULL, err)) > 0) {
        for (int row = 0; row < count; row++) {
            cli_meter("%" PRIu64 " MiB", job->target->bytes / PD_MIB);
            if (cli_check_interrupt(err) < 0 || save_pack(job, PQgetvalue(store->rows, row, 0),
                                                          PQgetvalue(store->rows, row, 1), err) < 0)
                return -1;
        }
    }
    return count;
}

int save_installation(const installation *place, backup *target, backup *previous,
                      save_totals *totals, pd_error *err)
{
    pd_cleanup(saving_done) struct saving job = {place, target, previous, totals};
    /* The keys are read after the moment, so they hold any master key that was in use by then. */
    if (!(job.blobs = installation_open_storage(place, err)) ||
        view_open(&job.seen, place, err) < 0 || save_keys(&job, err) < 0 ||
        check_master_keys(&job, err) < 0)
        return -1;
    for (size_t i = 0; i < DB_COUNT; i++) {
        if (cli_check_interrupt(err) < 0 || save_database(&job, i, err) < 0)
            return -1;
        /* An open snapshot keeps Postgres from vacuuming. */
        if (i != DB_STORE)
            db_close(&job.seen.sessions[i]);
    }
    if (save_packs(&job, err) < 0 || view_confirm(&job.seen, err) < 0)
        return -1;
    char time[32];
    struct tm parts;
    (void)strftime(time, sizeof time, "%FT%TZ", gmtime_r(&job.seen.time, &parts));
    return backup_finish(target, time, err);
}
