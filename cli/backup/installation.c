#include "cli/backup/installation.h"

#include <sys/stat.h>
#include <unistd.h>

#include "cli/fleet/postgres.h"
#include "common/base/text.h"

const key_place local_keys[] = {
    {"secrets", .vital = true},
    {"services/credential-broker/" MASTER_KEY_FILE, .vital = true},
    {"settings"},
    {EXTRA_CAS_DIR},
    {0},
};

static const struct owner {
    const member_kind *kind;
    const char *service;
} owners[DB_COUNT] = {
    [DB_BUILDER] = {&builder_kind, "builder"},    [DB_SCHEDULER] = {&scheduler_kind, "scheduler"},
    [DB_GOVERNOR] = {&governor_kind, "governor"}, [DB_STORE] = {&store_kind, "snapshot_store"},
    [DB_BROKER] = {&broker_kind, "broker"},       [DB_TOOLS] = {&tools_kind, "tools"},
};

static void begin(installation *place, pd_arena *arena)
{
    *place = (installation){arena};
    for (size_t i = 0; i < DB_COUNT; i++)
        place->databases[i] = (database){owners[i].kind->database, owners[i].service};
}

/* From what the operator has laid over a service's settings. */
static int pick_settings(const fleet *f, const member_kind *kind, pd_option_group group,
                         pd_error *err)
{
    const char *path = fleet_path(f, "settings/%s.yaml", kind->name);
    return pd_config_pick(group, access(path, F_OK) == 0 ? path : NULL, f->arena, err);
}

/* A setting that moves something away from where a local fleet's backup looks for it. */
static int check_unset(const fleet *f, const member_kind *kind, const char *key, pd_error *err)
{
    const pd_option options[] = {{key, PD_OPTION_TEXT}, {0}};
    const char *elsewhere = NULL;
    if (pick_settings(f, kind, (pd_option_group){options, &elsewhere}, err) < 0)
        return -1;
    if (elsewhere)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "%s sets %s, which a local fleet's backup does not follow; remove that, or "
                       "say where everything is with --config",
                       fleet_path(f, "settings/%s.yaml", kind->name), key);
    return 0;
}

int installation_of_fleet(installation *place, const fleet *f, pd_error *err)
{
    begin(place, f->arena);
    for (size_t i = 0; i < DB_COUNT; i++) {
        member owner = member_of(f, owners[i].kind, 0);
        account *user = pd_arena_new(f->arena, account);
        if (check_unset(f, owner.kind, "database.url", err) < 0 ||
            account_ensure(owner.user, user, err) < 0)
            return -1;
        place->databases[i].url = postgres_url(&owner);
        place->databases[i].user = user;
    }
    place->keys_folder = f->dir;
    place->keys = local_keys;
    place->storage.folder = fleet_path(f, "store");
    place->storage_user = place->databases[DB_STORE].user;
    if (!(place->postgres_programs = postgres_programs(f, err)) ||
        check_unset(f, &broker_kind, "master_key_file", err) < 0)
        return -1;
    return pick_settings(f, &store_kind, (pd_option_group){pd_blob_options, &place->storage}, err);
}

/* The store could not read packs that root has put in its folder. */
static const account *owner_of_storage(const installation *place)
{
    struct stat status;
    if (geteuid() != 0 || pd_text_empty(place->storage.folder) ||
        stat(place->storage.folder, &status) < 0)
        return NULL;
    account *owner = pd_arena_new(place->arena, account);
    *owner = (account){status.st_uid, status.st_gid};
    return owner;
}

#define URL_OF(name, index)                                                                        \
    {                                                                                              \
        "databases." name, PD_OPTION_TEXT, offsetof(installation, databases[index].url),           \
            .required = true                                                                       \
    }

int installation_of_config(installation *place, const char *path, pd_arena *arena, pd_error *err)
{
    static const pd_option options[] = {
        URL_OF("tools", DB_TOOLS),
        URL_OF("builder", DB_BUILDER),
        URL_OF("scheduler", DB_SCHEDULER),
        URL_OF("governor", DB_GOVERNOR),
        URL_OF("store", DB_STORE),
        URL_OF("broker", DB_BROKER),
        {"keys.folder", PD_OPTION_TEXT, offsetof(installation, keys_folder), .required = true},
        {0},
    };
    begin(place, arena);
    const pd_option_group groups[] = {{options, place}, {pd_blob_options, &place->storage}};
    char *flag = pd_arena_format(arena, "--config=%s", path);
    if (pd_config_load(groups, PD_COUNT(groups), 1, &flag, arena, err) < 0)
        return -1;
    place->storage_user = owner_of_storage(place);
    return 0;
}

bool act_as(const account *user)
{
    if (user)
        pd_assert(setegid(user->gid) == 0 && seteuid(user->uid) == 0);
    return user;
}

void act_as_self(const bool *acting)
{
    if (*acting)
        pd_assert(seteuid(0) == 0 && setegid(getgid()) == 0);
}

pd_blobs *installation_open_storage(const installation *place, pd_error *err)
{
    ACT_AS(place->storage_user);
    return pd_blobs_open(&place->storage, err);
}
