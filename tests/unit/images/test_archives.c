#include "tests/unit/images/bench.h"

static int archive_fd = -1;

static void give(bench *self, bytes archive)
{
    pd_close(&archive_fd);
    archive_fd = file_of(archive);
    self->request.archive_fd = &archive_fd;
}

static member blob(bench *self, bytes contents)
{
    return (member){
        TEXT(self, "./blobs/sha256/%s", digest_text(self, contents) + strlen(DIGEST_PREFIX)),
        .data = contents};
}

#define BLOBS(self, image)                                                                         \
    blob(self, (image).manifest), blob(self, (image).config), blob(self, (image).layer)

static member oci_index(bench *self, const char *entries)
{
    return (member){"index.json", TEXT(self, "{\"schemaVersion\":2,\"manifests\":[%s]}", entries)};
}

static void an_oci_archive_may_be_compressed(void **state)
{
    bench *self = *state;
    sample made = sample_of(self, "1", "amd64", "{\"User\":\"ann\"}");
    bytes archive = TAR(&self->arena, BLOBS(self, made), DIRECTORY("blobs"),
                        oci_index(self, TEXT(self, "{%s}", describe(self, made.manifest))));
    const bytes forms[] = {archive, compressed(archive, "gzip", &self->arena),
                           compressed(archive, "zstd", &self->arena)};
    for (size_t i = 0; i < PD_COUNT(forms); i++) {
        give(self, forms[i]);
        assert_pulls(self, NULL, "f=1");
        assert_string_equal(image_describe(self->opened)->pinned, digest_text(self, made.manifest));
        assert_string_equal(image_describe(self->opened)->user, "ann");
    }

    const char *key = TEXT(self, "%s", image_describe(self->opened)->key);
    self->request.archive_fd = NULL;
    bench_publish(self, self->home, "app", made, NULL);
    assert_ok(bench_open(self, "app"), &self->err);
    assert_string_equal(image_describe(self->opened)->key, key);
}

static void one_of_an_oci_archives_images_is_picked_by_name_or_platform(void **state)
{
    bench *self = *state;
    sample arm = sample_of(self, "1", "arm64", "{}"), amd = sample_of(self, "2", "amd64", "{}");
#define TWO(first, second)                                                                         \
    TAR(&self->arena, BLOBS(self, arm), BLOBS(self, amd),                                          \
        oci_index(self, TEXT(self, "{%s,%s},{%s,%s}", describe(self, arm.manifest), first,         \
                             describe(self, amd.manifest), second)))
    give(self, TWO("\"platform\":{\"architecture\":\"arm64\"}",
                   "\"platform\":{\"architecture\":\"amd64\"}"));
    assert_pulls(self, "", "f=2");
    give(self, TWO("\"annotations\":{\"org.opencontainers.image.ref.name\":\"V1\"}",
                   "\"annotations\":{\"io.containerd.image.name\":\"library/app:latest\"}"));
    assert_fails(
        self, "", PD_REASON_IMAGE_NOT_FOUND,
        "name the image to take; it holds 2 images, with the names: V1, library/app:latest");
    assert_fails(self, "app:2", PD_REASON_IMAGE_NOT_FOUND, "no image of that name");
    assert_fails(self, "V1", PD_REASON_IMAGE_WRONG_ARCHITECTURE, "linux/arm64");
    assert_pulls(self, "app", "f=2");
    assert_pulls(self, digest_text(self, amd.manifest), "f=2");
}

static member docker_listing(bench *self, const char *config, const char *layer)
{
    return (member){
        "manifest.json",
        TEXT(self, "\xef\xbb\xbf[{\"Config\":\"%s\",\"RepoTags\":null,\"Layers\":[\"%s\"]}]\r\n",
             config, layer)};
}

static void a_docker_archive_may_link_its_layers(void **state)
{
    bench *self = *state;
    sample made = sample_of(self, "1", "amd64", "{}");
    give(self, TAR(&self->arena, docker_listing(self, "c.json", "b/layer.tar"),
                   SYMLINK("b/layer.tar", "../a/layer.tar"), {"a/layer.tar", .data = made.tar},
                   {"real.json", .data = made.config}, HARDLINK("c.json", "real.json")));
    assert_pulls(self, "", "f=1");
    assert_string_equal(image_describe(self->opened)->digest, digest_text(self, made.config));
}

static void a_bad_archive_is_refused(void **state)
{
    bench *self = *state;
    pd_arena *arena = &self->arena;
    sample made = sample_of(self, "1", "amd64", "{}"), other = sample_of(self, "2", "amd64", "{}");
    const member config = {"c", .data = made.config}, listing = docker_listing(self, "c", "l");
    const member index = oci_index(self, TEXT(self, "{%s}", describe(self, made.manifest)));
    const member swapped = {blob(self, made.layer).path, .data = other.layer};
    const struct {
        bytes archive;
        const char *words;
    } cases[] = {
        {bytes_of(""), "neither index.json nor manifest.json"},
        {made.tar, "not `docker export`"},
        {random_bytes(3000, 1, arena), "no tar file"},
        {{TAR(arena, {"l", .data = made.tar}).data, 1000}, "damaged"},
        {TAR(arena, {"manifest.json", "{"}), "manifest.json: "},
        {TAR(arena, listing, config), "lacks the file 'l'"},
        {TAR(arena, listing, config, SYMLINK("l", "l")), "lacks the file 'l'"},
        {TAR(arena, listing, config, SYMLINK("l", "/outside/layer.tar")), "lacks the file 'l'"},
        {TAR(arena, listing, config, SYMLINK("l", "../layer.tar")), "leads outside"},
        {TAR(arena, docker_listing(self, "../c", "l"), config), "leads outside"},
        {TAR(arena, listing, config, {"l", .data = other.tar}), "the config says"},
        {TAR(arena, index, BLOBS(self, made), swapped), "does not match its digest"},
        {TAR(arena, index, blob(self, made.manifest)), "lacks the file 'blobs/sha256/"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        give(self, cases[i].archive);
        assert_fails(self, "", PD_REASON_IMAGE_INVALID, cases[i].words);
        assert_contains(self->err.message, "the image's archive: ");
    }
}

static void an_archive_has_limits(void **state)
{
    bench *self = *state;
    self->settings.max_size_mib = 8;
    const bytes zeros = {pd_arena_alloc(&self->arena, 9 * PD_MIB), 9 * PD_MIB};
    give(self, compressed(TAR(&self->arena, {"l", .data = zeros}), "zstd", &self->arena));
    assert_fails(self, "", PD_REASON_IMAGE_TOO_LARGE, "more than 8 MiB");
    give(self, TAR(&self->arena, {"index.json", .data = {zeros.data, 5 * PD_MIB}}));
    assert_fails(self, "", PD_REASON_IMAGE_TOO_LARGE, "more than 4 MiB");
    member *many = pd_arena_array(&self->arena, CONVERTER_MAX_MEMBERS + 2, sizeof *many);
    for (int i = 0; i <= CONVERTER_MAX_MEMBERS; i++)
        many[i].path = "same";
    give(self, tar_of(many, &self->arena));
    assert_fails(self, "", PD_REASON_IMAGE_TOO_LARGE, "more than 10000 entries");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        bench_test(an_oci_archive_may_be_compressed),
        bench_test(one_of_an_oci_archives_images_is_picked_by_name_or_platform),
        bench_test(a_docker_archive_may_link_its_layers),
        bench_test(a_bad_archive_is_refused),
        bench_test(an_archive_has_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
