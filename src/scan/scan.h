/* The description of a scan. It does not change once its creator has filled it: a selection of its
 * frames is another scan, from scan_select. */
#pragma once

#include "base/dtype.h"
#include "base/index_list.h"
#include "comm/comm.h"

enum stack_kind { STACK_DARKS, STACK_FLATS, STACK_PROJECTIONS, STACK_KINDS };
enum shift_direction { SHIFT_HORIZONTAL, SHIFT_VERTICAL, SHIFT_DIRECTIONS };

/* The frames of one kind, in file order. */
struct stack {
    size_t frame_count;
    struct dtype dtype;
};

struct quantity {
    double value; /* 0 when unknown */
    char source[256];
};

enum beam_reference { BEAM_REFERENCE_MONITOR = 1, BEAM_REFERENCE_AIR = 2 };

constexpr int SCAN_MAX_COLUMNS = 32768;
constexpr int SCAN_MAX_ROWS = 1 << 20;
constexpr int SCAN_MAX_FRAMES = 1 << 20;

struct scan {
    char entry[256];     /* the entry's name, for {entry} */
    char identity[1024]; /* readable; compare with identities_match */
    size_t row_count, column_count;
    size_t first_column; /* the detector column that is column 0 of the frames */
    bool is_mirrored;    /* rows are stored right to left; frame sources undo an up-down flip */
    bool is_half_acquisition; /* the file declares an offset axis, to extend the field of view */
    struct stack stacks[STACK_KINDS];
    size_t file_projection_count;

    /* For each frame. */
    size_t *file_indices[STACK_KINDS];   /* among the file's frames of that stack */
    double *frame_times[STACK_KINDS];    /* position in the order of acquisition */
    double *monitor_values[STACK_KINDS]; /* monitor or ring current; 0 when unknown */

    /* For each projection. */
    double *angles;        /* radians */
    double *flat_position; /* g + f: (1 - f) of flat group g and f of group g + 1 */
    double *translations[SHIFT_DIRECTIONS]; /* of the sample, as recorded; micrometres, or 0 */

    /* nullptr, or the beam's intensity relative to the flats', by file index. Not owned. */
    const double *beam_levels;
    unsigned beam_references; /* enum beam_reference, or-ed: the sources of beam_levels */

    size_t flat_group_count; /* runs of flats that are averaged together; 0 without flats */
    size_t *flat_group_end;  /* each group's end within the stack */
    double flat_value;       /* replaces an empty stack of flats */
    double dark_value;       /* replaces an empty stack of darks */
    double flat_exposure;    /* of flats over projections: divides (flat - dark) */

    struct quantity pixel_size; /* micrometres at the sample, unbinned */
    struct quantity energy;     /* keV */
    struct quantity distance;   /* millimetres */

    char sample_name[128], source_name[128], source_type[128], probe[16]; /* empty when unknown */
};

static inline size_t scan_get_row_bytes(const struct scan *scan, enum stack_kind stack)
{
    return scan->column_count * scan->stacks[stack].dtype.bytes;
}

static inline size_t scan_get_projection_count(const struct scan *scan)
{
    return scan->stacks[STACK_PROJECTIONS].frame_count;
}

/* The divisor of a projection's flat-corrected transmission, from preprocess.normalize. */
static inline double scan_get_beam_level(const struct scan *scan, size_t projection)
{
    return scan->beam_levels ? scan->beam_levels[scan->file_indices[STACK_PROJECTIONS][projection]]
                             : 1;
}

/* "none", "monitor", "air" or "monitor and air". */
const char *scan_get_beam_reference_name(const struct scan *scan);

const char *stack_get_name(enum stack_kind stack);

/* Points the arrays to zeroed memory for the frame counts in `stacks`, without freeing any. */
bool scan_allocate(struct scan *scan, struct error *error);

/* For a scan that is zeroed or was passed to scan_allocate. */
void scan_release(struct scan *scan);

/* Computes the flat groups and `flat_position` from `frame_times`. */
void scan_group_flats(struct scan *scan);

/* Describes the listed frames of each stack, whose indices must increase. Release `selected`
 * whatever it returns. */
bool scan_select(const struct scan *scan, const struct index_list frames[STACK_KINDS],
                 struct scan *selected, struct error *error);

/* Collective. Copies rank 0's scan to the zeroed scans of the other ranks. */
bool scan_broadcast(const struct comm *comm, struct scan *scan, struct error *error);
