/* The state and the helper functions that the parsers of all input formats share. */
#pragma once

#include "input/format/number_list.h"
#include "input/scan_reader.h"

constexpr int MAX_FLAT_DATASETS = 3;

enum image_key {
    IMAGE_KEY_ALIGNMENT = -1,
    IMAGE_KEY_PROJECTION,
    IMAGE_KEY_FLAT,
    IMAGE_KEY_DARK,
    IMAGE_KEY_INVALID
};

/* What a format reports about the input, before the job's overrides. The paths are those of
 * datasets or frame files, and are empty if there is none. */
struct scan_layout {
    char data[PATH_MAX], darks[PATH_MAX], angles[PATH_MAX];
    char keys[PATH_MAX], control_keys[PATH_MAX]; /* an image key for each frame in `data` */
    char exposures[PATH_MAX];                    /* an exposure time for each frame in `data` */
    struct {
        char path[PATH_MAX];
        bool is_after_projections;
    } flats[MAX_FLAT_DATASETS];

    const char *translations[SHIFT_DIRECTIONS]; /* relative to the entry; or nullptr */

    /* For each projection, its step in an evenly spaced scan that lost frames; or nullptr. */
    double *steps;

    /* The acquisition record, used if there is no list of angles. */
    bool has_rotation;
    double rotation_start, rotation_step; /* degrees */
    size_t planned_angle_count;           /* 0 when unknown */
};

struct scan_parser {
    const struct job *job;
    struct scan_reader *scan_reader;
    struct h5_input input; /* closed unless input.file is an HDF5 file */
    struct scan_layout layout;
    size_t data_frame_count;         /* of all kinds, in the dataset of the projections */
    size_t *projection_indices;      /* each projection's index among those; nullptr if the same */
    bool may_be_empty[STACK_KINDS];  /* a constant value replaces the stack */
    bool is_unreadable[STACK_KINDS]; /* and recorded as a problem */
};

/* Whether `path` exists and is not a group. A dangling link counts, so that the error on opening it
 * names its target. */
bool scan_parser_has_dataset(const struct scan_parser *parser, const char *path);

/* Sets `path` to the first dataset below `group` with one of `names`, a STRING_LIST. If there is
 * none, `path` is empty. */
bool scan_parser_find_dataset(const struct scan_parser *parser, const char *group,
                              const char *const *names, char path[PATH_MAX]);

/* The attribute "units" of a dataset, or else "unit"; empty if it has neither. */
struct h5_text read_unit_attribute(const struct h5_input *input, const char *path);

/* An address is the value of an input.* key: a dataset in the input, FILE::DATASET, or a file. */
bool scan_parser_is_dataset_address(const struct scan_parser *parser, const char *address);

struct dataset_location {
    const struct h5_input *input; /* the parser's, or `other_input` */
    struct h5_input other_input;  /* for h5_input_close, also after a failure */
    char path[PATH_MAX];
};

bool scan_parser_open_address(struct scan_parser *parser, const char *address,
                              struct dataset_location *location, struct error *error);

/* Reads a dataset, or the column of a text file that `query` describes. `unit` may be nullptr. */
bool scan_parser_load_numbers(struct scan_parser *parser, const char *address,
                              const struct list_query *query, struct h5_numbers *numbers,
                              struct h5_text *unit, struct error *error);

/* The job's value for a stack: empty, "none", or the address of its frames. */
const char *scan_parser_get_override(const struct scan_parser *parser, enum stack_kind stack);

/* Whether the job takes the flats' relative exposure from the file. */
bool scan_parser_needs_flat_exposure(const struct scan_parser *parser);
