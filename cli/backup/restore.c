#include "cli/backup/restore.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/backup/database.h"
#include "cli/frame/interrupt.h"
#include "cli/frame/output.h"
#include "common/base/file.h"
#include "common/base/text.h"

static int read_piece(const backup *source, const backup_file *file, pd_buffer *contents,
                      pd_error *err)
{
    pd_autofree char *path = backup_path(source, file->name);
    return pd_file_read(AT_FDCWD, path, BACKUP_MAX_PIECE, contents, err);
}

/* A file that the operator has put there stays. */
static int restore_key(const backup *source, const backup_file *file, const char *folder,
                       pd_error *err)
{
    pd_autofree char *from = backup_path(source, file->name);
    pd_autofree char *to = pd_format("%s/%s", folder, pd_text_after(file->name, BACKUP_KEYS));
    if (access(to, F_OK) == 0)
        return 0;
    pd_autobuffer pd_buffer contents = {0};
    struct stat status;
    if (stat(from, &status) < 0)
        return pd_fail_errno(err, errno, "cannot read %s", from);
    if (read_piece(source, file, &contents, err) < 0)
        return -1;
    return write_with_parents(to, &contents, status.st_mode & 0644, err);
}

static int restore_keys(const backup *source, const key_place *which, const char *folder,
                        pd_error *err)
{
    pd_autofree char *prefix = pd_format(BACKUP_KEYS "%s", which->path);
    pd_autofree backup_file **files = backup_list(source, prefix);
    if (which->vital && !*files)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "the backup has no %s, so it is not of a local fleet; restore it with "
                       "--config",
                       prefix);
    for (backup_file **file = files; *file; file++)
        if (restore_key(source, *file, folder, err) < 0)
            return -1;
    return 0;
}

/* Two installations with one store's id would collect each other's packs. */
static int check_storage_is_empty(const installation *place, pd_blobs *blobs, pd_error *err)
{
    ACT_AS(place->storage_user);
    pd_blob_entry first;
    size_t count;
    if (pd_blob_list(blobs, "", &first, 1, &count, err) < 0)
        return -1;
    if (count > 0)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "the storage in %s is not empty; give the store a new folder, bucket or "
                       "storage.s3.prefix",
                       place->storage.folder ? place->storage.folder : place->storage.bucket);
    return 0;
}

static int restore_packs(const backup *source, const installation *place, pd_blobs *blobs,
                         pd_error *err)
{
    cli_progress("Restoring the packs");
    pd_autofree backup_file **files = backup_list(source, BACKUP_PACKS);
    for (size_t i = 0; files[i]; i++) {
        cli_meter("%zu packs", i);
        pd_autobuffer pd_buffer pack = {0};
        if (cli_check_interrupt(err) < 0 || read_piece(source, files[i], &pack, err) < 0)
            return -1;
        ACT_AS(place->storage_user);
        const char *key = pd_text_after(files[i]->name, BACKUP_PACKS);
        if (pd_blob_put(blobs, key, pack.data, pack.length, err) < 0)
            return -1;
    }
    return 0;
}

static int open_empty(db_session *session, const database *db, pd_error *err)
{
    static const char tables[] =
        "SELECT FROM pg_tables WHERE schemaname = current_schema() LIMIT 1";
    int count = db_open(session, db, err) < 0 ? -1 : db_run(session, tables, NULL, err);
    if (count > 0)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "the database '%s' has tables; give the %s a new one, and start no service "
                       "before the restore",
                       PQdb(session->pg), db->name);
    return count;
}

static int check_empty(const installation *place, pd_blobs *blobs, pd_error *err)
{
    for (size_t i = 0; i < DB_COUNT; i++) {
        pd_cleanup(db_close) db_session session = {0};
        if (open_empty(&session, &place->databases[i], err) < 0)
            return -1;
    }
    return check_storage_is_empty(place, blobs, err);
}

static int restore_database(const backup *source, const installation *place, const database *db,
                            pd_error *err)
{
    cli_progress("Restoring the %s's database", db->name);
    pd_autofree char *name = backup_dump_name(db->name);
    pd_autofree char *path = backup_path(source, name);
    pd_autoclose int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return pd_fail_errno(err, errno, "cannot read %s", path);
    pd_cleanup(db_close) db_session session = {0};
    if (open_empty(&session, db, err) < 0 || db_load(&session, place, file, err) < 0)
        return -1;
    /* A dump has no statistics, and the planner would take every table for tiny. */
    return db_run(&session, "SET client_min_messages = error; ANALYZE", NULL, err);
}

/* What is referred to comes first, so a restore that is cut short has nothing that points nowhere.
 */
static int restore_data(const backup *source, const installation *place, pd_blobs *blobs,
                        pd_error *err)
{
    if (restore_packs(source, place, blobs, err) < 0)
        return -1;
    for (size_t i = DB_COUNT; i-- > 0;)
        if (cli_check_interrupt(err) < 0 ||
            restore_database(source, place, &place->databases[i], err) < 0)
            return -1;
    return 0;
}

int restore_installation(const backup *source, const installation *place, pd_error *err)
{
    pd_auto(pd_blobs) pd_blobs *blobs = installation_open_storage(place, err);
    if (!blobs || check_empty(place, blobs, err) < 0 ||
        make_private_folder(place->keys_folder, err) < 0)
        return -1;
    if (restore_keys(source, &(key_place){""}, place->keys_folder, err) < 0 ||
        restore_data(source, place, blobs, err) < 0)
        return pd_wrap(err, "the installation is half restored, so empty it before the next try");
    return 0;
}

static int restore_local_keys(const backup *source, const fleet *f, pd_error *err)
{
    for (const key_place *each = local_keys; each->path; each++)
        if (restore_keys(source, each, f->dir, err) < 0)
            return -1;
    /* Written once more, so that the broker can read it and nobody else. */
    member broker = member_of(f, &broker_kind, 0);
    pd_autobuffer pd_buffer key = {0};
    if (pd_file_read(AT_FDCWD, member_file(&broker, MASTER_KEY_FILE), PD_MIB, &key, err) < 0)
        return -1;
    return member_write(&broker, MASTER_KEY_FILE, pd_buffer_text(&key), err);
}

static int fill_fleet(const backup *source, const fleet *f, const member *postgres, pd_error *err)
{
    installation place;
    if (restore_local_keys(source, f, err) < 0 || installation_of_fleet(&place, f, err) < 0 ||
        make_owned_directory(fleet_path(f, "store"), *place.storage_user, 0700, err) < 0)
        return -1;
    pd_auto(pd_blobs) pd_blobs *blobs = installation_open_storage(&place, err);
    if (!blobs || check_storage_is_empty(&place, blobs, err) < 0)
        return pd_wrap(err, "by %s", fleet_path(f, "settings/%s.yaml", store_kind.name));
    return member_start(postgres, err) < 0 ? -1 : restore_data(source, &place, blobs, err);
}

int restore_fleet(const backup *source, fleet *f, pd_error *err)
{
    member postgres = member_of(f, &postgres_kind, 0);
    if (fleet_make_folders(f, err) < 0)
        return -1;
    /* Until its settings are saved, `up` takes the folder for no fleet's, and refuses it. */
    if (fill_fleet(source, f, &postgres, err) == 0 && member_stop(&postgres, err) == 0 &&
        fleet_save(f, err) == 0)
        return 0;
    pd_error failure;
    if (member_stop(&postgres, &failure) < 0 || fleet_remove(f, &failure) < 0)
        cli_progress("Could not clean up: %s", failure.message);
    return -1;
}
