/* `backup create`, `backup verify` and `backup restore`. */
#include <sys/stat.h>
#include <unistd.h>

#include "cli/backup/restore.h"
#include "cli/backup/save.h"
#include "cli/client/format.h"
#include "cli/commands.h"
#include "cli/fleet/options.h"
#include "cli/frame/interrupt.h"
#include "cli/frame/output.h"
#include "common/base/file.h"

typedef struct backup_settings {
    fleet_options fleet; /* first, since those options' offsets are its own */
    const char *config;
    const char *keys;
    const char *previous;
} backup_settings;

static const cli_option keys_options[] = {
    {"--keys", "DIR", CLI_TEXT, offsetof(backup_settings, keys),
     "The backup's keys, if they are kept apart from it"},
    {0},
};

static const cli_option place_options[] = {
    {"--config", "FILE", CLI_TEXT, offsetof(backup_settings, config),
     "Names the databases, storage and keys of a fleet that is not local"},
    {0},
};

static const cli_option create_options[] = {
    {"--previous", "DIR", CLI_TEXT, offsetof(backup_settings, previous),
     "An earlier backup, whose packs are linked and not copied again"},
    {0},
};

/* Takes `more`, an object for --json. */
static void report(const cli_call *call, const backup *which, const char *verb, json_t *more)
{
    cli_meter_clear();
    pd_auto(json_t) json_t *extra = more;
    if (!call->json) {
        cli_line(stdout, "%s the backup of %s in %s (%s).", verb, which->time, which->dir,
                 format_bytes(call->arena, which->bytes));
        return;
    }
    json_t *result = json_pack("{s:o, s:o, s:I}", "folder", cli_json_text(which->dir), "time",
                               cli_json_text(which->time), "bytes", (json_int_t)which->bytes);
    json_object_update(result, extra);
    cli_print_json(stdout, result);
}

static void report_made(cli_call *call, const backup *made, const save_totals *totals)
{
    const backup_settings *settings = call->settings;
    report(call, made, "Made",
           json_pack("{s:I, s:I, s:I}", "copiedPacks", (json_int_t)totals->copied_packs,
                     "sharedPacks", (json_int_t)totals->shared_packs, "missingPacks",
                     (json_int_t)totals->missing_packs));
    if (!settings->keys)
        cli_progress("It holds the keys that open it. Guard it, or keep them apart with --keys.");
    if (totals->missing_packs) {
        cli_progress("Packs that the storage has lost: %zu. 'paddock snapshot verify' says what "
                     "needed them.",
                     totals->missing_packs);
        call->exit_code = CLI_EXIT_FAILURE;
    }
}

static int make_backup(cli_call *call, const installation *place, pd_error *err)
{
    const backup_settings *settings = call->settings;
    pd_cleanup(backup_close) backup previous = {0};
    pd_cleanup(backup_close) backup made = {0};
    if ((settings->previous && backup_open(&previous, settings->previous, NULL, err) < 0) ||
        backup_begin(&made, call->operands[0], settings->keys, err) < 0)
        return -1;
    save_totals totals = {0};
    if (save_installation(place, &made, &previous, &totals, err) < 0) {
        backup_discard(&made);
        return -1;
    }
    report_made(call, &made, &totals);
    return 0;
}

static int back_up_local_fleet(cli_call *call, pd_error *err)
{
    fleet f;
    installation place;
    if (require_root("backup create", err) < 0 ||
        fleet_open(&f, call->state_dir, call->arena, err) < 0 ||
        fleet_require_existing(&f, err) < 0)
        return -1;
    if (f.settings.joined_as)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "%s holds only a host, which keeps nothing that lasts; back up its fleet",
                       f.dir);
    pd_autoclose int lock = fleet_lock(&f, err);
    if (lock < 0 || installation_of_fleet(&place, &f, err) < 0)
        return -1;
    member postgres = member_of(&f, &postgres_kind, 0);
    if (member_pid(&postgres)) {
        pd_close(&lock); /* a backup may take hours, and `up` restarts what crashes meanwhile */
        return make_backup(call, &place, err);
    }
    int result = member_start(&postgres, err) < 0 ? -1 : make_backup(call, &place, err);
    return member_stop(&postgres, result < 0 ? NULL : err) < 0 ? -1 : result;
}

static int run_create(cli_call *call, pd_error *err)
{
    const backup_settings *settings = call->settings;
    umask(022);
    cli_catch_interrupts();
    if (!settings->config)
        return back_up_local_fleet(call, err);
    installation place;
    if (installation_of_config(&place, settings->config, call->arena, err) < 0)
        return -1;
    return make_backup(call, &place, err);
}

static int run_verify(cli_call *call, pd_error *err)
{
    const backup_settings *settings = call->settings;
    pd_cleanup(backup_close) backup source = {0};
    if (backup_open(&source, call->operands[0], settings->keys, err) < 0)
        return -1;
    bool with_keys = settings->keys || access(source.keys_dir, F_OK) == 0;
    if (backup_check_all(&source, with_keys, err) < 0)
        return -1;
    report(call, &source, "Checked", json_pack("{s:b}", "keysChecked", with_keys));
    if (!with_keys)
        cli_progress("Its keys are kept apart, and were not checked; --keys names their folder.");
    return 0;
}

static int require_no_fleet(const fleet *f, pd_error *err)
{
    if (!f->exists)
        return 0;
    return pd_fail(err, PD_FAILED_PRECONDITION,
                   "there is a fleet in %s, which a restore never overwrites; name a new folder "
                   "with --state-dir",
                   f->dir);
}

static int restore_local_fleet(cli_call *call, backup *source, pd_error *err)
{
    const backup_settings *settings = call->settings;
    fleet f;
    if (require_root("backup restore", err) < 0 ||
        fleet_open(&f, call->state_dir, call->arena, err) < 0 || require_no_fleet(&f, err) < 0 ||
        backup_check_all(source, true, err) < 0 || pd_directory_make(f.dir, 0755, err) < 0)
        return -1;
    pd_autoclose int lock = fleet_lock(&f, err);
    if (lock < 0 || require_no_fleet(&f, err) < 0 ||
        fleet_apply_options(&f, &settings->fleet, err) < 0)
        return -1;
    return restore_fleet(source, &f, err);
}

static int restore_elsewhere(cli_call *call, backup *source, pd_error *err)
{
    const backup_settings *settings = call->settings;
    installation place;
    if (installation_of_config(&place, settings->config, call->arena, err) < 0 ||
        backup_check_all(source, true, err) < 0)
        return -1;
    return restore_installation(source, &place, err);
}

static int run_restore(cli_call *call, pd_error *err)
{
    const backup_settings *settings = call->settings;
    umask(022);
    cli_catch_interrupts();
    pd_cleanup(backup_close) backup source = {0};
    if (backup_open(&source, call->operands[0], settings->keys, err) < 0 ||
        (settings->config ? restore_elsewhere : restore_local_fleet)(call, &source, err) < 0)
        return -1;
    report(call, &source, "Restored", json_object());
    cli_progress(settings->config ? "The keys are private. Run 'paddock credentials' on their "
                                    "folder, and start the services."
                                  : "Now start the fleet with 'sudo paddock up'.");
    return 0;
}

const cli_command backup_create_command = {
    .name = "backup create",
    .summary = "Copy a fleet's databases, snapshots, volumes and keys into a new folder",
    .details = "The fleet may be running or down. If its storage has lost a pack, the rest is\n"
               "saved, and the exit code is 1.",
    .operands = "DIR",
    .example = "sudo paddock backup create /backups/monday --keys /safe/monday",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{keys_options}, {create_options}, {place_options}},
    .settings_size = sizeof(backup_settings),
    .run = run_create,
};

const cli_command backup_verify_command = {
    .name = "backup verify",
    .summary = "Check that every file of a backup is as it was written",
    .operands = "DIR",
    .example = "sudo paddock backup verify /backups/monday",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{keys_options}},
    .settings_size = sizeof(backup_settings),
    .run = run_verify,
};

const cli_command backup_restore_command = {
    .name = "backup restore",
    .summary = "Fill an empty installation from a backup",
    .details = "It checks the backup first, overwrites nothing, and starts no service. A local\n"
               "fleet takes the options of 'paddock up'.",
    .operands = "DIR",
    .example = "sudo paddock backup restore /backups/monday --keys /safe/monday",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{keys_options}, {place_options}, {size_options}, {machine_options}},
    .settings_size = sizeof(backup_settings),
    .run = run_restore,
};
