/* The commands `image pull`, `import`, `list` and `delete`. */
#include "cli/client/format.h"
#include "cli/client/image.h"
#include "cli/commands.h"
#include "cli/template/follow.h"
#include "cli/template/upload.h"

static int convert(const cli_call *call, client *api, Paddock__V1__ImageSource *image,
                   pd_error *err)
{
    Paddock__V1__PullImageRequest request = PADDOCK__V1__PULL_IMAGE_REQUEST__INIT;
    request.image = image;
    Paddock__V1__PullImageResponse *response = NULL;
    if (client_call(api, &pd_method_pull_image, &request.base, call->arena, &response, err) < 0)
        return -1;
    if (!response->build)
        return pd_fail(err, PD_INTERNAL, "the API's answer describes no build");
    const Paddock__V1__Build *build = await_build(call, api, response->build, err);
    if (build && !call->json)
        cli_line(stdout, "%s", build->origin);
    return build ? 0 : -1;
}

static int run_pull(cli_call *call, pd_error *err)
{
    cli_autoclient client api = {0};
    Paddock__V1__ImageSource *image =
        describe_image(call->operands[0], call->settings, call->arena, err);
    return !image || client_open(&api, call, err) < 0 ? -1 : convert(call, &api, image, err);
}

static int run_import(cli_call *call, pd_error *err)
{
    cli_autoclient client api = {0};
    Paddock__V1__ImageSource image = PADDOCK__V1__IMAGE_SOURCE__INIT;
    image.reference = call->operands[1];
    if (client_open(&api, call, err) < 0 ||
        !(image.upload = upload_archive(&api, call->operands[0], call->arena, err)))
        return -1;
    return convert(call, &api, &image, err);
}

static void print_images(Paddock__V1__Image *const *images, size_t count, pd_arena *arena)
{
    cli_autotable cli_table table = {.columns = 5};
    CLI_ROW(&table, "DIGEST", "LAYERS", "ADDED", "EXPIRES", "REFERENCES");
    for (size_t i = 0; i < count; i++) {
        const Paddock__V1__Image *image = images[i];
        CLI_ROW(&table, image->digest, format_bytes(arena, image->layer_bytes),
                format_bytes(arena, image->stored_bytes), format_time(arena, image->expire_time),
                format_list(arena, image->references, image->n_references));
    }
    cli_table_print(&table, stdout);
}

static int run_list(cli_call *call, pd_error *err)
{
    Paddock__V1__ListImagesRequest request = PADDOCK__V1__LIST_IMAGES_REQUEST__INIT;
    cli_autoclient client api = {0};
    Paddock__V1__Image **images;
    size_t count;
    if (client_open(&api, call, err) < 0 || client_list(&api, &pd_method_list_images, &request.base,
                                                        call->arena, &images, &count, err) < 0)
        return -1;
    if (call->json)
        print_messages_json("images", images, count);
    else
        print_images(images, count, call->arena);
    return 0;
}

static int delete_one(const cli_call *call, client *api, const char *name, pd_error *err)
{
    Paddock__V1__DeleteImageRequest request = PADDOCK__V1__DELETE_IMAGE_REQUEST__INIT;
    request.image = (char *)name;
    return client_call(api, &pd_method_delete_image, &request.base, call->arena, NULL, err);
}

static int run_delete(cli_call *call, pd_error *err)
{
    return client_delete_each(call, delete_one, err);
}

const cli_command image_pull_command = {
    .name = "image pull",
    .summary = "Convert an image ahead of its first sandbox, and print its pinned reference",
    .operands = "REFERENCE",
    .example = "paddock image pull python:3.12",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{pull_options}},
    .settings_size = sizeof(pull_spec),
    .run = run_pull,
};

const cli_command image_import_command = {
    .name = "image import",
    .summary = "Upload and convert an image's archive, and print what to give to --image",
    .details = "FILE is an OCI layout or the output of `docker save`, as a tar; - is stdin. "
               "REFERENCE picks\none of its images, if it has several.",
    .operands = "FILE [REFERENCE]",
    .example = "paddock image import app.tar",
    .min_operands = 1,
    .max_operands = 2,
    .run = run_import,
};

const cli_command image_list_command = {
    .name = "image list",
    .summary = "List your converted images, newest first",
    .example = "paddock image list",
    .run = run_list,
};

const cli_command image_delete_command = {
    .name = "image delete",
    .summary = "Drop converted images now; sandboxes and templates that were made from them stay",
    .operands = "DIGEST|REFERENCE...",
    .example = "paddock image delete python:3.12",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = run_delete,
};
