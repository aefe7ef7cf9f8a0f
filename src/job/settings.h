/* The settings of one reconstruction. A job is plain data: it can be copied and broadcast as bytes.
 * Each key is declared once, in keys.c; doc/keys.md is generated from that table. */
#pragma once

#include "base/sizes.h"
#include "job/device_selection.h"

#include <limits.h>

enum setting_state { SETTING_UNSET, SETTING_AUTO, SETTING_GIVEN };

/* One to four numbers, or a keyword instead. */
struct setting {
    enum setting_state state;
    union {
        double value;
        double values[4];
    };
};

constexpr int MAX_INDEX_RANGES = 64;

/* In the order given; they may overlap. */
struct index_ranges {
    size_t count;
    struct range ranges[MAX_INDEX_RANGES];
};

enum angle_unit {
    ANGLE_UNIT_UNSET,
    ANGLE_UNIT_DEGREES,
    ANGLE_UNIT_RADIANS,
    ANGLE_UNIT_MILLIRADIANS,
    ANGLE_UNIT_MICRORADIANS,
    ANGLE_UNIT_MILLIDEGREES,
    ANGLE_UNIT_ARCMINUTES,
    ANGLE_UNIT_ARCSECONDS,
    ANGLE_UNIT_TURNS,
    ANGLE_UNIT_GRADIANS
};
enum signal_kind { SIGNAL_COUNTS, SIGNAL_TRANSMISSION, SIGNAL_ATTENUATION };
enum page_kind { PAGES_AUTO, PAGES_PROJECTIONS, PAGES_SINOGRAMS };
enum read_mode { READ_SCATTER, READ_EACH };
enum tolerance {
    TOLERATE_MISSING_ANGLES = 1,
    TOLERATE_BLANK_FRAMES = 2,
    TOLERATE_BAD_PIXELS = 4,
    TOLERATE_SATURATION = 8,
    TOLERATE_INCONSISTENT_VIEWS = 16,
    TOLERATE_DIM_FRAMES = 32
};
enum field_of_view { FIELD_AUTO, FIELD_NORMAL, FIELD_EXTENDED };
enum normalize_method { NORMALIZE_AUTO, NORMALIZE_NONE, NORMALIZE_MONITOR, NORMALIZE_AIR };
enum outlier_method { OUTLIERS_NONE, OUTLIERS_MEDIAN };
enum stripe_method { STRIPES_NONE, STRIPES_SORTING, STRIPES_ALL };
enum phase_method { PHASE_NONE, PHASE_PAGANIN };
enum method_kind { METHOD_DIRECT, METHOD_FOURIER };
enum filter_kind {
    FILTER_RAMP,
    FILTER_SHEPP_LOGAN,
    FILTER_COSINE,
    FILTER_HAMMING,
    FILTER_HANN,
    FILTER_PARZEN
};
enum interpolation { INTERPOLATION_LINEAR, INTERPOLATION_OVERSAMPLED, INTERPOLATION_NEAREST };
enum precision { PRECISION_MIXED, PRECISION_SINGLE };
enum mask { MASK_NONE, MASK_CIRCLE };
enum file_format { FORMAT_HDF5, FORMAT_TIFF };
enum output_layout { LAYOUT_SINGLE, LAYOUT_PARTS };
enum voxel_type { VOXEL_FLOAT32, VOXEL_UINT16, VOXEL_UINT8 };
enum kernel_choice { KERNEL_AUTO, KERNEL_TENSOR, KERNEL_LOCAL, KERNEL_VECTOR };

constexpr int JOB_MAX_BYTES = 256000; /* of YAML */

/* Text is empty when unset. File names are absolute. */
struct job_input {
    char file[PATH_MAX], entry[PATH_MAX];
    /* "/path", "/other.h5::/path", a TIFF pattern or, for flats and darks, "none" */
    char data[PATH_MAX], flats[PATH_MAX], darks[PATH_MAX], image_key[PATH_MAX], angles[PATH_MAX];
    enum angle_unit angle_unit;
    enum signal_kind signal;
    struct setting flat_exposure; /* relative to the projections' */
    struct setting rows;          /* first, end */
    struct setting columns;       /* first, end */
    struct setting projections;   /* first, end, step */
    struct index_ranges exclude;
    enum page_kind pages;
    size_t binning;
    enum read_mode read;
    char scratch[PATH_MAX];
    unsigned tolerate; /* enum tolerance, or-ed */
};

struct job_geometry {
    struct setting center;      /* or auto */
    struct setting angle_range; /* first, last */
    struct setting tilt;        /* degrees, or auto */
    char shifts[PATH_MAX];      /* an absolute path, "auto", "none" or empty */
    enum field_of_view field_of_view;
    struct setting pixel_size; /* micrometres */
};

struct job_preprocess {
    enum normalize_method normalize;
    enum outlier_method outliers;
    enum stripe_method stripes;
    double stripe_strength;
    struct {
        enum phase_method method;
        struct setting delta_beta;
        struct setting energy;   /* keV */
        struct setting distance; /* millimetres */
    } phase;
};

struct job_reconstruction {
    enum method_kind method;
    enum filter_kind filter;
    double cutoff;
    enum interpolation interpolation;
    enum precision precision;
    struct setting region; /* x0, x1, y0, y1 */
    enum mask mask;
};

struct job_output {
    char file[PATH_MAX]; /* may contain {scan} and {entry} */
    enum file_format format;
    enum output_layout layout;
    enum voxel_type dtype;
    struct setting range; /* low, high; or auto */
    bool overwrite, preview;
};

struct job_device {
    enum device_type type;
    struct device_selection select;
    enum fft_library fft;
    enum kernel_choice kernel;
    struct setting batch;       /* slices, or auto */
    struct setting host_memory; /* bytes, or auto */
};

struct job {
    struct job_input input;
    struct job_geometry geometry;
    struct job_preprocess preprocess;
    struct job_reconstruction reconstruction;
    struct job_output output;
    struct job_device device;
};

static inline size_t voxel_type_get_bytes(enum voxel_type type)
{
    return type == VOXEL_FLOAT32 ? 4 : type == VOXEL_UINT16 ? 2 : 1;
}
