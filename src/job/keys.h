/* The table of keys. It drives YAML, flags, help, completion and the reference pages. */
#pragma once

#include "job/settings.h"

enum key_type {
    KEY_TEXT,
    KEY_PATH,
    KEY_SOURCE,  /* a dataset, maybe of another file, or a TIFF pattern */
    KEY_CHOICE,  /* an enum */
    KEY_CHOICES, /* an unsigned, with a bit for each keyword */
    KEY_SWITCH,
    KEY_COUNT, /* a size_t */
    KEY_REAL,  /* a double */
    KEY_SETTING,
    KEY_INDEX_RANGES,
    KEY_DEVICES
};

struct number_rule {
    size_t count; /* of numbers; 0 for a key that takes none */
    double minimum, maximum;
    bool excludes_minimum; /* `minimum` itself is rejected */
    bool is_integer;
    bool is_ascending; /* within each pair */
    bool has_step;     /* the last number is a step: at least 1, and 1 if omitted */
    bool is_byte_size; /* takes a unit, as in 8G */
    bool allows_auto;
};

struct key {
    const char *name;
    enum key_type type;
    size_t offset; /* in struct job */
    char letter;
    const char *default_value;   /* nullptr: unset */
    const char *const *keywords; /* by value, terminated by nullptr; "" for a value that has none */
    struct number_rule numbers;
    const char *placeholder; /* the value's name in help, unless there are keywords */
    bool is_output_neutral;  /* changes neither the voxels nor their storage */
    bool identifies_input;   /* changes how the scan is opened, or which of its frames are used */
    const char *help;
};

#define DEFAULT_OUTPUT_STEM "{scan}_rec"

constexpr int JOB_KEY_COUNT = 53;
constexpr int KEY_NAME_BYTES = 128;
extern const struct key job_keys[];

/* By index in job_keys. */
struct key_set {
    bool contains[JOB_KEY_COUNT];
};

/* nullptr if there is none. */
const struct key *key_find(const char *name);

/* Whether the key lies in the section, at any depth. */
bool key_is_in_section(const struct key *key, const char *section);

/* The first key of a section such as "preprocess.phase", or nullptr. */
const struct key *key_find_in_section(const char *section);

/* The valid key that is closest to a misspelled name. */
const struct key *key_find_nearest(const char *name);

static inline bool key_is_one_number(const struct key *key)
{
    return key->numbers.count == 1;
}

static inline bool key_is_text(const struct key *key)
{
    return key->type == KEY_TEXT || key->type == KEY_PATH || key->type == KEY_SOURCE;
}

static inline bool key_is_list(const struct key *key)
{
    return key->numbers.count > 1 || key->type == KEY_CHOICES || key->type == KEY_INDEX_RANGES ||
           key->type == KEY_DEVICES;
}

/* What the key takes, as in "none|median" or "COLUMN|auto". */
struct key_syntax {
    char text[128];
};
struct key_syntax key_get_syntax(const struct key *key);
