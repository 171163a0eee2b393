/* What admins and servers give: settings, server.json files, and lists of tools. */
#include "common/message/message.h"
#include "services/tool-gateway/catalogue/listing.h"
#include "services/tool-gateway/registry/server_json.h"
#include "services/tool-gateway/registry/settings.h"
#include "tests/unit/quotes.h"
#include "tests/unit/unit.h"

static pd_arena arena;

static void *decode(const ProtobufCMessageDescriptor *type, const char *json)
{
    return quoted_message(type, json, &arena);
}

static const char *outcome(const Paddock__V1__ToolServer *server, const pd_error *err)
{
    pd_autobuffer pd_buffer text = {0};
    if (server)
        pd_json_encode(&server->base, 0, &text);
    return single_quoted(server ? pd_buffer_text(&text) : err->message, &arena);
}

static void settings_are_checked_and_completed(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"'remote':{'url':' https://a.test/mcp ','headers':{'X-Key':' a '}}",
         "{'url':'https://a.test/mcp','headers':{'x-key':'a'}},'callTimeout':'120s'"},
        {"'process':{'argv':['a','${secrets.ONE}'],'env':{'B':'${secrets.TWO}${secrets.one}'}}",
         "'secrets':['ONE','TWO']"},
        {"'description':''", "give the server's URL, or its command"},
        {"'remote':{'url':'file:///etc/passwd'}", "url: give one such as"},
        {"'remote':{'url':'https://u:p@a.test'}", "a login goes in a header"},
        {"'remote':{'url':'https://a.test?k=${secrets.K}'}", "a secret goes in a header"},
        {"'remote':{'url':'https://a.test','headers':{'Mcp-Name':'x'}}", "the gateway itself sets"},
        {"'remote':{'url':'https://a.test','headers':{'Host':'x'}}", "the gateway itself sets"},
        {"'remote':{'url':'https://a.test','headers':{'a':'1\\r\\nb: 2'}}", "one line"},
        {"'remote':{'url':'https://a.test','headers':{'a':'1','A':'2'}}", "given twice"},
        {"'remote':{'url':'https://a.test'},'callTimeout':'3601s'", "call_timeout is from"},
        {"'process':{}", "argv: give"},
        {"'process':{'argv':['a'],'policy':{'tools':[{'tools':['*']}]}}", "cannot have tools"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_error err;
        const char *json = pd_arena_format(&arena, "{'name':'s',%s}", cases[i][0]);
        const char *got = outcome(
            settings_normalize(decode(&paddock__v1__tool_server__descriptor, json), &arena, &err),
            &err);
        assert_contains(got, cases[i][1]);
    }
}

#define REMOTE                                                                                     \
    "'remotes':[{'type':'sse','url':'https://a.test/sse'},{'type':'streamable-http',"              \
    "'url':'https://{region}.a.test/"                                                              \
    "{x}','variables':{'region':{'default':'eu','choices':['eu','us']}},"                          \
    "'headers':[{'name':'Authorization','value':'Bearer "                                          \
    "{token}','variables':{'token':{'isSecret':true}}}]}]"
#define NPM                                                                                        \
    "'packages':[{'registryType':'oci','identifier':'a'},{'registryType':'npm','identifier':'@a/"  \
    "b',"                                                                                          \
    "'version':'1.0.0','transport':{'type':'stdio'},'runtimeArguments':[{'value':'-y'}],"          \
    "'packageArguments':[{'type':'positional','value':'mcp'},{'type':'named','name':'--root','"    \
    "isRequired':true},"                                                                           \
    "{'type':'named','name':'--port'},{'type':'named','name':'--dry','format':'boolean','default'" \
    ":'true'}],"                                                                                   \
    "'environmentVariables':[{'name':'LEVEL','default':'info'},{'name':'UNSET'}]}]"
#define HEADERS(list)                                                                              \
    "'remotes':[{'type':'streamable-http','url':'https://a.test','headers':" list "}]"
#define SECRET_WHOLE HEADERS("[{'name':'K','isSecret':true,'value':'a {t}','variables':{'t':{}}}]")
#define PYPI(name) "'packages':[{'registry_type':'pypi','identifier':'" name "','version':'1.2'}]"

static void a_server_json_becomes_settings(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {REMOTE, "", "{'name':'weather-mcp','remote':{'url':'https://eu.a.test/{x}'}}"},
        {REMOTE, "'inputs':{'region':'us','TOKEN':'${secrets.T}'}",
         "'https://us.a.test/{x}','headers':{'Authorization':'Bearer ${secrets.T}'}"},
        {REMOTE, "'inputs':{'token':'hunter2'}", "'token' is secret"},
        {SECRET_WHOLE, "'inputs':{'t':'hunter2'}", "'K' is secret"},
        {SECRET_WHOLE, "'inputs':{'t':'${secrets.T}'}", "{'K':'a ${secrets.T}'}"},
        {HEADERS("[{'name':'K','isSecret':'true'}]"), "'inputs':{'K':'hunter2'}",
         "'K': `isSecret` must be true or false"},
        {HEADERS("[{'name':'K','default':8080}]"), "", "'K': `default` must be a string"},
        {HEADERS("{'K':'v'}"), "", "`headers` must be a list"},
        {REMOTE, "'inputs':{'region':'mars'}", "not one of the file's choices"},
        {REMOTE, "'inputs':{'regoin':'us'}", "it takes no input 'regoin'"},
        {REMOTE, "'use':'pypi'", "it offers no 'pypi'"},
        {REMOTE "," NPM, "'use':'NPM','inputs':{'root':'/a b'}",
         "{'argv':['npx','--yes','@a/b@1.0.0','mcp','--root','/a "
         "b','--dry'],'env':{'LEVEL':'info'}}"},
        {NPM, "", "the input '--root' is required"},
        {PYPI("mcp-server-git"), "", "pip install --quiet 'mcp-server-git==1.2'"},
        {PYPI("a; reboot"), "", "needs a plain identifier"},
        {"'packages':[{'registryType':'npm','identifier':'a','version':'1',"
         "'packageArguments':[{'type':'Named','name':'--port','default':'1'}]}]",
         "", "and not 'Named'"},
        {PYPI("--pre"), "", "needs a plain identifier"},
        {"'packages':[{'registryType':'nuget'}]", "", "Register any other"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_error err;
        Paddock__V1__ConvertServerJsonRequest *request =
            decode(&paddock__v1__convert_server_json_request__descriptor,
                   pd_arena_format(&arena, "{%s}", cases[i][1]));
        const char *file =
            pd_arena_format(&arena, "{'server':{'name':'test.a/Weather_MCP',%s}}", cases[i][0]);
        request->server_json = pd_bytes_of(double_quoted(file, &arena));
        const char *got = outcome(server_json_convert(request, &arena, &err), &err);
        assert_contains(got, cases[i][2]);
    }
}

/* The definition that is kept, or else the warning. */
static const char *list_one(const char *tool)
{
    scoped_listing struct listing listing = {
        decode(&paddock__v1__tool_server__descriptor, "{'name':'s'}")};
    pd_auto(json_t) json_t *tools =
        json_loads(double_quoted(pd_arena_format(&arena, "[{%s}]", tool), &arena), 0, NULL);
    pd_error err;
    assert_ok(listing_add(&listing, tools, &err), &err);
    const struct listed_tool *kept = pd_map_get(&listing.tools, "s__t");
    return single_quoted(kept ? kept->definition : pd_buffer_text(&listing.warnings), &arena);
}

#define WITH(properties) "'name':'t','inputSchema':{'type':'object','properties':{" properties "}}"

static void a_definition_has_one_form_or_is_left_out(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {WITH("") ",'title':null,'icons':[],'_meta':{'a':1},'annotations':{'x':1,'readOnlyHint':"
                  "false}",
         "{'annotations':{'readOnlyHint':false},'inputSchema':{'properties':{},'type':'object'},'"
         "name':'t'}"},
        {"'name':'a/b'", "tool 1 is left out: a name has"},
        {"'name':'t'", "t is left out: its `inputSchema`"},
        {WITH("") ",'description':1", "its `description` has the wrong type"},
        {WITH("") ",'annotations':{'readOnlyHint':'yes'}", "its `readOnlyHint` has the wrong type"},
        {WITH("'a':{'type':'string','x-mcp-header':'A'}"), "'x-mcp-header':'A'"},
        {WITH("'a':{'type':'string','x-mcp-header':'A: b'}"), "no header's name"},
        {WITH("'a':{'type':'number','x-mcp-header':'A'}"), "on no string"},
        {WITH("'a':{'items':{'type':'string','x-mcp-header':'A'}}"), "not on a plain property"},
        {WITH("'a':{'type':'string','x-mcp-header':'A'},'b':{'type':'string','x-mcp-header':'a'}"),
         "is repeated"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        const char *got = list_one(cases[i][0]);
        assert_contains(got, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settings_are_checked_and_completed),
        cmocka_unit_test(a_server_json_becomes_settings),
        cmocka_unit_test(a_definition_has_one_form_or_is_left_out),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    pd_arena_done(&arena);
    return failed;
}
