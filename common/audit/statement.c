#include "common/audit/statement.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/user_text.h"
#include "common/message/time.h"
#include "common/pki/pki.h"
#include "common/token/token.h"

#define ISSUER "paddock-governor"
#define PEM_START "-----BEGIN "
#define END_OF_TIME_MS (PD_MAX_TIMESTAMP_SECONDS * 1000)

enum { MAX_KEYS = 16, MAX_FILE = 65536 };
enum { TENANT, TIME, POSITION, HASH, AFTER, PREVIOUS, CHECKPOINTS, FIELD_COUNT };

const char *const pd_audit_claim_names[] = {"checkpoint", "expired", "seal"};

static const char *const field_names[FIELD_COUNT] = {"tenant", "time",     "position",   "hash",
                                                     "after",  "previous", "checkpoints"};

struct pd_audit_keys {
    pd_token_key *signer;
    pd_token_key *verifiers[MAX_KEYS];
    size_t count;
    pd_buffer public_pem;
};

static int add_key(pd_audit_keys *keys, const char *pem, pd_error *err)
{
    if (keys->count == MAX_KEYS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "there are more than %d keys", MAX_KEYS);
    bool is_public = pd_text_after(pem, PEM_START "PUBLIC KEY");
    if (!is_public && keys->count == 0 && !(keys->signer = pd_token_key_parse_private(pem, err)))
        return -1;
    pd_autofree char *half = is_public ? pd_strdup(pem) : pd_pki_public_key(pem, err);
    if (!half || !(keys->verifiers[keys->count] = pd_token_key_parse_public(half, err)))
        return -1;
    keys->count++;
    pd_buffer_printf(&keys->public_pem, "%s%s", half, half[strlen(half) - 1] == '\n' ? "" : "\n");
    pd_buffer_text(&keys->public_pem);
    return 0;
}

pd_audit_keys *pd_audit_keys_parse(const char *pem, pd_error *err)
{
    pd_auto(pd_audit_keys) pd_audit_keys *keys = pd_new(pd_audit_keys);
    for (const char *block = strstr(pem, PEM_START), *next; block; block = next) {
        next = strstr(block + 1, PEM_START);
        /* `openssl ecparam -genkey` puts these before its key. */
        if (pd_text_after(block, PEM_START "EC PARAMETERS"))
            continue;
        pd_cleanup(pd_arena_wipe) pd_arena arena = {0};
        size_t length = next ? (size_t)(next - block) : strlen(block);
        if (add_key(keys, pd_arena_copy(&arena, block, length), err) < 0)
            return NULL;
    }
    if (keys->count == 0) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "there is no key in PEM form");
        return NULL;
    }
    return pd_take(keys);
}

pd_audit_keys *pd_audit_keys_load(const char *path, pd_error *err)
{
    pd_autobuffer pd_buffer text = {0};
    if (pd_refuse_utf16(path, err) < 0 || pd_file_read(AT_FDCWD, path, MAX_FILE, &text, err) < 0)
        return NULL;
    pd_audit_keys *keys = pd_audit_keys_parse(pd_buffer_text(&text), err);
    if (text.length)
        explicit_bzero(text.data, text.length);
    if (!keys)
        pd_error_prefix(err, "%s", path);
    return keys;
}

void pd_audit_keys_free(pd_audit_keys *keys)
{
    pd_token_key_free(keys->signer);
    for (size_t i = 0; i < keys->count; i++)
        pd_token_key_free(keys->verifiers[i]);
    pd_buffer_done(&keys->public_pem);
    free(keys);
}

bool pd_audit_keys_can_sign(const pd_audit_keys *keys)
{
    return keys->signer;
}

const char *pd_audit_keys_public(const pd_audit_keys *keys)
{
    return (const char *)keys->public_pem.data;
}

static pd_token token_of(pd_audit_claim claim, pd_claim fields[FIELD_COUNT], pd_arena *arena)
{
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        fields[i].name = field_names[i];
        fields[i].optional = i >= AFTER;
    }
    return (pd_token){
        .issuer = ISSUER,
        .audience = pd_arena_format(arena, PD_AUDIT_FORMAT "/%s", pd_audit_claim_names[claim]),
        .expire_ms = END_OF_TIME_MS,
        .claims = fields,
        .claim_count = claim == PD_AUDIT_CHECKPOINT ? AFTER : FIELD_COUNT,
    };
}

char *pd_audit_sign(const pd_audit_keys *keys, const pd_audit_statement *statement, pd_arena *arena,
                    pd_error *err)
{
    pd_claim fields[FIELD_COUNT] = {
        [TENANT].value = statement->tenant_id,
        [TIME].value = statement->time,
        [POSITION].value = pd_arena_format(arena, "%" PRId64, statement->end.position),
        [HASH].value = statement->end.hash.text,
        [AFTER].value = pd_arena_format(arena, "%" PRId64, statement->start.position),
        [PREVIOUS].value = statement->start.hash.text,
        [CHECKPOINTS].value = pd_arena_format(arena, "%" PRId64, statement->checkpoint_count),
    };
    pd_token token = token_of(statement->claim, fields, arena);
    pd_autofree char *text = pd_token_sign(keys->signer, &token, pd_wall_ms(), err);
    return text ? pd_arena_strdup(arena, text) : NULL;
}

static int64_t number_of(const pd_claim *field)
{
    return field->value ? strtoll(field->value, NULL, 10) : 0;
}

int pd_audit_read_statement(const pd_audit_keys *keys, pd_audit_claim claim, const char *token,
                            pd_audit_statement *statement, pd_arena *arena, pd_error *err)
{
    pd_claim fields[FIELD_COUNT] = {0};
    pd_token expected = token_of(claim, fields, arena);
    size_t at = 0;
    /* A verifier's own clock has no say. */
    while (at < keys->count &&
           pd_token_verify(keys->verifiers[at], token, END_OF_TIME_MS - 1, &expected, arena, NULL))
        at++;
    if (at == keys->count)
        return pd_fail(err, PD_DATA_LOSS, "the '%s' is not signed by any of the keys",
                       pd_audit_claim_names[claim]);
    *statement = (pd_audit_statement){
        .claim = claim,
        .tenant_id = fields[TENANT].value,
        .time = fields[TIME].value,
        .start = {number_of(&fields[AFTER]), pd_audit_hash_of_text(fields[PREVIOUS].value)},
        .end = {number_of(&fields[POSITION]), pd_audit_hash_of_text(fields[HASH].value)},
        .checkpoint_count = number_of(&fields[CHECKPOINTS]),
    };
    return 0;
}
