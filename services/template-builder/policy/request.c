#include "services/template-builder/policy/request.h"

#include "common/message/message.h"
#include "common/message/time.h"
#include "common/policy/policy.h"
#include "services/template-builder/oci/reference.h"
#include "services/template-builder/policy/names.h"

#define MAX_RECIPE_BYTES (2 * PD_MIB)
#define MINUTE_MS INT64_C(60000)
#define DEFAULT_TIMEOUT_MS (60 * MINUTE_MS)
#define DEFAULT_READY_TIMEOUT_MS (5 * MINUTE_MS)
enum { MAX_TIMEOUT_HOURS = 24, MAX_READY_TIMEOUT_HOURS = 1 };

int request_check_image(const Paddock__V1__ImageSource *image, pd_error *err)
{
    if (!image || (!*image->reference && !*image->upload))
        return pd_fail(err, PD_INVALID_ARGUMENT, "an image needs a reference or an upload");
    if (*image->upload && upload_key_check(image->upload, err) < 0)
        return -1;
    if (!*image->reference || is_digest(image->reference))
        return 0;
    pd_autoarena pd_arena arena = {0};
    reference parsed;
    return reference_parse(image->reference, REGISTRY_HUB, &arena, &parsed, err);
}

static int check_timeout(const char *field, const Google__Protobuf__Duration *timeout,
                         int max_hours, pd_error *err)
{
    int64_t ms = pd_duration_ms(timeout);
    if (timeout && (ms <= 0 || ms > MINUTE_MS * 60 * max_hours))
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s must be more than 0 and at most %d h", field,
                       max_hours);
    return 0;
}

static int check_credentials(const Paddock__V1__Recipe *recipe, pd_arena *arena, pd_error *err)
{
    for (size_t i = 0; i < recipe->n_credentials; i++)
        if (!registry_name_parse(recipe->credentials[i]->key, arena))
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "credentials go by registry, as in 'registry.example.com:5000', and "
                           "'%.100s' is none",
                           recipe->credentials[i]->key);
    return 0;
}

int request_check_recipe(Paddock__V1__Recipe *recipe, pd_arena *arena, pd_error *err)
{
    if (!recipe)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a build needs a recipe");
    if (protobuf_c_message_get_packed_size(&recipe->base) > MAX_RECIPE_BYTES)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the recipe is over the limit of %zu MiB; put large files in its context",
                       MAX_RECIPE_BYTES / PD_MIB);
    if (check_timeout("timeout", recipe->timeout, MAX_TIMEOUT_HOURS, err) < 0 ||
        check_timeout("ready_timeout", recipe->ready_timeout, MAX_READY_TIMEOUT_HOURS, err) < 0 ||
        check_credentials(recipe, arena, err) < 0)
        return -1;
    if (recipe->from_case == PADDOCK__V1__RECIPE__FROM_IMAGE &&
        request_check_image(recipe->image, err) < 0)
        return -1;
    /* None and an empty one mean the same, so they must find the same snapshot. */
    if (!recipe->policy)
        recipe->policy = pd_message_new(arena, &paddock__v1__network_policy__descriptor);
    return pd_policy_normalize(recipe->policy, false, arena, err);
}

int64_t recipe_timeout_ms(const Paddock__V1__Recipe *recipe)
{
    return recipe->timeout ? pd_duration_ms(recipe->timeout) : DEFAULT_TIMEOUT_MS;
}

int64_t recipe_ready_timeout_ms(const Paddock__V1__Recipe *recipe)
{
    return recipe->ready_timeout ? pd_duration_ms(recipe->ready_timeout) : DEFAULT_READY_TIMEOUT_MS;
}

static bool image_strip_credentials(Paddock__V1__ImageSource *image)
{
    return image && pd_take(image->credentials);
}

bool recipe_strip_credentials(Paddock__V1__Recipe *recipe)
{
    if (!recipe)
        return false;
    bool had = recipe->n_credentials > 0;
    recipe->n_credentials = 0;
    if (recipe->from_case == PADDOCK__V1__RECIPE__FROM_IMAGE)
        had |= image_strip_credentials(recipe->image);
    return had;
}
