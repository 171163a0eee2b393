/* Where an installation keeps all that lasts: its databases, its packs and its keys. */
#pragma once

#include "cli/fleet/member.h"
#include "cli/fleet/secrets.h"
#include "common/blob/blob.h"

/* One that refers to what another holds comes before that. */
enum { DB_TOOLS, DB_BUILDER, DB_SCHEDULER, DB_GOVERNOR, DB_STORE, DB_BROKER, DB_COUNT };

typedef struct database {
    const char *name;    /* "store" */
    const char *service; /* as its table of migrations has it */
    const char *url;
    const account *user; /* whom the server must see at the socket; NULL for the caller */
} database;

typedef struct key_place {
    const char *path; /* a file or a folder; NULL ends a list */
    bool vital;       /* otherwise it may be missing */
} key_place;

/* What matters of a local fleet's folder, besides its databases and packs. */
extern const key_place local_keys[];

typedef struct installation {
    pd_arena *arena;
    database databases[DB_COUNT];
    const char *postgres_programs; /* their folder; NULL for PATH */
    pd_blob_settings storage;
    const account *storage_user; /* NULL for the caller */
    const char *keys_folder;
    const key_place *keys; /* what matters of it; NULL for all */
} installation;

int installation_of_fleet(installation *place, const fleet *f, pd_error *err);
int installation_of_config(installation *place, const char *path, pd_arena *arena, pd_error *err);

/* Until the end of the scope, root is `user` towards files and sockets, unless that is NULL. */
#define ACT_AS(user) pd_cleanup(act_as_self) __attribute__((unused)) bool acting = act_as(user)
bool act_as(const account *user);
void act_as_self(const bool *acting);

pd_blobs *installation_open_storage(const installation *place, pd_error *err);
