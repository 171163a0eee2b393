#include "services/template-builder/oci/manifest.h"

#include <string.h>

#include "common/base/text.h"

enum { MAX_NESTING = 3, MAX_LISTED = 300 };

int descriptor_read(const json_t *json, descriptor *read, pd_error *err)
{
    const json_t *size = json_object_get(json, "size");
    *read = (descriptor){.size = (uint64_t)json_integer_value(size)};
    if (!digest_parse(json_text(json, "digest"), &read->digest) || !json_is_integer(size) ||
        read->size > INT64_MAX / IMAGE_MAX_LAYERS)
        return image_invalid(err, "a descriptor lacks a size or a SHA-256 digest");
    return 0;
}

/* 0 for an entry that cannot run here. Later variants need more of the processor. */
static int fitness(const json_t *entry, const char *architecture)
{
    const json_t *platform = json_object_get(entry, "platform");
    if (!json_is_object(platform))
        return 1; /* its config will tell */
    if (!platform_fits(platform, architecture))
        return 0;
    const char *variant = json_text(platform, "variant");
    return !*variant || pd_text_equal(variant, "v1") || pd_text_equal(variant, "v8") ? 3 : 2;
}

static int choose(const json_t *entries, const char *architecture, descriptor *chosen,
                  pd_error *err)
{
    const json_t *best = NULL;
    pd_autobuffer pd_buffer offered = {0};
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        if (fitness(entry, architecture) > (best ? fitness(best, architecture) : 0))
            best = entry;
        /* Attestations are listed under the platform "unknown". */
        const json_t *platform = json_object_get(entry, "platform");
        if (offered.length < MAX_LISTED && !pd_text_equal(json_text(platform, "os"), "unknown"))
            pd_buffer_printf(&offered, "%s%.20s/%.20s", offered.length ? ", " : "",
                             json_text(platform, "os"), json_text(platform, "architecture"));
    }
    if (best)
        return descriptor_read(best, chosen, err);
    if (!offered.length)
        return image_invalid(err, "its index lists no image");
    return platform_refuse(pd_buffer_text(&offered), architecture, err);
}

static int read_layers(const json_t *list, pd_arena *arena, image_contents *contents, pd_error *err)
{
    size_t count = json_array_size(list);
    if (count != contents->config.layer_count)
        return image_invalid(err, "its manifest has %zu layers, and its config %zu", count,
                             contents->config.layer_count);
    contents->layers = pd_arena_array(arena, count, sizeof(descriptor));
    for (size_t i = 0; i < count; i++) {
        const json_t *layer = json_array_get(list, i);
        const char *type = json_text(layer, "mediaType");
        if (*type && (!strstr(type, ".tar") || strstr(type, "encrypted")))
            return image_invalid(err, "layer %zu is %.100s, not a plain tar file", i + 1, type);
        if (descriptor_read(layer, &contents->layers[i], err) < 0)
            return -1;
    }
    return 0;
}

static int read_manifest(origin *from, const json_t *manifest, const char *architecture,
                         pd_arena *arena, image_contents *contents, pd_error *err)
{
    if (json_integer_value(json_object_get(manifest, "schemaVersion")) != 2)
        return image_invalid(err,
                             "its manifest is not of schema 2; push it again with a newer tool");
    const json_t *config = json_object_get(manifest, "config");
    const char *type = json_text(config, "mediaType");
    if (!pd_text_equal(type, "application/vnd.oci.image.config.v1+json") &&
        !pd_text_equal(type, "application/vnd.docker.container.image.v1+json") &&
        !pd_text_equal(type, "application/octet-stream")) /* as early versions of Docker have it */
        return image_invalid(err, "it is no container image: its config's type is '%.100s'", type);
    descriptor wanted;
    pd_autobuffer pd_buffer text = {0};
    if (descriptor_read(config, &wanted, err) < 0 ||
        from->read_config(from, &wanted, &text, err) < 0 ||
        config_read(&text, architecture, arena, &contents->config, err) < 0)
        return -1;
    return read_layers(json_object_get(manifest, "layers"), arena, contents, err);
}

int manifest_resolve(origin *from, const pd_buffer *top, const char *architecture, pd_arena *arena,
                     image_contents *contents, pd_error *err)
{
    pd_autobuffer pd_buffer inner = {0};
    for (int depth = 0; depth <= MAX_NESTING; depth++) {
        pd_auto(json_t) json_t *document = NULL;
        if (json_read(depth ? &inner : top, "its manifest", &document, err) < 0)
            return -1;
        const json_t *entries = json_object_get(document, "manifests");
        if (!entries)
            return read_manifest(from, document, architecture, arena, contents, err);
        /* Two programs could take such a document for two different images. */
        if (json_object_get(document, "layers"))
            return image_invalid(err, "its manifest is an index as well");
        descriptor chosen;
        pd_buffer_truncate(&inner, 0);
        if (choose(entries, architecture, &chosen, err) < 0 ||
            from->read_manifest(from, &chosen, &inner, err) < 0)
            return -1;
    }
    return image_invalid(err, "its indexes are nested more than %d deep", MAX_NESTING);
}
