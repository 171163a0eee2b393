/* The tools that make, list and end sandboxes. */
#include "common/toolbox/sandboxes.h"

#include <string.h>

#include "common/message/optional.h"
#include "common/message/time.h"
#include "paddock/v1/budgets.methods.h"
#include "paddock/v1/sandboxes.methods.h"

enum { PAGE_SIZE = 50 };

json_t *show_sandbox(const Paddock__V1__Sandbox *sandbox)
{
    json_t *shown = json_pack("{s:s}", "sandbox_id", sandbox ? sandbox->id : "");
    json_object_update_new(shown, show_message(sandbox, "state failure template image shape labels "
                                                        "expire_time parent_sandbox_id"));
    return shown;
}

Google__Protobuf__Duration *timeout_of(const job *work)
{
    const Paddock__V1__CreateSandboxRequest *preset = work->box->preset;
    int64_t usual_ms = preset && preset->timeout ? pd_duration_ms(preset->timeout) : 3600000;
    int64_t asked_ms = (int64_t)job_number(work, "timeout_seconds", 0) * 1000;
    return pd_duration_new(work->arena, asked_ms ? asked_ms : usual_ms);
}

static void choose_number(const job *work, const char *name, Google__Protobuf__UInt32Value **field)
{
    uint64_t number = job_number(work, name, 0);
    if (number == 0)
        return;
    *field = pd_uint32_new(work->arena, (uint32_t)number);
}

static Paddock__V1__NetworkRule *rule_allowing(const char *destination, pd_arena *arena)
{
    Paddock__V1__NetworkRule *rule = pd_message_new(arena, &paddock__v1__network_rule__descriptor);
    char **parts = pd_arena_array(arena, 2, sizeof *parts);
    parts[1] = pd_arena_strdup(arena, destination);
    parts[0] = strstr(destination, "://") ? pd_take(parts[1]) : strsep(&parts[1], ":");
    rule->hosts = &parts[0];
    rule->n_hosts = 1;
    rule->ports = &parts[1];
    rule->n_ports = parts[1] != NULL;
    return rule;
}

static Paddock__V1__NetworkPolicy *choose_policy(const job *work)
{
    Paddock__V1__NetworkPolicy *policy =
        pd_message_new(work->arena, &paddock__v1__network_policy__descriptor);
    char **allowed = job_texts(work, "allow", &policy->n_rules);
    policy->rules = pd_arena_array(work->arena, policy->n_rules, sizeof *policy->rules);
    for (size_t i = 0; i < policy->n_rules; i++)
        policy->rules[i] = rule_allowing(allowed[i], work->arena);
    policy->secrets = job_texts(work, "secrets", &policy->n_secrets);
    return policy;
}

static void choose_source(const job *work, Paddock__V1__CreateSandboxRequest *request)
{
    char *template = job_text(work, "template"), *image = job_text(work, "image");
    if (!*template && !*image)
        return;
    request->template_ = template;
    request->image =
        *image ? pd_message_new(work->arena, &paddock__v1__image_source__descriptor) : NULL;
    if (request->image)
        request->image->reference = image;
}

/* The preset's pairs come last, and so win. */
static void choose_maps(const job *work, Paddock__V1__CreateSandboxRequest *request)
{
    pd_string_map env = PD_STRING_MAP(request, env), labels = PD_STRING_MAP(request, labels);
    request->n_env = request->n_labels = 0;
    request->env = NULL;
    request->labels = NULL;
    job_put_map(work, "env", &request->base);
    job_put_map(work, "labels", &request->base);
    pd_message_put_all(&request->base, "env", env, work->arena);
    pd_message_put_all(&request->base, "labels", labels, work->arena);
}

static json_t *describe_created(job *work, const void *response)
{
    (void)work;
    return show_sandbox(((const Paddock__V1__CreateSandboxResponse *)response)->sandbox);
}

static int create_sandbox(job *work, pd_error *err)
{
    (void)err;
    const Paddock__V1__CreateSandboxRequest *preset = work->box->preset;
    Paddock__V1__CreateSandboxRequest *request =
        preset ? pd_message_copy(work->arena, &preset->base)
               : job_new_request(work, &pd_method_create_sandbox);
    choose_source(work, request);
    choose_number(work, "vcpus", &request->vcpus);
    choose_number(work, "memory_mib", &request->memory_mib);
    choose_maps(work, request);
    request->timeout = timeout_of(work);
    if (!request->policy)
        request->policy = choose_policy(work);
    if (!request->lifecycle)
        request->lifecycle = pd_message_new(work->arena, &paddock__v1__lifecycle__descriptor);
    request->lifecycle->wake_on_access = true;
    return job_ask(work, &pd_method_create_sandbox, request, describe_created);
}

static const parameter create_parameters[] = {
    {"template", PARAMETER_TEXT,
     "A template's or a snapshot's name. The usual one is Debian with Python, Node, git and a C "
     "compiler."},
    {"image", PARAMETER_TEXT, "An OCI image in place of a template, as in python:3.12."},
    {"vcpus", PARAMETER_NUMBER, "Usually 1.", .min = 1, .max = 32},
    {"memory_mib", PARAMETER_NUMBER, "Usually 512.", .min = 128, .max = 512 * PD_KIB},
    {"env", PARAMETER_MAP, "Variables for every command."},
    {"labels", PARAMETER_MAP, "To find it by."},
    TIMEOUT_PARAMETER,
    {"allow", PARAMETER_TEXTS,
     "The hosts that it may reach, as example.org, *.example.com or db.example.com:5432. Default: "
     "none.",
     .sets_policy = true},
    {"secrets", PARAMETER_TEXTS,
     "Stored secrets that it may use. Each gives a variable of the same name, whose placeholder "
     "becomes the real value in requests to that secret's hosts.",
     .sets_policy = true},
    {0},
};

const tool create_sandbox_tool = {
    "create_sandbox", "Starts a new sandbox, a Linux microVM, and returns its sandbox_id.",
    TOOL_ADDS, create_parameters, create_sandbox};

static json_t *describe_page(job *work, const void *response)
{
    (void)work;
    const Paddock__V1__ListSandboxesResponse *page = response;
    json_t *shown = show_message(page, "next_page_token"), *list = json_array();
    for (size_t i = 0; i < page->n_sandboxes; i++)
        json_array_append_new(list, show_sandbox(page->sandboxes[i]));
    json_object_set_new(shown, "sandboxes", list);
    return shown;
}

static int list_sandboxes(job *work, pd_error *err)
{
    (void)err;
    Paddock__V1__ListSandboxesRequest *request = job_new_request(work, &pd_method_list_sandboxes);
    job_put_map(work, "labels", &request->base);
    request->page_size = PAGE_SIZE;
    request->page_token = job_text(work, "page_token");
    return job_ask(work, &pd_method_list_sandboxes, request, describe_page);
}

static const parameter list_parameters[] = {
    {"labels", PARAMETER_MAP, "Only those with all of these labels."},
    PAGE_TOKEN_PARAMETER,
    {0},
};

const tool list_sandboxes_tool = {"list_sandboxes", "Lists sandboxes, newest first.", TOOL_READS,
                                  list_parameters, list_sandboxes};

static const parameter only_sandbox[] = {SANDBOX_ID_PARAMETER, {0}};

static json_t *describe_resumed(job *work, const void *response)
{
    (void)work;
    return show_sandbox(((const Paddock__V1__ResumeSandboxResponse *)response)->sandbox);
}

static int resume_sandbox(job *work, pd_error *err)
{
    (void)err;
    return job_ask(work, &pd_method_resume_sandbox,
                   job_new_request(work, &pd_method_resume_sandbox), describe_resumed);
}

const tool resume_sandbox_tool = {
    "resume_sandbox",
    "Runs a paused sandbox again. Those from create_sandbox wake by themselves when they are used.",
    TOOL_ADDS, only_sandbox, resume_sandbox};

static json_t *describe_deleted(job *work, const void *response)
{
    (void)response;
    return json_pack("{s:s, s:s}", "sandbox_id", job_text(work, "sandbox_id"), "state", "deleted");
}

static int delete_sandbox(job *work, pd_error *err)
{
    (void)err;
    return job_ask(work, &pd_method_delete_sandbox,
                   job_new_request(work, &pd_method_delete_sandbox), describe_deleted);
}

const tool delete_sandbox_tool = {
    "delete_sandbox", "Ends a sandbox, with its processes and files. Its forks and snapshots stay.",
    TOOL_DESTROYS, only_sandbox, delete_sandbox};

static json_t *describe_budget(job *work, const void *response)
{
    (void)work;
    const Paddock__V1__GetBudgetResponse *status = response;
    return json_pack("{s:o, s:o}", "limits", show_message(status->budget, NULL), "spent",
                     show_message(status->spent, NULL));
}

static int get_budget(job *work, pd_error *err)
{
    (void)err;
    return job_ask(work, &pd_method_get_budget, job_new_request(work, &pd_method_get_budget),
                   describe_budget);
}

const tool get_budget_tool = {
    "get_budget",
    "Shows the limits on requests, bytes, secret uses and compute time that a sandbox shares with "
    "its forks, and what they have spent. A rollback gives nothing back.",
    TOOL_READS, only_sandbox, get_budget};
