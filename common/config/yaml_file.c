/* Settings from a YAML file. */
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/user_text.h"
#include "common/config/options.h"
#include "common/config/yaml_reader.h"

#define MAX_FILE_SIZE PD_MIB
#define MAX_DEPTH 8

struct reader {
    const pd_settings *settings;
    pd_yaml_reader *yaml;
    size_t *line_of_setting; /* 0 until the file has set it */
};

/* YAML itself trims a value without quotes, but not of no-break spaces. */
static const char *value_text(const struct reader *reader)
{
    const char *text = pd_yaml_scalar(reader->yaml);
    bool has_quotes = reader->yaml->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    return has_quotes ? text : pd_trimmed(text, reader->settings->arena);
}

static int read_value(struct reader *reader, const char *key, pd_error *err)
{
    if (pd_settings_has_section(reader->settings, key)) {
        if (pd_yaml_at_null(reader->yaml))
            return 0;
        if (!pd_settings_find(reader->settings, key, PD_SPELL_KEY, NULL))
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "'%s' is a section: indent its keys on the lines below it", key);
    }
    pd_setting *setting = pd_settings_find(reader->settings, key, PD_SPELL_KEY, err);
    if (!setting)
        return reader->settings->skips_unknown ? 0 : -1;
    if (reader->yaml->event.type != YAML_SCALAR_EVENT)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "'%s' takes one plain value, not a list or alias; put commas between items",
                       key);

    size_t *earlier = &reader->line_of_setting[setting - reader->settings->items];
    if (*earlier)
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' is already set on line %zu", key, *earlier);
    *earlier = reader->yaml->line;
    if (!pd_yaml_at_null(reader->yaml) &&
        pd_setting_assign(setting, value_text(reader), reader->settings->arena, err) < 0)
        return pd_wrap(err, "%s", key);
    return 0;
}

/* Reads up to the end of the mapping that has just begun. `prefix` is "" or ends in a dot. */
static int read_mapping(struct reader *reader, const char *prefix, int depth, pd_error *err)
{
    if (depth > MAX_DEPTH)
        return pd_fail(err, PD_INVALID_ARGUMENT, "sections nest more than %d deep", MAX_DEPTH);
    while (pd_yaml_advance(reader->yaml, err) == 0) {
        if (reader->yaml->event.type == YAML_MAPPING_END_EVENT)
            return 0;
        if (reader->yaml->event.type != YAML_SCALAR_EVENT)
            return pd_fail(err, PD_INVALID_ARGUMENT, "a key must be a plain word");
        pd_autofree char *key = pd_format("%s%s", prefix, pd_yaml_scalar(reader->yaml));
        pd_autofree char *section = pd_format("%s.", key);
        if (pd_yaml_advance(reader->yaml, err) < 0)
            return -1;
        bool nests = reader->yaml->event.type == YAML_MAPPING_START_EVENT;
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
    while (pd_yaml_advance(reader->yaml, err) == 0) {
        switch (reader->yaml->event.type) {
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
            if (!pd_yaml_at_null(reader->yaml))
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

    pd_cleanup(pd_yaml_reader_done) pd_yaml_reader yaml = {0};
    pd_yaml_reader_init(&yaml, pd_buffer_text(&text), text.length);
    struct reader reader = {
        .settings = settings,
        .yaml = &yaml,
        .line_of_setting = pd_arena_array(settings->arena, settings->count, sizeof(size_t)),
    };
    if (read_documents(&reader, err) < 0)
        return pd_wrap(err, "%s, line %zu", path, yaml.line);
    return 0;
}
