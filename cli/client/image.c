#include "cli/client/image.h"

#include <stdlib.h>
#include <string.h>

#include "common/message/message.h"

/* In the order of paddock.v1.PullPolicy, from PULL_POLICY_ALWAYS on. */
static const char *const policy_names[] = {"always", "if-missing", NULL};

const cli_option pull_options[] = {
    {"--registry-user", "NAME", CLI_TEXT, offsetof(pull_spec, user),
     "Log in to the registry, with the password in $" REGISTRY_PASSWORD_VARIABLE},
    {"--pull", "WHEN", CLI_CHOICE, offsetof(pull_spec, policy),
     "Ask the registry about a tag always (the default) or if-missing", .choices = policy_names},
    {0},
};

int describe_login(const pull_spec *spec, pd_arena *arena, Paddock__V1__RegistryCredentials **out,
                   pd_error *err)
{
    *out = NULL;
    if (!spec->user)
        return 0;
    const char *password = getenv(REGISTRY_PASSWORD_VARIABLE);
    if (!password || !*password)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "--registry-user needs a password in $" REGISTRY_PASSWORD_VARIABLE);
    /* One that was read from a file may bring the end of its line with it. */
    size_t length = strlen(password);
    while (length > 0 && strchr("\r\n", password[length - 1]))
        length--;
    *out = pd_message_new(arena, &paddock__v1__registry_credentials__descriptor);
    (*out)->username = (char *)spec->user;
    (*out)->password = pd_arena_copy(arena, password, length);
    return 0;
}

Paddock__V1__ImageSource *describe_image(const char *reference, const pull_spec *spec,
                                         pd_arena *arena, pd_error *err)
{
    Paddock__V1__ImageSource *image = pd_message_new(arena, &paddock__v1__image_source__descriptor);
    image->reference = (char *)reference;
    image->pull_policy = PADDOCK__V1__PULL_POLICY__PULL_POLICY_ALWAYS + spec->policy.value;
    return describe_login(spec, arena, &image->credentials, err) < 0 ? NULL : image;
}
