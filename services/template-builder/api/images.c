/* The calls on converted images. */
#include "common/base/reason.h"
#include "services/template-builder/api/call.h"
#include "services/template-builder/work/pull.h"

static int list_images(pd_rpc_context *context, const Paddock__V1__ListImagesRequest *request,
                       Paddock__V1__ListImagesResponse *response, pd_error *err)
{
    struct call call;
    pd_page page;
    if (call_begin(context, &call, err) < 0 ||
        pd_page_parse(request->page_size, request->page_token, &page, err) < 0)
        return -1;
    return conversions_list(&call.scope, page, call.builder->settings->keep.image_ms, response,
                            err);
}

static int delete_work(const struct scope *scope, void *name, pd_error *err)
{
    struct conversion conversion;
    int found = conversions_find(scope, name, &conversion, err);
    if (found == 0)
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_IMAGE_NOT_FOUND,
                              "no converted image goes by '%s'", (const char *)name);
    return found < 0 ? -1 : conversions_delete(scope, conversion.name.key, err);
}

static int delete_image(pd_rpc_context *context, const Paddock__V1__DeleteImageRequest *request,
                        Paddock__V1__DeleteImageResponse *response, pd_error *err)
{
    struct call call;
    if (call_begin(context, &call, err) < 0)
        return -1;
    Paddock__V1__ImageSource source = PADDOCK__V1__IMAGE_SOURCE__INIT;
    source.reference = request->image;
    const char *name = pull_name(call.builder, &call.scope, &source, err);
    return !name || call_change(&call, request, response, delete_work, (void *)name, err) < 0 ? -1
                                                                                              : 0;
}

void images_route(pd_template_service_handlers *handlers)
{
    handlers->list_images = list_images;
    handlers->delete_image = delete_image;
}
