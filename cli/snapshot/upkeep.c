/* The operator's commands for the store: `snapshot verify`, `snapshot collect`, `key
 * rotate-master`. */
#include <inttypes.h>

#include "cli/client/client.h"
#include "cli/client/format.h"
#include "cli/commands.h"
#include "cli/fleet/secrets.h"
#include "paddock/v1/snapshots.methods.h"
#include "paddock/v1/tenants.methods.h"

typedef Paddock__V1__VerifySnapshotsResponse scrub;

static void note_damage(const cli_call *call, const scrub *step, json_t *damage)
{
    for (size_t i = 0; i < step->n_damage; i++) {
        const Paddock__V1__VerifySnapshotsResponse__Damage *found = step->damage[i];
        json_array_append_new(damage, message_json(&found->base));
        cli_meter_clear();
        if (!call->json)
            cli_line(stdout, "Damaged: %s %s%s%s: %s", *found->volume_id ? "volume" : "snapshot",
                     *found->volume_id ? found->volume_id : found->snapshot_id,
                     *found->tenant_id ? " of tenant " : "", found->tenant_id, found->problem);
    }
}

static void print_totals(const cli_call *call, const scrub *totals, json_t *damage)
{
    cli_meter_clear();
    if (call->json) {
        json_t *report = message_json(&totals->base);
        json_object_set(report, "damage", damage);
        cli_print_json(stdout, report);
        return;
    }
    printf("Snapshots: %" PRIu64 ". Volumes: %" PRIu64 ". Chunks: %" PRIu64
           " (%s). Damaged: %zu. Orphans: %" PRIu64 ".\n",
           totals->snapshot_count, totals->volume_count, totals->chunk_count,
           format_bytes(call->arena, totals->byte_count), json_array_size(damage),
           totals->orphan_count);
}

static int run_verify(cli_call *call, pd_error *err)
{
    cli_autoclient client api = {0};
    if (client_open(&api, call, err) < 0)
        return -1;
    const pd_method *method = &pd_method_verify_snapshots;
    Paddock__V1__VerifySnapshotsRequest request = PADDOCK__V1__VERIFY_SNAPSHOTS_REQUEST__INIT;
    pd_auto(pd_stream) pd_stream *stream = client_begin(&api, method, &request.base);
    pd_auto(json_t) json_t *damage = json_array();
    scrub totals = PADDOCK__V1__VERIFY_SNAPSHOTS_RESPONSE__INIT;
    for (;;) {
        pd_autoarena pd_arena arena = {0};
        scrub *step = NULL;
        if (client_receive(stream, method, &arena, &step, err) < 0)
            return -1;
        if (!step)
            break;
        note_damage(call, step, damage);
        cli_meter("Checked %" PRIu64 " snapshots, %s", step->snapshot_count,
                  format_bytes(&arena, step->byte_count));
        totals.snapshot_count = step->snapshot_count;
        totals.volume_count = step->volume_count;
        totals.chunk_count = step->chunk_count;
        totals.byte_count = step->byte_count;
        totals.orphan_count = step->orphan_count;
    }
    print_totals(call, &totals, damage);
    call->exit_code = json_array_size(damage) ? CLI_EXIT_FAILURE : 0;
    return 0;
}

static int run_collect(cli_call *call, pd_error *err)
{
    Paddock__V1__CollectSnapshotsRequest request = PADDOCK__V1__COLLECT_SNAPSHOTS_REQUEST__INIT;
    Paddock__V1__CollectSnapshotsResponse *response = NULL;
    if (client_command(call, "Collecting garbage", &pd_method_collect_snapshots, &request.base,
                       &response, err) < 0)
        return -1;
    if (!call->json)
        printf("Freed %s; the store holds %s.\n", format_bytes(call->arena, response->freed_bytes),
               format_bytes(call->arena, response->kept_bytes));
    return 0;
}

typedef struct rotate_settings {
    bool generate;
} rotate_settings;

static const cli_option rotate_options[] = {
    {"--generate", NULL, CLI_FLAG, offsetof(rotate_settings, generate),
     "First put a new key into the local fleet's file; needs root"},
    {0},
};

static int generate_master_key(cli_call *call, pd_error *err)
{
    fleet f;
    cli_autoclient client api = {0};
    if (require_root("key rotate-master --generate", err) < 0 || client_open(&api, call, err) < 0)
        return -1;
    if (!client_is_local(&api, call, &f))
        return pd_fail(
            err, PD_FAILED_PRECONDITION,
            "%s is not the local fleet; put a new key into its brokers' files, and leave "
            "out --generate",
            api.url);
    pd_autoclose int lock = fleet_lock(&f, err);
    member broker = member_of(&f, &broker_kind, 0);
    if (lock < 0 || secrets_add_master_key(&broker, err) < 0)
        return -1;
    cli_progress("Added a key to %s. Back that file up.", member_file(&broker, MASTER_KEY_FILE));
    return 0;
}

static int run_rotate(cli_call *call, pd_error *err)
{
    const rotate_settings *settings = call->settings;
    Paddock__V1__RotateMasterKeyRequest request = PADDOCK__V1__ROTATE_MASTER_KEY_REQUEST__INIT;
    Paddock__V1__RotateMasterKeyResponse *response = NULL;
    if ((settings->generate && generate_master_key(call, err) < 0) ||
        client_command(call, NULL, &pd_method_rotate_master_key, &request.base, &response, err) < 0)
        return -1;
    if (!call->json)
        cli_line(stdout, "Master key %s is in use. Keys wrapped anew: %" PRIu64 ".",
                 response->master_key_id, response->rewrapped_count);
    return 0;
}

const cli_command snapshot_verify_command = {
    .name = "snapshot verify",
    .summary = "Read back and authenticate all that the store holds",
    .details = "It names each damaged snapshot, and then its exit code is 1.",
    .example = "sudo paddock snapshot verify",
    .run = run_verify,
};

const cli_command snapshot_collect_command = {
    .name = "snapshot collect",
    .summary = "Free the space of deleted snapshots now, rather than in time",
    .example = "sudo paddock snapshot collect",
    .run = run_collect,
};

const cli_command key_rotate_master_command = {
    .name = "key rotate-master",
    .summary = "Wrap every tenant's storage key with the newest master key",
    .details =
        "That is the first line of the broker's master key file. Afterwards the other lines\n"
        "are needed only for older backups of its database. No snapshot is rewritten.",
    .example = "sudo paddock key rotate-master --generate",
    .groups = {{rotate_options}},
    .settings_size = sizeof(rotate_settings),
    .run = run_rotate,
};
