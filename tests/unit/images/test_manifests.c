/* What an image says of itself, and what is checked of that. */
#include "tests/unit/images/bench.h"

#define LATEST "/v2/app/manifests/latest"

static const char *joined(bench *self, char **items)
{
    const char *text = "";
    for (; *items; items++)
        text = TEXT(self, "%s[%s]", text, *items);
    return text;
}

static void an_image_is_pinned_and_keeps_its_settings(void **state)
{
    bench *self = *state;
    sample made = sample_around(self, TAR(&self->arena, {"f", "1"}), "zstd", "amd64",
                                "{\"User\":\"7:8\",\"WorkingDir\":\"srv//app/\",\"Cmd\":[\"a b\"],"
                                "\"Entrypoint\":null,\"Env\":[\"A=1\",\"BARE\",\"PATH=/x\",\"=x\","
                                "\"E=\",\"A=$(2)=3\"]}");
    bench_publish(self, self->home, "app", made, NULL);
    assert_pulls(self, "app", "f=1 srv/ srv/app/");
    assert_sound(image_disk_fd(self->opened));
    const image_info *info = image_describe(self->opened);
    assert_string_equal(info->digest, digest_text(self, made.manifest));
    assert_string_equal(info->pinned,
                        TEXT(self, "%s/app@%s", mock_authority(self->home), info->digest));
    assert_int_equal(info->download_bytes, made.layer.length);
    assert_string_equal(info->user, "7:8");
    assert_string_equal(info->workdir, "/srv/app");
    assert_string_equal(joined(self, info->env), "[A=$(2)=3][PATH=/x][E=]");
    assert_string_equal(joined(self, info->entrypoint), "");
    assert_string_equal(joined(self, info->command), "[a b]");
    assert_contains(pd_buffer_text(&self->reports), "layer 1 of 1");

    const char *pinned = TEXT(self, "%s", info->pinned), *key = TEXT(self, "%s", info->key);
    bench_publish(self, self->home, "app", sample_of(self, "2", "amd64", "null"), NULL);
    assert_pulls(self, "app", "f=2");
    assert_string_not_equal(image_describe(self->opened)->key, key);
    assert_pulls(self, pinned, "f=1 srv/ srv/app/");
    assert_string_equal(image_describe(self->opened)->key, key);
}

static void scratch_is_empty_and_has_the_defaults(void **state)
{
    bench *self = *state;
    assert_pulls(self, IMAGE_EMPTY, "");
    const image_info *info = image_describe(self->opened);
    assert_string_equal(info->user, "root");
    assert_string_equal(info->workdir, "/");
    assert_contains(joined(self, info->env), "[PATH=/usr/local/sbin:");
    assert_int_equal(mock_saw(self->home, "GET"), 0);
}

static const char *listed(bench *self, const char *text, const char *platform)
{
    sample made = sample_of(self, text, "", "{}");
    bench_publish(self, self->home, "app", made, NULL);
    return TEXT(self, "{%s,\"platform\":{%s}}", describe(self, made.manifest), platform);
}

static void an_index_gives_the_plainest_image_of_this_architecture(void **state)
{
    bench *self = *state;
    const bytes inner = bytes_of(TEXT(
        self, "{\"manifests\":[%s,%s,%s,%s,%s]}",
        listed(self, "proof", "\"os\":\"unknown\",\"architecture\":\"unknown\""),
        listed(self, "windows", "\"os\":\"windows\",\"architecture\":\"amd64\""),
        listed(self, "v3", "\"os\":\"linux\",\"architecture\":\"amd64\",\"variant\":\"v3\""),
        listed(self, "plain", "\"os\":\"linux\",\"architecture\":\"amd64\""),
        listed(self, "arm", "\"os\":\"linux\",\"architecture\":\"arm64\",\"variant\":\"v8\"")));
    const bytes outer = bytes_of(TEXT(self, "{\"manifests\":[{%s}]}", describe(self, inner)));
    mock_add(self->home,
             (route){TEXT(self, "/v2/app/manifests/%s", digest_text(self, inner)), inner});
    mock_add(self->home, (route){LATEST, outer});
    assert_pulls(self, "app", "f=plain");
    assert_string_equal(image_describe(self->opened)->digest, digest_text(self, outer));
    self->request.architecture = "aarch64";
    assert_pulls(self, "app", "f=arm");
    self->request.architecture = "riscv64";
    assert_fails(self, "app", PD_REASON_IMAGE_WRONG_ARCHITECTURE,
                 "built for windows/amd64, linux/amd64, linux/amd64, linux/arm64, and sandboxes "
                 "here have the architecture linux/riscv64");
}

static void a_missing_or_foreign_image_says_so_before_any_layer_is_fetched(void **state)
{
    bench *self = *state;
    assert_fails(self, "app:v2", PD_REASON_IMAGE_NOT_FOUND,
                 "the image app:v2: 127.0.0.1 has no such image (unknown)");
    sample made = sample_of(self, "1", "s390x", "{}");
    bench_publish(self, self->home, "app", made, NULL);
    assert_fails(self, "app", PD_REASON_IMAGE_WRONG_ARCHITECTURE, "built for linux/s390x");
    assert_int_equal(mock_saw(self->home, digest_text(self, made.layer)), 0);
}

static void every_part_must_match_its_digest(void **state)
{
    bench *self = *state;
    sample good = sample_of(self, "1", "amd64", "{}");
    bench_publish(self, self->home, "app", good, NULL);
    const char *pinned = TEXT(self, "app@%s", digest_text(self, good.manifest));
    const bytes parts[] = {good.manifest, good.config, good.layer};
    for (size_t i = 0; i < PD_COUNT(parts); i++) {
        char *changed = pd_arena_copy(&self->arena, parts[i].data, parts[i].length);
        changed[5] ^= 1;
        const char *path =
            TEXT(self, "/v2/app/%s/%s", i ? "blobs" : "manifests", digest_text(self, parts[i]));
        mock_add(self->home, (route){path, {changed, parts[i].length}, .times = 1});
        assert_fails(self, pinned, PD_REASON_IMAGE_INVALID, "does not match its digest");
        mock_add(self->home, (route){path, {parts[i].data, parts[i].length + 1}, .times = 1});
        assert_fails(self, pinned, PD_REASON_IMAGE_INVALID, i < 2 ? "does not match" : "is longer");
    }
    assert_pulls(self, pinned, "f=1");
}

static bytes replaced(bench *self, bytes text, const char *old, const char *new)
{
    const char *at = strstr(text.data, old);
    assert_non_null(at);
    return bytes_of(TEXT(self, "%.*s%s%s", (int)(at - (const char *)text.data),
                         (const char *)text.data, new, at + strlen(old)));
}

/* Or one image's conversion could stand in for another's. */
static void a_layer_must_be_the_one_that_the_config_names(void **state)
{
    bench *self = *state;
    sample good = sample_of(self, "1", "amd64", "{}"), forged = sample_of(self, "2", "amd64", "{}");
    forged.manifest =
        replaced(self, forged.manifest, describe(self, forged.config), describe(self, good.config));
    forged.config = good.config;
    bench_publish(self, self->home, "app", forged, NULL);
    assert_fails(self, "app", PD_REASON_IMAGE_INVALID, "layer 1: unpacked, its digest is");
}

static void what_is_no_image_is_refused_by_name(void **state)
{
    bench *self = *state;
    sample good = sample_of(self, "1", "amd64", "{}");
    bench_publish(self, self->home, "app", good, NULL);
    const struct {
        bytes manifest;
        const char *words;
    } cases[] = {
        {bytes_of("<html>"), "its manifest"},
        {bytes_of(""), "its manifest"},
        {bytes_of("[]"), "schema 2"},
        {bytes_of("{\"schemaVersion\":1,\"fsLayers\":[]}"), "schema 2"},
        {bytes_of("{\"manifests\":[]}"), "lists no image"},
        {bytes_of("{\"manifests\":[],\"layers\":[]}"), "an index as well"},
        {replaced(self, good.manifest, "docker.container.image", "chart"), "no container image"},
        {replaced(self, good.manifest, "+gzip", "+gzip+encrypted"), "not a plain tar"},
        {replaced(self, good.manifest, "sha256:", "../../x"), "SHA-256"},
        {replaced(self, good.manifest, "\"size\":", "\"size\":-"), "lacks a size"},
        {replaced(self, good.manifest, "[{", "[{},{"), "has 2 layers, and its config 1"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        mock_add(self->home, (route){LATEST, cases[i].manifest});
        assert_fails(self, "app", PD_REASON_IMAGE_INVALID, cases[i].words);
    }
    static const char *const settings[][2] = {
        {"{\"Env\":\"A=1\"}", "its Env is not a list"},
        {"{\"Cmd\":[1]}", "item 1 of its Cmd"},
        {"{\"WorkingDir\":\"/f/x\"}", "its WORKDIR, /f/x: 'f' is not a directory"},
    };
    for (size_t i = 0; i < PD_COUNT(settings); i++) {
        bench_publish(self, self->home, "app", sample_of(self, "1", "amd64", settings[i][0]), NULL);
        assert_fails(self, "app", PD_REASON_IMAGE_INVALID, settings[i][1]);
    }
}

static void what_is_too_large_is_refused_early(void **state)
{
    bench *self = *state;
    sample good = sample_of(self, "1", "amd64", "{}");
    bench_publish(self, self->home, "app", good, NULL);
    const char *layer = describe(self, good.layer);
    mock_add(self->home,
             (route){LATEST, replaced(self, good.manifest, layer, TEXT(self, "%s000000", layer))});
    assert_fails(self, "app", PD_REASON_IMAGE_TOO_LARGE, "more than 64 MiB");
    assert_int_equal(mock_saw(self->home, digest_text(self, good.layer)), 0);
    mock_add(self->home, (route){LATEST, {pd_arena_alloc(&self->arena, 5 * PD_MIB), 5 * PD_MIB}});
    assert_fails(self, "app", PD_REASON_IMAGE_TOO_LARGE, "more than 4 MiB");
}

static void the_converters_refusal_arrives_without_control_characters(void **state)
{
    bench *self = *state;
    bytes tar = TAR(&self->arena, {"\xc3\xa9", "1"}, {"../\x1b[2J\xc2\x9b\n\xc3\xa9\xff", "x"});
    bench_publish(self, self->home, "app", sample_around(self, tar, "gzip", "amd64", "{}"), NULL);
    assert_fails(self, "app", PD_REASON_IMAGE_INVALID,
                 "the image app: layer 1: the path '../?[2J???\xc3\xa9?' leads outside");
}

static int asks_left;

static bool wanted_for_a_while(void *user)
{
    (void)user;
    return asks_left-- > 0;
}

static void a_pull_can_be_given_up_at_any_point(void **state)
{
    bench *self = *state;
    bench_publish(self, self->home, "app", sample_of(self, "1", "amd64", "{}"), NULL);
    self->request.still_wanted = wanted_for_a_while;
    int asks = 0;
    for (; asks_left = asks, bench_pull(self, "app") < 0; asks++)
        assert_int_equal(self->err.code, PD_CANCELLED);
    assert_true(asks > 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        bench_test(an_image_is_pinned_and_keeps_its_settings),
        bench_test(scratch_is_empty_and_has_the_defaults),
        bench_test(an_index_gives_the_plainest_image_of_this_architecture),
        bench_test(a_missing_or_foreign_image_says_so_before_any_layer_is_fetched),
        bench_test(every_part_must_match_its_digest),
        bench_test(a_layer_must_be_the_one_that_the_config_names),
        bench_test(what_is_no_image_is_refused_by_name),
        bench_test(what_is_too_large_is_refused_early),
        bench_test(the_converters_refusal_arrives_without_control_characters),
        bench_test(a_pull_can_be_given_up_at_any_point),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
