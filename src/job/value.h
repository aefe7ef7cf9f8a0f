/* One key's value, to and from text. Used for both flags and YAML. */
#pragma once

#include "job/keys.h"

constexpr int VALUE_MAX_ITEMS = MAX_SELECTED_DEVICES;

/* A list's items, or one item for any other value, or none for an unset key. */
struct value {
    size_t count;
    size_t offsets[VALUE_MAX_ITEMS];
    size_t used_bytes;
    char buffer[PATH_MAX];
};

static inline const char *value_get_item(const struct value *value, size_t index)
{
    return value->buffer + value->offsets[index];
}

/* Adds an item, without surrounding whitespace. */
bool value_add_item(struct value *value, const char *text, size_t length, struct error *error);

/* The parsers leave the job unchanged when they fail, and name the key. Relative paths resolve
 * against `directory`, as in path_make_absolute. A list in one text is comma-separated. */
bool value_parse_text(struct job *job, const struct key *key, const char *text,
                      const char *directory, struct error *error);
bool value_parse_list(struct job *job, const struct key *key, const struct value *list,
                      struct error *error);

/* Finds `text` in key->keywords. The message quotes the text, not the key. */
bool value_parse_keyword(const struct key *key, const char *text, unsigned *index,
                         struct error *error);

void value_reset(struct job *job, const struct key *key);

void value_from_job(const struct job *job, const struct key *key, struct value *value);

/* The YAML tag of a text value that is not UTF-8, and is therefore stored in base64. */
#define BINARY_TAG "tag:yaml.org,2002:binary"
