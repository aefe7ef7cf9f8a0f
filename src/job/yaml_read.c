/* Matches libyaml's events against the key table's sections, so nothing nests deeper than a key
 * does. */
#include "job/yaml_read.h"

#include "base/base64.h"
#include "base/file.h"
#include "base/text.h"
#include "job/value.h"

#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#define NO_BREAK_SPACE "\xc2\xa0"

struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *yaml;
    const char *directory;
    struct job *job;
    size_t line; /* that an error is about */

    /* Keys and sections; no key lies in more than two sections. */
    struct {
        char name[KEY_NAME_BYTES];
        size_t line;
    } seen[3 * JOB_KEY_COUNT];
    size_t seen_count;
};

static bool fail_syntax_error(struct reader *reader, struct error *error)
{
    const yaml_parser_t *parser = &reader->parser;
    if (parser->error == YAML_MEMORY_ERROR)
        return fail(error, STATUS_FAILED, "out of host memory");
    if (parser->error == YAML_READER_ERROR) {
        reader->line = 1;
        for (size_t i = 0; i < parser->problem_offset; i++)
            reader->line += reader->yaml[i] == '\n';
        return fail(error, STATUS_INVALID, "not text in UTF-8 (%s); save the job file as UTF-8",
                    parser->problem);
    }
    /* An unclosed quote or bracket is only detected on a later line. */
    const bool has_earlier_start = parser->context && !strstr(parser->context, "block");
    const bool is_at_tab = parser->error == YAML_SCANNER_ERROR && *parser->buffer.pointer == '\t';
    reader->line = parser->problem_mark.line + 1;
    if (is_at_tab)
        return fail(error, STATUS_INVALID, "YAML does not allow a tab here; indent with spaces");
    if (has_earlier_start)
        reader->line = parser->context_mark.line + 1;
    return fail(error, STATUS_INVALID,
                "not valid YAML: %s%s%s; check the indentation and the 'key: value' form, and put "
                "single quotes around a value with special characters",
                parser->problem, parser->context ? " " : "",
                parser->context ? parser->context : "");
}

static const char *get_scalar(const struct reader *reader)
{
    return (const char *)reader->event.data.scalar.value;
}

static bool is_at_event(const struct reader *reader, yaml_event_type_t type)
{
    return reader->event.type == type;
}

static bool read_next_event(struct reader *reader, struct error *error)
{
    yaml_event_delete(&reader->event);
    if (!yaml_parser_parse(&reader->parser, &reader->event))
        return fail_syntax_error(reader, error);
    reader->line = reader->event.start_mark.line + 1;
    if (is_at_event(reader, YAML_ALIAS_EVENT))
        return fail(error, STATUS_INVALID,
                    "a job has no aliases; write the value out, in quotes if it starts with *");
    if (is_at_event(reader, YAML_SCALAR_EVENT) &&
        strlen(get_scalar(reader)) != reader->event.data.scalar.length)
        return fail(error, STATUS_INVALID, "the text holds a NUL character; remove it");
    return true;
}

static bool is_at_null(const struct reader *reader)
{
    static const char *const spellings[] = {"", "~", "null", "Null", "NULL"};
    if (!is_at_event(reader, YAML_SCALAR_EVENT) || !reader->event.data.scalar.plain_implicit)
        return false;
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (strcmp(get_scalar(reader), spellings[i]) == 0)
            return true;
    return false;
}

static bool read_scalar(struct reader *reader, const struct key *key, struct error *error)
{
    const char *text = get_scalar(reader), *tag = (const char *)reader->event.data.scalar.tag;
    char decoded[PATH_MAX];
    if (tag && strcmp(tag, BINARY_TAG) == 0) {
        if (!base64_decode(text, decoded, sizeof decoded))
            return fail(error, STATUS_INVALID, "%s: not the base64 of a file name", key->name);
        text = decoded;
    } else if (tag && tag[0] == '!') {
        return fail(error, STATUS_INVALID,
                    "%s: a job has no tags; put quotes around a value that starts with !",
                    key->name);
    }
    /* YAML joins a line that is indented too far, or lacks its colon, to the value above.
     * Only a list or a long name is folded on purpose. */
    if (reader->event.data.scalar.plain_implicit && !key_is_list(key) && !key_is_text(key) &&
        reader->event.end_mark.line > reader->event.start_mark.line)
        return fail(error, STATUS_INVALID,
                    "%s: the value continues on the next line; check that line's indentation",
                    key->name);
    return value_parse_text(reader->job, key, text, reader->directory, error);
}

static bool read_list(struct reader *reader, const struct key *key, struct error *error)
{
    const size_t line = reader->line;
    struct value list = {};
    while (key_is_list(key)) {
        if (!read_next_event(reader, error))
            return false;
        if (is_at_event(reader, YAML_SEQUENCE_END_EVENT))
            break;
        if (!is_at_event(reader, YAML_SCALAR_EVENT))
            return fail(error, STATUS_INVALID, "%s takes a flat list, %s", key->name,
                        key_get_syntax(key).text);
        if (!value_add_item(&list, get_scalar(reader), strlen(get_scalar(reader)), error))
            return fail_with_context(error, "%s", key->name);
    }
    reader->line = line;
    return value_parse_list(reader->job, key, &list, error);
}

static bool read_value(struct reader *reader, const struct key *key, struct error *error)
{
    if (is_at_null(reader)) {
        value_reset(reader->job, key);
        return true;
    }
    if (is_at_event(reader, YAML_SCALAR_EVENT))
        return read_scalar(reader, key, error);
    if (is_at_event(reader, YAML_SEQUENCE_START_EVENT))
        return read_list(reader, key, error);
    const bool is_flow_mapping = reader->event.data.mapping_start.style == YAML_FLOW_MAPPING_STYLE;
    return fail(error, STATUS_INVALID, "%s takes %s, not further keys; %s", key->name,
                key_get_syntax(key).text,
                is_flow_mapping ? "put quotes around a value that starts with {"
                                : "check the indentation");
}

static bool check_spaces(const char *text, struct error *error)
{
    return !strstr(text, NO_BREAK_SPACE) || fail(error, STATUS_INVALID,
                                                 "the line has non-breaking spaces, as text copied "
                                                 "from a page may; type plain spaces");
}

static bool fail_unknown_key(struct reader *reader, const char *name, struct error *error)
{
    /* A misspelled section is best identified by its first key. */
    const size_t line = reader->line;
    char full_name[2 * KEY_NAME_BYTES];
    text_format(full_name, sizeof full_name, "%s", name);
    if (read_next_event(reader, error) && is_at_event(reader, YAML_MAPPING_START_EVENT) &&
        read_next_event(reader, error) && is_at_event(reader, YAML_SCALAR_EVENT))
        text_append(full_name, sizeof full_name, ".%s", get_scalar(reader));
    reader->line = line;
    return fail(error, STATUS_INVALID, "unknown key %s; the nearest valid key is %s", full_name,
                key_find_nearest(full_name)->name);
}

static bool record_name(struct reader *reader, const char *name, struct error *error)
{
    if (!key_find(name) && !key_find_in_section(name))
        return check_spaces(name, error) && fail_unknown_key(reader, name, error);
    for (size_t i = 0; i < reader->seen_count; i++)
        if (strcmp(reader->seen[i].name, name) == 0)
            return fail(error, STATUS_INVALID, "%s is repeated from line %zu; give it once", name,
                        reader->seen[i].line);
    text_format(reader->seen[reader->seen_count].name, KEY_NAME_BYTES, "%s", name);
    reader->seen[reader->seen_count++].line = reader->line;
    return true;
}

static bool fail_invalid_section(const struct reader *reader, const char *section,
                                 struct error *error)
{
    const char *text = is_at_event(reader, YAML_SCALAR_EVENT) ? get_scalar(reader) : "";
    const char *example = *section ? key_find_in_section(section)->name : job_keys[0].name;
    if (!check_spaces(text, error))
        return false;
    if (strpbrk(text, ":="))
        return fail(error, STATUS_INVALID,
                    "'%.80s' is not 'key: value', with a colon and a space after it", text);
    return fail(error, STATUS_INVALID, "%s holds keys such as %s, not a %s",
                *section ? section : "a job", example,
                is_at_event(reader, YAML_SCALAR_EVENT) ? "value" : "list");
}

static bool read_section(struct reader *reader, const char *section, struct error *error)
{
    if (is_at_null(reader))
        return true;
    if (!is_at_event(reader, YAML_MAPPING_START_EVENT))
        return fail_invalid_section(reader, section, error);
    while (read_next_event(reader, error)) {
        if (is_at_event(reader, YAML_MAPPING_END_EVENT))
            return true;
        if (!is_at_event(reader, YAML_SCALAR_EVENT))
            return fail(error, STATUS_INVALID, "a key is a scalar, not a list or a mapping");
        char name[KEY_NAME_BYTES];
        text_format(name, sizeof name, "%s%s%s", section, *section ? "." : "", get_scalar(reader));
        const struct key *key = key_find(name);
        if (!record_name(reader, name, error) || !read_next_event(reader, error) ||
            !(key ? read_value(reader, key, error) : read_section(reader, name, error)))
            return false;
    }
    return false;
}

static bool read_stream(struct reader *reader, struct error *error)
{
    while (read_next_event(reader, error)) {
        if (is_at_event(reader, YAML_STREAM_END_EVENT))
            return true;
        if (!is_at_event(reader, YAML_DOCUMENT_START_EVENT))
            continue;
        if (!read_next_event(reader, error))
            return false;
        if (reader->seen_count > 0 && !is_at_null(reader))
            return fail(error, STATUS_INVALID,
                        "a second document follows ---; keep one job in a file");
        if (!read_section(reader, "", error))
            return false;
    }
    return false;
}

/* nullptr, for the working directory, if the job was read from a pipe or from no file. */
static const char *get_job_directory(const char *path, char real_path[PATH_MAX])
{
    char directory[PATH_MAX];
    path_get_directory(path, directory);
    const bool is_pipe = strcmp(path, "/dev/stdin") == 0 || strcmp(directory, "/dev/fd") == 0 ||
                         strcmp(directory, "/proc/self/fd") == 0;
    return is_pipe ? nullptr : realpath(directory, real_path);
}

bool job_parse_yaml(struct job *job, const char *yaml, size_t bytes, const char *path,
                    struct error *error)
{
    if (bytes > JOB_MAX_BYTES)
        return fail(error, STATUS_INVALID, "%s is larger than a job's limit of %s", path,
                    format_bytes(JOB_MAX_BYTES).text);
    char directory[PATH_MAX];
    struct reader reader = {
        .yaml = yaml, .directory = get_job_directory(path, directory), .job = job};
    if (!yaml_parser_initialize(&reader.parser))
        return fail(error, STATUS_FAILED, "out of host memory while reading %s", path);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)yaml, bytes);
    const bool ok = read_stream(&reader, error);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return ok || fail_with_context(error, "%s:%zu", path, reader.line);
}
