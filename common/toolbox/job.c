#include "common/toolbox/job.h"

#include "common/base/random.h"

/* The job is gone afterwards. */
static void finish(job *work, json_t *result)
{
    pd_stream_cancel(work->call);
    pd_stream_cancel(work->aside);
    json_decref(work->value);
    work->box->open_count--;
    pd_mcp_answer(work->request, result);
}

static void fail(job *work, const pd_error *err)
{
    const char *kind = *err->reason ? err->reason : pd_code_name(err->code);
    finish(work,
           pd_mcp_text_result(pd_arena_format(work->arena, "%s (%s)", err->message, kind), true));
}

static void give_up(job *work)
{
    fail(work, &(pd_error){PD_CANCELLED, .message = "the client has cancelled the call"});
}

static void cancelled(void *user)
{
    job *work = user;
    if (work->abandoned)
        work->abandoned(work);
    else
        give_up(work);
}

void job_run(pd_toolbox *box, pd_mcp_request *request, const tool *chosen)
{
    job *work = pd_arena_new(&request->arena, job);
    *work = (job){box, request, &request->arena};
    box->open_count++;
    request->cancelled = cancelled;
    request->user = work;
    bool policy_is_fixed = box->preset && box->preset->policy;
    pd_error err;
    if (parameters_check(chosen->parameters, policy_is_fixed, request->arguments, &err) < 0 ||
        chosen->start(work, &err) < 0)
        fail(work, &err);
}

static json_t *argument(const job *work, const char *name)
{
    return json_object_get(work->request->arguments, name);
}

char *job_text(const job *work, const char *name)
{
    const char *text = json_string_value(argument(work, name));
    return (char *)(text ? text : "");
}

uint64_t job_number(const job *work, const char *name, uint64_t otherwise)
{
    const json_t *number = argument(work, name);
    return number ? (uint64_t)json_number_value(number) : otherwise;
}

bool job_flag(const job *work, const char *name)
{
    return json_is_true(argument(work, name));
}

char **job_texts(const job *work, const char *name, size_t *count)
{
    const json_t *list = argument(work, name);
    *count = json_array_size(list);
    char **texts = pd_arena_array(work->arena, *count, sizeof *texts);
    for (size_t i = 0; i < *count; i++)
        texts[i] = (char *)json_string_value(json_array_get(list, i));
    return texts;
}

void job_put_map(const job *work, const char *name, ProtobufCMessage *message)
{
    json_t *map = argument(work, name), *value;
    const char *key;
    json_object_foreach (map, key, value)
        pd_message_put(message, name, key, json_string_value(value), work->arena);
}

char *job_new_key(const job *work)
{
    char *key = pd_arena_alloc(work->arena, PD_ID_SIZE);
    pd_random_id(key);
    return key;
}

void *job_new_request(const job *work, const pd_method *method)
{
    char *request = pd_message_new(work->arena, method->request);
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(method->request, "sandbox_id");
    if (field)
        *(char **)(request + field->offset) = job_text(work, "sandbox_id");
    return request;
}

static pd_stream *open_call(const job *work, const pd_method *method, const void *request)
{
    pd_stream *call = work->box->open(work->box->user, method);
    pd_stream_send(call, request);
    pd_stream_end(call);
    return call;
}

static void wake(void *user)
{
    job *work = user;
    for (bool wants_more = true; wants_more;) {
        pd_autoarena pd_arena arena = {0};
        void *response;
        pd_stream_event event =
            pd_stream_receive(work->call, work->method->response, &arena, &response);
        if (event == PD_STREAM_WAIT || event == PD_STREAM_END)
            return;
        if (event == PD_STREAM_CLOSED && pd_stream_status(work->call)->code != PD_OK) {
            fail(work, pd_stream_status(work->call));
            return;
        }
        wants_more = event == PD_STREAM_MESSAGE && work->receive(work, response);
    }
    finish(work, work->conclude(work));
}

int job_call(job *work, const pd_method *method, const void *request, job_receiver *receive,
             job_conclusion *conclude)
{
    work->method = method;
    work->receive = receive;
    work->conclude = conclude;
    work->call = open_call(work, method, request);
    pd_stream_watch(work->call, wake, work);
    return 0;
}

static bool keep_description(job *work, const void *response)
{
    json_decref(work->value);
    work->value = work->describe(work, response);
    return true;
}

static json_t *give_description(job *work)
{
    return work->value ? pd_mcp_structured_result(pd_take(work->value))
                       : pd_mcp_text_result("the API's answer is empty", true);
}

int job_ask(job *work, const pd_method *method, const void *request,
            json_t *(*describe)(job *work, const void *response))
{
    work->describe = describe;
    return job_call(work, method, request, keep_description, give_description);
}

void job_tell(job *work, const pd_method *method, const void *request)
{
    pd_stream_cancel(work->aside);
    work->aside = open_call(work, method, request);
}

static void give_up_once_told(void *user)
{
    job *work = user;
    if (pd_stream_status(work->aside))
        give_up(work);
}

void job_tell_last(job *work, const pd_method *method, const void *request)
{
    job_tell(work, method, request);
    pd_stream_watch(work->aside, give_up_once_told, work);
}
