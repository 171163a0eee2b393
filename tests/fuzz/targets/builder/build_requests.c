/* What tenants send the builder besides recipes' steps: names, tags, tokens and settings. And the
 * accounts that a step finds in its image. */
#include "services/template-builder/policy/names.h"
#include "services/template-builder/policy/request.h"
#include "services/template-builder/policy/upload_token.h"
#include "services/template-builder/steps/accounts.h"
#include "services/template-builder/steps/files.h"
#include "tests/fuzz/support/messages.h"

static bool name(fuzz_bytes input, pd_arena *arena)
{
    struct template_name parsed;
    pd_error err = {0};
    if (template_name_parse(fuzz_text(input, arena), arena, &parsed, &err) < 0)
        return fuzz_refused(&err);
    require(*parsed.name && fuzz_is_clean_path(parsed.name) && !strpbrk(parsed.name, "/: "));
    require(!parsed.tag || (*parsed.tag && !strpbrk(parsed.tag, "/: ")));
    return true;
}

/* One on each line. The list that they become is split at spaces later. */
static bool tags(fuzz_bytes input, pd_arena *arena)
{
    char **given = pd_arena_array(arena, input.length + 1, sizeof *given);
    size_t count = 0;
    while (input.length > 0)
        given[count++] = fuzz_line(&input, arena);
    pd_error err = {0};
    char *list = tags_parse(NULL, given, count, arena, &err);
    if (!list)
        return fuzz_refused(&err);
    for (size_t found = 1; count > 0 && list; found++)
        require(*strsep(&list, " ") && found <= count);
    return true;
}

static bool upload_key(fuzz_bytes input, pd_arena *arena)
{
    const char *key = fuzz_text(input, arena);
    pd_error err = {0};
    if (upload_key_check(key, &err) < 0)
        return fuzz_refused(&err);
    require(fuzz_is_clean_path(key) && !strchr(key, '/'));
    return true;
}

/* No token of the corpus was signed with this secret. What one claims can be signed and read. */
static bool upload_token(fuzz_bytes input, pd_arena *arena)
{
    static const struct upload_secret secret = {{1}};
    const char *token = fuzz_text(input, arena);
    struct upload_claim claim, again;
    pd_error err = {0};
    if (upload_token_read(token, arena, &claim, &err) < 0)
        return fuzz_refused(&err);
    require(upload_token_check(token, &claim, &secret, 0, NULL) < 0);
    require(upload_token_read(upload_token_sign(&secret, &claim, arena), arena, &again, NULL) == 0);
    require(pd_text_equal(claim.tenant_id, again.tenant_id) &&
            pd_text_equal(claim.key, again.key) && claim.expire_ms == again.expire_ms);
    return true;
}

static bool recipe(fuzz_bytes input, pd_arena *arena)
{
    Paddock__V1__Recipe *given = fuzz_message(&paddock__v1__recipe__descriptor, input, arena);
    pd_error err = {0};
    if (!given || !(request_check_recipe(given, arena, &err) == 0 || fuzz_refused(&err)))
        return false;
    require(recipe_timeout_ms(given) > 0 && recipe_ready_timeout_ms(given) > 0);
    fuzz_require_sendable(given);
    return true;
}

/* What every file of the guest holds. */
static fuzz_bytes guest_file;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker gives this name */
__typeof__(guest_read_text) __wrap_guest_read_text;

int __wrap_guest_read_text(struct guest *guest, const char *path, pd_arena *arena, char **text,
                           pd_error *err)
{
    (void)guest;
    (void)path;
    (void)err;
    *text = fuzz_text(guest_file, arena);
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* A line with a `--chown`, and the image's passwd, which is its group too. */
static bool owner(fuzz_bytes input, pd_arena *arena)
{
    const char *wanted = fuzz_line(&input, arena);
    guest_file = input;
    struct owner found;
    pd_error err = {0};
    if (accounts_find_owner(NULL, wanted, &found, &err) < 0)
        return fuzz_refused(&err);
    require(found.uid != UINT32_MAX && found.gid != UINT32_MAX); /* chown would ignore those */
    return true;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    static const fuzz_mode modes[] = {{"name", name},
                                      {"tags", tags},
                                      {"key", upload_key},
                                      {"token", upload_token},
                                      {"recipe", recipe},
                                      {"owner", owner},
                                      {0}};
    return fuzz_choose(modes, input, arena);
}

FUZZ_PART("build_requests", fuzz_one)
