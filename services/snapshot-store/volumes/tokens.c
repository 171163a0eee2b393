#include "services/snapshot-store/volumes/tokens.h"

#include "common/base/text.h"
#include "common/token/volume_token.h"

/* A token's holder has a key id of the form volume:<id>:<epoch>. No API key's id has a colon. */
#define KEY_PREFIX "volume:"

char *token_of(const struct keys *keys, const char *volume_id, int64_t epoch, pd_arena *arena)
{
    const struct tag tag =
        keys_tag(keys, pd_arena_format(arena, "token %s %jd", volume_id, (intmax_t)epoch),
                 (struct span){"", 0});
    char digits[PD_VOLUME_TOKEN_DIGITS + 1];
    _Static_assert(sizeof digits == 2 * sizeof tag + 1, "");
    pd_hex_encode(digits, &tag, sizeof tag);
    return pd_arena_format(arena, PD_VOLUME_TOKEN_PREFIX "%s", digits);
}

static char *key_id_of(const struct volume *volume, pd_arena *arena)
{
    return pd_arena_format(arena, KEY_PREFIX "%s:%jd", volume->id, (intmax_t)volume->token_epoch);
}

static int fail_unknown(pd_error *err)
{
    return pd_fail(err, PD_UNAUTHENTICATED, "the volume's access token is unknown or was reset");
}

int token_resolve(struct store *store, struct span hash, pd_caller *caller, pd_arena *arena,
                  pd_error *err)
{
    size_t count;
    const struct volume *volume =
        volumes_select(store,
                       PD_SQL("SELECT " VOLUME_COLUMNS " FROM volumes v WHERE token_hash = $1",
                              pd_db_bytes(hash.data, hash.length)),
                       arena, &count, err);
    if (!volume)
        return -1;
    if (count == 0)
        return fail_unknown(err);
    *caller =
        (pd_caller){volume->scope.tenant, key_id_of(volume, arena), PADDOCK__V1__ROLE__ROLE_MEMBER};
    return 0;
}

bool caller_has_token(const pd_caller *caller)
{
    return pd_text_after(caller->key_id, KEY_PREFIX) != NULL;
}

int volume_open_for(struct volume *volume, struct store *store, const pd_caller *caller,
                    const char *reference, pd_arena *arena, pd_error *err)
{
    if (volume_find(volume, store, caller->tenant_id, reference, arena, err) < 0)
        return -1;
    if (caller_has_token(caller) && !pd_text_equal(caller->key_id, key_id_of(volume, arena)))
        return pd_text_after(caller->key_id, pd_arena_format(arena, KEY_PREFIX "%s:", volume->id))
                   ? fail_unknown(err)
                   : fail_volume_not_found(reference, err);
    return volume_get_keys(volume, err);
}
