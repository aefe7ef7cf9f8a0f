#include "job/keys.h"

#include "base/text.h"

#include <string.h>

/* A key is named after its field, and does not compile if the field has another type. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FIELD(field, kind, c_type)                                                                 \
    .name = #field, .type = kind,                                                                  \
    .offset = _Generic(((struct job *)0)->field, c_type: offsetof(struct job, field))
/* NOLINTEND(bugprone-macro-parentheses) */
#define KEYWORDS(...) .keywords = ((const char *const[]){__VA_ARGS__, nullptr})

#define TEXT(field) FIELD(field, KEY_TEXT, char *), .placeholder = "NAME"
#define PATH(field, value_name) FIELD(field, KEY_PATH, char *), .placeholder = (value_name)
#define SOURCE(field) FIELD(field, KEY_SOURCE, char *), .placeholder = "SOURCE"
#define CHOICE(field, ...) FIELD(field, KEY_CHOICE, unsigned), KEYWORDS(__VA_ARGS__)
#define CHOICES(field, ...) FIELD(field, KEY_CHOICES, unsigned), KEYWORDS(__VA_ARGS__)
#define SWITCH(field) FIELD(field, KEY_SWITCH, bool), KEYWORDS("false", "true")
#define NUMBERS(value_name, ...) .placeholder = (value_name), .numbers = {__VA_ARGS__}
#define COUNT(field, ...) FIELD(field, KEY_COUNT, size_t), NUMBERS(__VA_ARGS__, .is_integer = true)
#define REAL(field, ...) FIELD(field, KEY_REAL, double), NUMBERS(__VA_ARGS__)
#define SETTING(field, ...) FIELD(field, KEY_SETTING, struct setting), NUMBERS(__VA_ARGS__)
#define RANGES(field) FIELD(field, KEY_INDEX_RANGES, struct index_ranges)
#define DEVICES(field) FIELD(field, KEY_DEVICES, struct device_selection)

#define BETWEEN(low, high) .minimum = (low), .maximum = (high)
#define POSITIVE_UP_TO(high) BETWEEN(0, high), .excludes_minimum = true
#define INDEX_RANGES BETWEEN(0, 1e9), .is_integer = true, .is_ascending = true

const struct key job_keys[] = {
    {PATH(input.file, "SCAN"), .letter = 'i', .identifies_input = true,
     .help = "The scan: an HDF5 or NeXus file, or a directory of TIFF, FITS or EDF frames."},
    {TEXT(input.entry), .identifies_input = true,
     .help = "The entry to read, when the file holds several scans."},
    {SOURCE(input.data), .identifies_input = true,
     .help = "Where the projections are, if not where the layout has them."},
    {SOURCE(input.flats), KEYWORDS("none"), .identifies_input = true,
     .help = "Where the flat fields are."},
    {SOURCE(input.darks), KEYWORDS("none"), .identifies_input = true,
     .help = "Where the dark fields are."},
    {SOURCE(input.image_key), .identifies_input = true,
     .help = "Where the kind of each frame is listed."},
    {SOURCE(input.angles), .identifies_input = true, .help = "Where the rotation angles are."},
    {CHOICE(input.angle_unit, "", "degrees", "radians", "mrad", "urad", "mdeg", "arcmin", "arcsec",
            "turns", "gon"),
     .identifies_input = true,
     .help = "The unit of the stored angles; else the file's attribute or header; else degrees."},
    {CHOICE(input.signal, "counts", "transmission", "attenuation"), .default_value = "counts",
     .identifies_input = true,
     .help = "What the projections hold: raw counts, flat-corrected transmission, or its -log."},
    {SETTING(input.flat_exposure, "RATIO", .count = 1, POSITIVE_UP_TO(1e6)),
     .identifies_input = true,
     .help = "The flats' exposure time divided by the projections'; else from the file; else 1."},
    {CHOICE(input.pages, "auto", "projections", "sinograms"), .default_value = "auto",
     .identifies_input = true, .help = "What each page of a TIFF, FITS or EDF input holds."},
    {SETTING(input.rows, "FIRST,END", .count = 2, INDEX_RANGES),
     .help = "The detector rows to reconstruct; else all."},
    {SETTING(input.columns, "FIRST,END", .count = 2, INDEX_RANGES), .identifies_input = true,
     .help = "The detector columns to use; else all. geometry.center still counts the whole "
             "detector's."},
    {SETTING(input.projections, "FIRST,END[,STEP]", .count = 3, INDEX_RANGES, .has_step = true),
     .identifies_input = true,
     .help = "The projections to use, counted in file order without flats and darks; else all."},
    {RANGES(input.exclude), .placeholder = "INDEX,FIRST:END,...", .identifies_input = true,
     .help = "Projections to leave out, counted in the same way, such as 17,130:132."},
    {COUNT(input.binning, "FACTOR", .count = 1, BETWEEN(1, 64)), .default_value = "1",
     .help = "Averages this many detector pixels in both directions."},
    {CHOICE(input.read, "scatter", "each"), .default_value = "scatter", .is_output_neutral = true,
     .identifies_input = true,
     .help = "Whether rank 0 reads the scan and sends it out, or each rank reads its own rows."},
    {PATH(input.scratch, "DIRECTORY"), .is_output_neutral = true,
     .help = "Holds a decoded scan that does not fit in memory; else the output's directory does."},
    {CHOICES(input.tolerate, "missing_angles", "blank_frames", "bad_pixels", "saturation",
             "inconsistent_views", "dim_frames"),
     .identifies_input = true,
     .help = "Signs of an unfinished or faulty scan to accept rather than refuse."},

    {SETTING(geometry.center, "COLUMN", .count = 1, BETWEEN(-1e9, 1e9), .allows_auto = true),
     .letter = 'c', .default_value = "auto",
     .help = "The centre of rotation at the detector's middle row, in unbinned columns. The "
             "middle of N columns is (N-1)/2."},
    {SETTING(geometry.angle_range, "FIRST,LAST", .count = 2, BETWEEN(-1e9, 1e9)),
     .identifies_input = true,
     .help = "The angles of the first and the last projection in degrees, with the others evenly "
             "between them. Replaces the file's angles."},
    {SETTING(geometry.tilt, "DEGREES", .count = 1, BETWEEN(-45, 45), .allows_auto = true),
     .default_value = "auto",
     .help = "The axis's tilt in the detector plane; positive if its column grows with the row. "
             "auto applies one that the data show clearly, and else 0."},
    {PATH(geometry.shifts, "FILE"), KEYWORDS("auto", "none"),
     .help = "A text file with each projection's horizontal and, optionally, vertical shift in "
             "pixels. auto estimates both from the data. Unset, the translations that the file "
             "records are applied where the data confirm them."},
    {CHOICE(geometry.field_of_view, "auto", "normal", "extended"), .default_value = "auto",
     .help = "An extended slice is twice as wide as the detector. auto chooses it for a full turn "
             "whose axis is over a tenth of the width off the middle, or that the file marks as a "
             "half acquisition."},
    {SETTING(geometry.pixel_size, "MICROMETRES", .count = 1, POSITIVE_UP_TO(1e9)),
     .help = "The size of an unbinned pixel at the sample; else from the file."},

    {CHOICE(preprocess.normalize, "auto", "none", "monitor", "air"), .default_value = "auto",
     .help = "Scales each projection to the flats' beam intensity. auto uses the file's monitor or "
             "ring current, then the air beside the sample, where they show a significant change."},
    {CHOICE(preprocess.outliers, "none", "median"), .default_value = "none",
     .help = "Replaces zingers and gamma spots in projections, flats and darks."},
    {CHOICE(preprocess.stripes, "none", "sorting", "all"), .default_value = "none",
     .help = "Removes the sinogram stripes that become rings. all spares tubes and rods around the "
             "axis."},
    {REAL(preprocess.stripe_strength, "FACTOR", .count = 1, BETWEEN(0, 2)), .default_value = "1",
     .help = "Scales the filter of stripes: all for dense and wide stripes; 0 disables it."},
    {CHOICE(preprocess.phase.method, "none", "paganin"), .default_value = "none",
     .help = "Single-distance phase retrieval."},
    {SETTING(preprocess.phase.delta_beta, "RATIO", .count = 1, POSITIVE_UP_TO(1e9)),
     .help = "The sample's delta/beta, which paganin needs. Larger values smooth more."},
    {SETTING(preprocess.phase.energy, "KEV", .count = 1, POSITIVE_UP_TO(1e4)),
     .help = "The photon energy in keV; else from the file."},
    {SETTING(preprocess.phase.distance, "MILLIMETRES", .count = 1, POSITIVE_UP_TO(1e9)),
     .help = "From the sample to the detector; else from the file."},

    {CHOICE(reconstruction.method, "direct", "fourier"), .default_value = "direct",
     .help = "Filtered back-projection, or Fourier gridding."},
    {CHOICE(reconstruction.filter, "ramp", "shepp-logan", "cosine", "hamming", "hann", "parzen"),
     .default_value = "ramp", .help = "From the sharpest to the smoothest."},
    {REAL(reconstruction.cutoff, "FRACTION", .count = 1, POSITIVE_UP_TO(1)), .default_value = "1",
     .help = "Where the filter ends, as a fraction of the Nyquist frequency."},
    {CHOICE(reconstruction.interpolation, "linear", "oversampled", "nearest"),
     .default_value = "linear",
     .help = "Between detector columns, for the direct method. oversampled takes the nearest "
             "quarter pixel."},
    {CHOICE(reconstruction.precision, "mixed", "single"), .default_value = "mixed",
     .help = "mixed sums in float32 and has 16-bit operands where that is faster; single is all "
             "float32."},
    {SETTING(reconstruction.region, "X0,X1,Y0,Y1", .count = 4, INDEX_RANGES),
     .help = "The part of the full slice to produce, in unbinned pixels; else all."},
    {CHOICE(reconstruction.mask, "none", "circle"), .default_value = "none",
     .help = "circle zeroes the corners of the slice."},

    {PATH(output.file, "OUT"), .letter = 'o', .default_value = DEFAULT_OUTPUT_STEM ".h5",
     .is_output_neutral = true,
     .help = "The volume; a directory for tiff. {scan} stands for the input's name without its "
             "extension, {entry} for the entry's name."},
    {CHOICE(output.format, "hdf5", "tiff"), .default_value = "hdf5",
     .help = "One HDF5 volume, or a directory with a TIFF file for each slice."},
    {CHOICE(output.layout, "single", "parts"), .default_value = "single",
     .help = "For hdf5: one file written collectively, or part files under a virtual dataset."},
    {CHOICE(output.dtype, "float32", "uint16", "uint8"), .default_value = "float32",
     .help = "The type of the voxels."},
    {SETTING(output.range, "LOW,HIGH", .count = 2, BETWEEN(-1e30, 1e30), .is_ascending = true,
             .allows_auto = true),
     .default_value = "auto",
     .help = "The values that the ends of an integer type stand for, in the whole volume."},
    {SWITCH(output.overwrite), .default_value = "false", .is_output_neutral = true,
     .help = "Lets a finished volume replace an earlier output of tomolith."},
    {SWITCH(output.preview), .default_value = "true", .is_output_neutral = true,
     .help = "Also writes an image of three slices, named as the output with the extension .png."},

    {CHOICE(device.type, "auto", "gpu", "cpu"), .default_value = "auto", .is_output_neutral = true,
     .help = "auto takes a GPU if there is one, else the CPU."},
    {DEVICES(device.select), .placeholder = "PLATFORM:DEVICE,...", .is_output_neutral = true,
     .help = "The device as 'tomolith devices' numbers it, or a list by node-local rank."},
    {CHOICE(device.fft, "auto", "vkfft", "clfft"), .default_value = "auto",
     .is_output_neutral = true,
     .help = "The FFT library. auto takes VkFFT if the program was built with it."},
    {CHOICE(device.kernel, "auto", "tensor", "local", "vector"), .default_value = "auto",
     .is_output_neutral = true,
     .help = "The direct method's back-projection kernel: for NVIDIA tensor cores, for any GPU, "
             "or for CPUs."},
    {SETTING(device.batch, "SLICES", .count = 1, BETWEEN(1, 1e9), .is_integer = true,
             .allows_auto = true),
     .default_value = "auto", .is_output_neutral = true,
     .help = "How many slices the device works on at once."},
    {SETTING(device.host_memory, "SIZE", .count = 1, BETWEEN(1, 1e18), .is_integer = true,
             .is_byte_size = true, .allows_auto = true),
     .default_value = "auto", .is_output_neutral = true,
     .help = "The memory that each rank may use, such as 8G or 512M. auto is its share of the "
             "cgroup's or the node's limit."},
};

static_assert(COUNT_OF(job_keys) == JOB_KEY_COUNT, "JOB_KEY_COUNT must follow the table");

const struct key *key_find(const char *name)
{
    for (size_t i = 0; i < JOB_KEY_COUNT; i++)
        if (strcmp(job_keys[i].name, name) == 0)
            return &job_keys[i];
    return nullptr;
}

bool key_is_in_section(const struct key *key, const char *section)
{
    const size_t length = strlen(section);
    return strncmp(key->name, section, length) == 0 && key->name[length] == '.';
}

const struct key *key_find_in_section(const char *section)
{
    for (size_t i = 0; i < JOB_KEY_COUNT; i++)
        if (key_is_in_section(&job_keys[i], section))
            return &job_keys[i];
    return nullptr;
}

static const char *get_leaf_name(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

const struct key *key_find_nearest(const char *name)
{
    const struct key *nearest = job_keys;
    size_t min_score = SIZE_MAX;
    for (size_t i = 0; i < JOB_KEY_COUNT; i++) {
        const size_t full_distance = text_get_edit_distance(name, job_keys[i].name);
        /* The correct leaf name in the wrong section counts as one edit. */
        const size_t leaf_distance =
            1 + text_get_edit_distance(get_leaf_name(name), get_leaf_name(job_keys[i].name));
        const size_t score =
            size_min(full_distance, leaf_distance) * KEY_NAME_BYTES + full_distance;
        if (score < min_score) {
            min_score = score;
            nearest = &job_keys[i];
        }
    }
    return nearest;
}

struct key_syntax key_get_syntax(const struct key *key)
{
    struct key_syntax syntax;
    text_format(syntax.text, sizeof syntax.text, "%s%s", key->placeholder ? key->placeholder : "",
                key->numbers.allows_auto ? "|auto" : "");
    const char *separator = key->type == KEY_CHOICES ? "," : "|";
    for (const char *const *keyword = key->keywords; keyword && *keyword; keyword++)
        text_append(syntax.text, sizeof syntax.text, "%s%s", *syntax.text ? separator : "",
                    *keyword);
    return syntax;
}
