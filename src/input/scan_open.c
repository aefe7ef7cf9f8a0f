#include "input/scan_open.h"

#include "base/text.h"
#include "input/column_selection.h"
#include "input/format/angle_parser.h"
#include "input/format/exchange.h"
#include "input/format/frame_directory.h"
#include "input/format/nxtomo.h"
#include "input/format/sinogram_check.h"
#include "input/format/stack_parser.h"
#include "input/format/translations.h"
#include "input/frame_validation.h"
#include "input/identity.h"
#include "input/projection_selection.h"

#include <stdlib.h>
#include <string.h>

/* In order of precedence. */
static const struct input_format *const INPUT_FORMATS[] = {
    &FRAME_FILES_FORMAT, &NXTOMO_FORMAT, &EXCHANGE_FORMAT, &UNDECLARED_NXTOMO_FORMAT};

/* `entry_name` is the entry's path, or that of a group that contains it. */
static bool matches_entry(const char *path, const char *entry_name)
{
    entry_name += strspn(entry_name, "/");
    size_t length = strlen(entry_name);
    while (length > 0 && entry_name[length - 1] == '/')
        length--;
    return length == 0 || (strncmp(path + 1, entry_name, length) == 0 &&
                           (path[length + 1] == '\0' || path[length + 1] == '/'));
}

static bool select_entry(struct scan_parser *parser, const struct listing *entries,
                         struct error *error)
{
    const char *entry_name = parser->job->input.entry;
    char names[2048] = "";
    size_t match_count = 0;
    for (size_t i = 0; i < entries->count; i++) {
        const char *path = entries->paths[i];
        text_append(names, sizeof names, "%s%s", i ? ", " : "", path);
        if (matches_entry(path, entry_name) && match_count++ == 0)
            text_format(parser->scan_reader->entry, PATH_MAX, "%s", path);
    }
    if (match_count == 0)
        return fail(error, STATUS_INVALID, "%s has no scan %s; set input.entry to one of %s",
                    parser->input.path, entry_name, names);
    return match_count == 1 ||
           fail(error, STATUS_INVALID, "%s holds %zu scans; choose one with input.entry: %s",
                parser->input.path, entries->count, names);
}

/* A volume's link at /exchange/data makes it look like a scan that lacks flats and angles. */
static bool check_not_a_volume(const struct h5_input *input, struct error *error)
{
    return strcmp(h5_input_read_text(input, "/entry/reconstruction/program").text, PACKAGE_NAME) !=
               0 ||
           fail(
               error, STATUS_INVALID,
               "%s is a reconstructed volume, not a scan; to run its job again, name it without -i",
               input->path);
}

static const struct input_format *find_format_by_path(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(INPUT_FORMATS); i++)
        if (INPUT_FORMATS[i]->matches_path && INPUT_FORMATS[i]->matches_path(path))
            return INPUT_FORMATS[i];
    return nullptr;
}

/* Leaves `*format` nullptr for a file in no known format, which the overrides may still open. */
static bool find_format_by_entries(struct scan_parser *parser, const struct input_format **format,
                                   struct error *error)
{
    const struct job_input *input = &parser->job->input;
    struct listing entries = {};
    bool ok = *input->data || check_not_a_volume(&parser->input, error);
    for (size_t i = 0; ok && !*format && i < COUNT_OF(INPUT_FORMATS); i++) {
        const struct input_format *candidate = INPUT_FORMATS[i];
        ok = !candidate->find_entries || candidate->find_entries(parser, &entries, error);
        *format = entries.count ? candidate : nullptr;
    }
    if (*input->data && !*input->entry && entries.count > 1)
        *format = nullptr;
    ok = ok && (!*format || select_entry(parser, &entries, error));
    listing_release(&entries);
    return ok;
}

static void set_entry_name(struct scan_reader *scan_reader)
{
    char *name = scan_reader->scan.entry;
    text_format(name, sizeof scan_reader->scan.entry, "%s",
                strlen(scan_reader->entry) > 1 ? scan_reader->entry + 1 : "entry");
    for (char *slash; (slash = strchr(name, '/'));)
        *slash = '_';
}

static bool describe_frames(struct scan_parser *parser, struct error *error)
{
    struct scan_reader *scan_reader = parser->scan_reader;
    struct error problem;
    if (!scan_reader_describe_frames(scan_reader, error))
        return false;
    if (scan_get_projection_count(&scan_reader->scan) > 0 &&
        !scan_reader_record_problem(scan_reader, parse_angles(parser, &problem), &problem))
        *scan_reader->angle_source = '\0';
    return true;
}

/* Needs the finished scan, identity included, because it derives another from it. */
static void check_frames(struct scan_reader *scan_reader, const struct job *job)
{
    struct error problem;
    const bool ok = check_column_selection(&scan_reader->scan, &job->input, &problem) &&
                    select_projections(scan_reader, &job->input, &problem) &&
                    select_written_frames(scan_reader, &problem);
    if (scan_reader_record_problem(scan_reader, ok, &problem))
        select_columns(&scan_reader->cropped, &scan_reader->written.source, &job->input);
    if (job->input.pages == PAGES_AUTO)
        scan_reader_record_problem(scan_reader, sinogram_check_pages(scan_reader, &problem),
                                   &problem);
}

static bool parse_input(struct scan_parser *parser, struct error *error)
{
    struct scan_reader *scan_reader = parser->scan_reader;
    const struct job_input *input = &parser->job->input;
    struct stat status;
    if (stat(input->file, &status) != 0)
        return fail_errno(error, STATUS_INVALID, "cannot open %s", input->file);
    const struct input_format *format = find_format_by_path(input->file);
    if (!format &&
        !(dataset_index_add_file(&scan_reader->dataset_index, input->file, nullptr, error) &&
          h5_input_open(&parser->input, input->file, error)))
        return false;
    const bool has_entry = format || find_format_by_entries(parser, &format, error);
    scan_reader->format_name = format ? format->name : "unknown";
    if (!scan_reader_record_problem(scan_reader, has_entry, error))
        return true;
    /* Not earlier: the search for entries also opens the files of other scans. */
    identity_track_linked_files(&scan_reader->dataset_index);
    if (format)
        format->describe(parser);
    set_entry_name(scan_reader);
    parse_stacks(parser, format);
    if (format && format->refine)
        format->refine(parser);
    check_stacks(parser);
    if (input->flat_exposure.state == SETTING_GIVEN)
        scan_reader->scan.flat_exposure = input->flat_exposure.value;
    if (input->signal != SIGNAL_COUNTS || strcmp(input->flats, "none") == 0) {
        scan_reader->scan.flat_exposure = 1;
        scan_reader->needs_open_beam = input->signal == SIGNAL_COUNTS;
    }
    return describe_frames(parser, error);
}

bool scan_reader_parse(struct scan_reader *scan_reader, const struct context *context,
                       const struct job *job, struct error *error)
{
    struct scan_parser *parser = allocate_array(1, sizeof *parser, error);
    if (!parser)
        return false;
    parser->job = job;
    parser->scan_reader = scan_reader;
    scan_reader->context = context;
    scan_reader->tolerate = job->input.tolerate;
    scan_reader->signal = job->input.signal;
    scan_reader->scan.flat_value = scan_reader->scan.flat_exposure = 1;
    bool ok = parse_input(parser, error);
    ok = identity_compute(&scan_reader->dataset_index, scan_reader->scan.identity,
                          sizeof scan_reader->scan.identity, error) &&
         ok;
    /* After the identity, which covers only files that every job on this scan depends on. */
    if (ok && scan_get_projection_count(&scan_reader->scan) > 0)
        translations_read(parser);
    h5_input_close(&parser->input);
    free(parser->layout.steps);
    free(parser->projection_indices);
    free(parser);
    if (ok && scan_get_projection_count(&scan_reader->scan) > 0)
        check_frames(scan_reader, job);
    return ok;
}

bool scan_reader_open(struct scan_reader *scan_reader, const struct context *context,
                      const struct job *job, struct error *error)
{
    if (!scan_reader_parse(scan_reader, context, job, error))
        return false;
    if (scan_reader->problem_count == 0)
        return true;
    *error = scan_reader->problems[0];
    for (size_t i = 1; i < scan_reader->problem_count; i++)
        text_append(error->message, sizeof error->message, ". Also, %s",
                    scan_reader->problems[i].message);
    return !strstr(error->message, job->input.file) &&
           fail_with_context(error, "%s", job->input.file);
}
