/* What a registry says of an image, and the image's name. */
#include "services/template-builder/oci/login.h"
#include "services/template-builder/oci/manifest.h"
#include "services/template-builder/oci/reference.h"
#include "tests/fuzz/support/fuzz.h"

/* Gives the input's parts in turn, whatever their digests. */
struct parts {
    origin base;
    fuzz_bytes rest;
};

static void require_digest(const char *text)
{
    const char *digits = pd_text_after(text, DIGEST_PREFIX);
    require(digits && strlen(digits) == 64 && !digits[strspn(digits, "0123456789abcdef")]);
}

static int next_part(origin *self, const descriptor *wanted, pd_buffer *out, pd_error *err)
{
    (void)err;
    require_digest(wanted->digest.text); /* it goes into a URL, or a file's name */
    fuzz_bytes part = fuzz_part(&((struct parts *)self)->rest);
    pd_buffer_append(out, part.data, part.length);
    return 0;
}

static void check_config(const image_config *config)
{
    require(config->layer_count <= IMAGE_MAX_LAYERS && *config->user && *config->workdir == '/');
    for (char **variable = config->env; *variable; variable++)
        require(strchr(*variable, '=') && **variable != '=');
}

/* An index or a manifest, and after each "%%" the next document that is asked for. */
static bool manifest(fuzz_bytes input, pd_arena *arena)
{
    pd_autobuffer pd_buffer top = fuzz_buffer(fuzz_part(&input));
    struct parts from = {{next_part, next_part}, input};
    image_contents contents = {0};
    pd_error err = {0};
    if (manifest_resolve(&from.base, &top, "x86_64", arena, &contents, &err) < 0)
        return fuzz_refused(&err);
    check_config(&contents.config);
    uint64_t total = 0;
    for (size_t i = 0; i < contents.config.layer_count; i++) {
        require_digest(contents.layers[i].digest.text);
        require_digest(contents.config.diff_ids[i].text);
        require((total += contents.layers[i].size) <= INT64_MAX);
    }
    return true;
}

static bool name(fuzz_bytes input, pd_arena *arena)
{
    reference given, pinned;
    pd_error err = {0};
    if (reference_parse(fuzz_text(input, arena), "registry.test", arena, &given, &err) < 0)
        return fuzz_refused(&err);
    require(fuzz_is_clean_path(given.repository) && !strpbrk(given.repository, "?#%@: \r\n"));
    require(!strpbrk(given.registry, "/?#%@ \r\n"));
    require(given.tag ? !strpbrk(given.tag, "/?#% \r\n") && *given.tag != '.'
                      : given.digest != NULL);
    pd_web_url url;
    require(pd_web_url_parse(pd_arena_format(arena, "https://%s/v2/%s",
                                             registry_authority(given.registry), given.repository),
                             NULL, arena, &url));
    const char *text = reference_pin(&given, digest_of("", 0).text, arena);
    require(reference_parse(text, "other.test", arena, &pinned, NULL) == 0);
    require(pd_text_equal(given.registry, pinned.registry) &&
            pd_text_equal(given.repository, pinned.repository));
    return true;
}

static bool challenge(fuzz_bytes input, pd_arena *arena)
{
    const char *text = fuzz_text(input, arena);
    login_challenge found = login_read_challenge(text, arena);
    require(!found.bearer || strcasestr(text, "bearer"));
    require(!found.basic || strcasestr(text, "basic"));
    require(!found.realm || (found.bearer && strlen(found.realm) < strlen(text)));
    return found.basic || found.realm;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    static const fuzz_mode modes[] = {
        {"manifest", manifest}, {"name", name}, {"challenge", challenge}, {0}};
    return fuzz_choose(modes, input, arena);
}

FUZZ_PART("image_manifests", fuzz_one)
