/* Settings from a YAML file, read event by event so that nothing in it can expand. */
#include <string.h>
#include <strings.h>
#include <yaml.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/config/options.h"

#define MAX_FILE_SIZE PD_MIB
#define MAX_DEPTH 8

struct reader {
    const pd_settings *settings;
    yaml_parser_t parser;
    yaml_event_t event;
    size_t line;
    size_t *line_of_setting; /* 0 until the file has set it */
};

static void reader_done(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    yaml_parser_delete(&reader->parser);
}

static int advance(struct reader *reader, pd_error *err)
{
    yaml_event_delete(&reader->event);
    if (!yaml_parser_parse(&reader->parser, &reader->event)) {
        reader->line = reader->parser.problem_mark.line + 1;
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "this is not YAML (%s); indent with spaces, and save it as UTF-8",
                       reader->parser.problem);
    }
    reader->line = reader->event.start_mark.line + 1;
    if (reader->event.type == YAML_SCALAR_EVENT &&
        !pd_utf8_valid(reader->event.data.scalar.value, reader->event.data.scalar.length))
        return pd_fail(err, PD_INVALID_ARGUMENT, "text may not hold a NUL");
    return 0;
}

static const char *scalar(const struct reader *reader)
{
    return (const char *)reader->event.data.scalar.value;
}

static bool at_null(const struct reader *reader)
{
    return reader->event.type == YAML_SCALAR_EVENT &&
           reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!*scalar(reader) || strcmp(scalar(reader), "~") == 0 ||
            strcasecmp(scalar(reader), "null") == 0);
}

static int read_value(struct reader *reader, const char *key, pd_error *err)
{
    if (pd_settings_has_section(reader->settings, key)) {
        if (at_null(reader))
            return 0;
        if (!pd_settings_find(reader->settings, key, PD_SPELL_KEY, NULL))
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "'%s' is a section: indent its keys on the lines below it", key);
    }
    pd_setting *setting = pd_settings_find(reader->settings, key, PD_SPELL_KEY, err);
    if (!setting)
        return reader->settings->skips_unknown ? 0 : -1;
    if (reader->event.type != YAML_SCALAR_EVENT)
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' takes one plain value, not a list or alias",
                       key);

    size_t *earlier = &reader->line_of_setting[setting - reader->settings->items];
    if (*earlier)
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' is already set on line %zu", key, *earlier);
    *earlier = reader->line;
    if (!at_null(reader) &&
        pd_setting_assign(setting, scalar(reader), reader->settings->arena, err) < 0)
        return pd_wrap(err, "%s", key);
    return 0;
}

/* Reads up to the end of the mapping that has just begun. `prefix` is "" or ends in a dot. */
static int read_mapping(struct reader *reader, const char *prefix, int depth, pd_error *err)
{
    if (depth > MAX_DEPTH)
        return pd_fail(err, PD_INVALID_ARGUMENT, "sections nest more than %d deep", MAX_DEPTH);
    while (advance(reader, err) == 0) {
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return 0;
        if (reader->event.type != YAML_SCALAR_EVENT)
            return pd_fail(err, PD_INVALID_ARGUMENT, "a key must be a plain word");
        pd_autofree char *key = pd_format("%s%s", prefix, scalar(reader));
        pd_autofree char *section = pd_format("%s.", key);
        if (advance(reader, err) < 0)
            return -1;
        bool nests = reader->event.type == YAML_MAPPING_START_EVENT;
        if (nests && pd_settings_find(reader->settings, key, PD_SPELL_KEY, NULL) &&
            !pd_settings_has_section(reader->settings, key))
            return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' takes a value, not more keys", key);
        if ((nests ? read_mapping(reader, section, depth + 1, err) : read_value(reader, key, err)) <
            0)
            return -1;
    }
    return -1;
}

static int read_documents(struct reader *reader, pd_error *err)
{
    while (advance(reader, err) == 0) {
        switch (reader->event.type) {
        case YAML_STREAM_END_EVENT:
            return 0;
        case YAML_STREAM_START_EVENT:
        case YAML_DOCUMENT_START_EVENT:
        case YAML_DOCUMENT_END_EVENT:
            break;
        case YAML_MAPPING_START_EVENT:
            if (read_mapping(reader, "", 1, err) < 0)
                return -1;
            break;
        default:
            if (!at_null(reader))
                return pd_fail(err, PD_INVALID_ARGUMENT, "expected lines of the form 'key: value'");
        }
    }
    return -1;
}

int pd_settings_read_file(const pd_settings *settings, const char *path, pd_error *err)
{
    pd_autobuffer pd_buffer text = {0};
    if (pd_file_read(AT_FDCWD, path, MAX_FILE_SIZE, &text, err) < 0)
        return -1;

    pd_cleanup(reader_done) struct reader reader = {
        .settings = settings,
        .line_of_setting = pd_arena_array(settings->arena, settings->count, sizeof(size_t)),
    };
    pd_assert(yaml_parser_initialize(&reader.parser));
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)pd_buffer_text(&text),
                                 text.length);
    if (read_documents(&reader, err) < 0)
        return pd_wrap(err, "%s, line %zu", path, reader.line);
    return 0;
}
