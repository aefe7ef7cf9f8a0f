#include "job/yaml_write.h"

#include "base/base64.h"
#include "base/text.h"
#include "job/value.h"

#include <stdlib.h>
#include <string.h>
#include <yaml.h>

struct writer {
    yaml_emitter_t emitter;
    yaml_event_t event;
    char section[KEY_NAME_BYTES]; /* the open mappings, as in "preprocess.phase." */
};

/* Takes the result of the call that filled writer->event. */
static bool emit_event(struct writer *writer, int initialized)
{
    return initialized && yaml_emitter_emit(&writer->emitter, &writer->event);
}

static bool emit_scalar(struct writer *writer, const char *tag, const char *text, size_t length,
                        yaml_scalar_style_t style)
{
    return emit_event(writer, yaml_scalar_event_initialize(
                                  &writer->event, nullptr, (const yaml_char_t *)tag,
                                  (const yaml_char_t *)text, (int)length, !tag, !tag, style));
}

static bool emit_name(struct writer *writer, const char *name, size_t length)
{
    return emit_scalar(writer, nullptr, name, length, YAML_PLAIN_SCALAR_STYLE);
}

static bool open_mapping(struct writer *writer)
{
    return emit_event(writer, yaml_mapping_start_event_initialize(&writer->event, nullptr, nullptr,
                                                                  1, YAML_BLOCK_MAPPING_STYLE));
}

/* Closes and opens mappings until the open ones are those of `name`. */
static bool enter_sections(struct writer *writer, const char *name)
{
    char *section = writer->section;
    while (strncmp(name, section, strlen(section)) != 0) {
        section[strlen(section) - 1] = '\0';
        char *dot = strrchr(section, '.');
        *(dot ? dot + 1 : section) = '\0';
        if (!emit_event(writer, yaml_mapping_end_event_initialize(&writer->event)))
            return false;
    }
    for (name += strlen(section); strchr(name, '.'); name = strchr(name, '.') + 1) {
        const size_t length = strcspn(name, ".");
        if (!emit_name(writer, name, length) || !open_mapping(writer))
            return false;
        text_append(section, sizeof writer->section, "%.*s.", (int)length, name);
    }
    return true;
}

/* Quotes keep a name such as null, and a device or range such as 1:2, as text for any YAML reader.
 */
static bool emit_item(struct writer *writer, const struct key *key, const char *text)
{
    if (!text_is_utf8(text)) {
        char encoded[BASE64_SIZE(PATH_MAX)];
        base64_encode(text, encoded);
        return emit_scalar(writer, BINARY_TAG, encoded, strlen(encoded), YAML_ANY_SCALAR_STYLE);
    }
    const bool is_quoted =
        key_is_text(key) || key->type == KEY_DEVICES || key->type == KEY_INDEX_RANGES;
    return emit_scalar(writer, nullptr, text, strlen(text),
                       is_quoted ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : YAML_PLAIN_SCALAR_STYLE);
}

static bool emit_key(struct writer *writer, const struct job *job, const struct key *key)
{
    struct value value;
    value_from_job(job, key, &value);
    if (value.count == 0)
        return true;
    const char *name = strrchr(key->name, '.') + 1;
    if (!enter_sections(writer, key->name) || !emit_name(writer, name, strlen(name)))
        return false;
    if (!key_is_list(key) || (key->numbers.count > 1 && value.count == 1))
        return emit_item(writer, key, value_get_item(&value, 0));

    bool ok =
        emit_event(writer, yaml_sequence_start_event_initialize(&writer->event, nullptr, nullptr, 1,
                                                                YAML_FLOW_SEQUENCE_STYLE));
    for (size_t i = 0; ok && i < value.count; i++)
        ok = emit_item(writer, key, value_get_item(&value, i));
    return ok && emit_event(writer, yaml_sequence_end_event_initialize(&writer->event));
}

static bool emit_job(struct writer *writer, const struct job *job)
{
    yaml_event_t *event = &writer->event;
    bool ok = emit_event(writer, yaml_stream_start_event_initialize(event, YAML_UTF8_ENCODING)) &&
              emit_event(writer, yaml_document_start_event_initialize(event, nullptr, nullptr,
                                                                      nullptr, 1)) &&
              open_mapping(writer);
    for (size_t i = 0; ok && i < JOB_KEY_COUNT; i++)
        ok = emit_key(writer, job, &job_keys[i]);
    return ok && enter_sections(writer, "") &&
           emit_event(writer, yaml_mapping_end_event_initialize(event)) &&
           emit_event(writer, yaml_document_end_event_initialize(event, 1)) &&
           emit_event(writer, yaml_stream_end_event_initialize(event));
}

char *job_to_yaml(const struct job *job, struct error *error)
{
    char *yaml = allocate_array(JOB_MAX_BYTES + 1, 1, error);
    if (!yaml)
        return nullptr;
    struct writer writer = {};
    size_t bytes;
    bool ok = yaml_emitter_initialize(&writer.emitter);
    if (ok) {
        yaml_emitter_set_output_string(&writer.emitter, (unsigned char *)yaml, JOB_MAX_BYTES,
                                       &bytes);
        yaml_emitter_set_unicode(&writer.emitter, 1);
        yaml_emitter_set_width(&writer.emitter, -1);
        ok = emit_job(&writer, job);
        yaml_emitter_delete(&writer.emitter);
    }
    if (ok)
        return yaml;
    free(yaml);
    error_set(error, STATUS_FAILED, "out of host memory while writing the job as YAML");
    return nullptr;
}
