#include "cli/scan_report.h"

#include "center/consistency.h"
#include "driver/normalization.h"
#include "input/format/frame_files.h"
#include "input/frame_validation.h"
#include "input/scan_open.h"
#include "scan/angles.h"
#include "scan/optics.h"
#include "json/json.h"

#include <stdio.h>
#include <stdlib.h>

struct quantity_field {
    const char *key, *label, *unit;
    const struct quantity *quantity;
};

struct scan_report {
    struct optics optics;
    const char *file;
    struct scan_reader scan_reader;
    struct frame_subset valid;
    const struct scan *scan; /* the last selection of frames that could be made */
    struct angle_summary angles;
    struct quantity_field quantities[3];
};

static void print_stack(const struct scan_reader *scan_reader, const struct scan *scan,
                        enum stack_kind stack)
{
    const struct frame_list *list = &scan_reader->lists[stack];
    printf("%-13s", stack_get_name(stack));
    if (list->count == 0) {
        puts("none");
        return;
    }
    printf("%zu x %zu x %zu %s, from %s\n%-13s%s\n", scan->stacks[stack].frame_count,
           list->row_count, list->column_count, dtype_get_name(list->dtype).text, list->name, "",
           list->storage);
    struct file_sequence sequence;
    for (size_t index = 0;
         frame_files_find_sequence(scan_reader, scan, stack, &index, &sequence);) {
        const bool is_one_file = sequence.first_path == sequence.last_path;
        printf("%-13s%zu in %s%s%s\n", "", sequence.frame_count, sequence.first_path,
               is_one_file ? "" : " to ", is_one_file ? "" : sequence.last_path);
    }
    if (stack == STACK_FLATS && scan->flat_group_count > 1)
        printf("%-13s%zu groups, interpolated by frame position\n", "", scan->flat_group_count);
    if (stack == STACK_FLATS && scan->flat_exposure != 1)
        printf("%-13sexposed %.6g times as long as the projections\n", "", scan->flat_exposure);
}

static void print_text(const struct scan_report *report)
{
    const struct scan_reader *scan_reader = &report->scan_reader;
    const struct angle_summary *angles = &report->angles;
    printf("%-13s%s\n%-13s%s%s%s\n", "file", report->file, "layout", scan_reader->format_name,
           *scan_reader->entry ? ", at " : "", scan_reader->entry);
    for (enum stack_kind stack = STACK_KINDS; stack-- > 0;)
        print_stack(scan_reader, report->scan, stack);
    for (size_t i = 0; i < scan_reader->ignored_files.count; i++)
        printf("%-13s%s\n", i == 0 ? "ignored" : "", scan_reader->ignored_files.paths[i]);
    if (*scan_reader->angle_source)
        printf("%-13s%.6g to %.6g degrees, in steps of %.6g, from %s\n", "angles", angles->first,
               angles->last, angles->step, scan_reader->angle_source);
    else
        printf("%-13snone\n", "angles");
    const char *first_path = frame_files_get_end_path(scan_reader, report->scan, false),
               *last_path = frame_files_get_end_path(scan_reader, report->scan, true);
    if (*scan_reader->angle_source && first_path && last_path)
        printf("%-13s%.6g for %s\n%-13s%.6g for %s\n", "", angles->first, first_path, "",
               angles->last, last_path);
    if (scan_reader->scan.is_mirrored || scan_reader->is_upside_down)
        printf("%-13s%s%s%s\n", "flipped", scan_reader->scan.is_mirrored ? "left-right" : "",
               scan_reader->scan.is_mirrored && scan_reader->is_upside_down ? " and " : "",
               scan_reader->is_upside_down ? "up-down" : "");
    if (report->scan->column_count < scan_reader->scan.column_count)
        printf("%-13s%zu,%zu, from input.columns\n", "columns", report->scan->first_column,
               report->scan->first_column + report->scan->column_count);
    if (scan_reader->scan.is_half_acquisition)
        printf("%-13shalf acquisition\n", "scan type");
    for (size_t i = 0; i < COUNT_OF(report->quantities); i++) {
        const struct quantity_field *field = &report->quantities[i];
        if (field->quantity->value > 0)
            printf("%-13s%.6g %s, from %s\n", field->label, field->quantity->value, field->unit,
                   field->quantity->source);
        else
            printf("%-13sunknown\n", field->label);
    }
    if (scan_reader->problem_count == 0)
        printf("%-13snone\n", "problems");
    for (size_t i = 0; i < scan_reader->problem_count; i++)
        printf("%-13s%s\n", "problem", scan_reader->problems[i].message);
}

/* Opens an object if `is_present`, and otherwise writes null. */
static bool open_object_or_null(struct json_writer *json, const char *name, bool is_present)
{
    if (is_present)
        json_open_object(json, name);
    else
        json_put_null(json, name);
    return is_present;
}

static void put_stack(struct json_writer *json, const struct scan_reader *scan_reader,
                      const struct scan *scan, enum stack_kind stack)
{
    const struct frame_list *list = &scan_reader->lists[stack];
    if (!open_object_or_null(json, stack_get_name(stack), list->count > 0))
        return;
    json_put_text(json, "source", list->name);
    json_put_number(json, "frames", (double)scan->stacks[stack].frame_count);
    json_put_number(json, "rows", (double)list->row_count);
    json_put_number(json, "columns", (double)list->column_count);
    json_put_text(json, "type", dtype_get_name(list->dtype).text);
    json_put_text(json, "storage", list->storage);
    struct file_sequence sequence;
    json_open_array(json, "files");
    for (size_t index = 0;
         frame_files_find_sequence(scan_reader, scan, stack, &index, &sequence);) {
        json_open_object(json, nullptr);
        json_put_text(json, "first", sequence.first_path);
        json_put_text(json, "last", sequence.last_path);
        json_put_number(json, "frames", (double)sequence.frame_count);
        json_close(json);
    }
    json_close(json);
    if (stack == STACK_FLATS) {
        json_put_number(json, "groups", (double)scan->flat_group_count);
        json_put_number(json, "relative_exposure", scan->flat_exposure);
    }
    json_close(json);
}

static void put_angles(struct json_writer *json, const char *source,
                       const struct angle_summary *angles)
{
    if (!open_object_or_null(json, "angles", *source))
        return;
    json_put_text(json, "source", source);
    json_put_number(json, "first", angles->first);
    json_put_number(json, "last", angles->last);
    json_put_number(json, "span", angles->span);
    json_put_number(json, "step", angles->step);
    json_close(json);
}

static void put_angle_files(struct json_writer *json, const struct scan_report *report)
{
    const struct scan_reader *scan_reader = &report->scan_reader;
    const char *first_path = frame_files_get_end_path(scan_reader, report->scan, false),
               *last_path = frame_files_get_end_path(scan_reader, report->scan, true);
    if (!open_object_or_null(json, "angle_files",
                             *scan_reader->angle_source && first_path && last_path))
        return;
    json_put_text(json, "first", first_path);
    json_put_text(json, "last", last_path);
    json_close(json);
}

static void put_quantity(struct json_writer *json, const struct quantity_field *field)
{
    if (!open_object_or_null(json, field->key, field->quantity->value > 0))
        return;
    json_put_number(json, "value", field->quantity->value);
    json_put_text(json, "unit", field->unit);
    json_put_text(json, "source", field->quantity->source);
    json_close(json);
}

static bool print_json(const struct scan_report *report, struct error *error)
{
    const struct scan_reader *scan_reader = &report->scan_reader;
    struct json_writer json = json_begin();
    json_put_text(&json, "file", report->file);
    json_put_text(&json, "layout", scan_reader->format_name);
    json_put_text(&json, "entry", scan_reader->entry);
    for (enum stack_kind stack = STACK_KINDS; stack-- > 0;)
        put_stack(&json, scan_reader, report->scan, stack);
    put_angles(&json, scan_reader->angle_source, &report->angles);
    put_angle_files(&json, report);
    json_open_array(&json, "ignored_files");
    for (size_t i = 0; i < scan_reader->ignored_files.count; i++)
        json_put_text(&json, nullptr, scan_reader->ignored_files.paths[i]);
    json_close(&json);
    json_put_bool(&json, "flipped_left_right", scan_reader->scan.is_mirrored);
    json_put_bool(&json, "flipped_up_down", scan_reader->is_upside_down);
    json_put_bool(&json, "half_acquisition", scan_reader->scan.is_half_acquisition);
    for (size_t i = 0; i < COUNT_OF(report->quantities); i++)
        put_quantity(&json, &report->quantities[i]);
    json_open_array(&json, "problems");
    for (size_t i = 0; i < scan_reader->problem_count; i++)
        json_put_text(&json, nullptr, scan_reader->problems[i].message);
    json_close(&json);

    char *text = json_finish(&json, true, error);
    if (!text)
        return false;
    puts(text);
    free(text);
    return true;
}

/* Records the problems that the valid frames' values show. */
static void check_frames(struct scan_report *report, const struct context *context,
                         const struct job *job)
{
    const struct frame_source *source = &report->valid.source;
    struct context local_context = *context;
    local_context.comm = nullptr;
    struct normalization_request request = {.job = job, .source = source, .local_source = source};
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++)
        request.local_frames[stack].end = source->scan->stacks[stack].frame_count;
    struct normalization normalization;
    struct error problem;
    const bool ok = scan_reader_record_problem(
        &report->scan_reader,
        normalization_create(&normalization, &local_context, &request, &problem), &problem);
    for (enum consistency_check check = 0; ok && check < CONSISTENCY_CHECKS; check++)
        scan_reader_record_problem(
            &report->scan_reader,
            consistency_check_run(check, context, &normalization.source, &job->input, &problem),
            &problem);
    normalization_release(&normalization);
}

static bool build_report(struct scan_report *report, const struct context *context,
                         const struct job *job, struct error *error)
{
    struct scan_reader *scan_reader = &report->scan_reader;
    struct error problem;
    if (!scan_reader_parse(scan_reader, context, job, error))
        return false;
    if (scan_reader->problem_count == 0 &&
        scan_reader_record_problem(
            scan_reader, select_valid_frames(scan_reader, &report->valid, &problem), &problem))
        check_frames(report, context, job);
    const struct scan *scan = report->valid.scan.angles          ? &report->valid.scan
                              : scan_reader->written.scan.angles ? &scan_reader->written.scan
                                                                 : &scan_reader->scan;
    report->scan = scan;
    report->optics = optics_resolve(scan, job);
    report->file = job->input.file;
    report->quantities[0] =
        (struct quantity_field){"pixel_size", "pixel size", "um", &report->optics.pixel_size};
    report->quantities[1] =
        (struct quantity_field){"energy", "energy", "keV", &report->optics.energy};
    report->quantities[2] =
        (struct quantity_field){"distance", "distance", "mm", &report->optics.distance};
    return !*scan_reader->angle_source ||
           angles_summarize(scan->angles, scan_get_projection_count(scan), &report->angles, error);
}

bool scan_report(const struct context *context, const struct job *job, bool as_json,
                 struct error *error)
{
    struct scan_report *report = allocate_array(1, sizeof *report, error);
    if (!report)
        return false;
    const bool ok =
        build_report(report, context, job, error) && (!as_json || print_json(report, error));
    if (ok && !as_json)
        print_text(report);
    frame_subset_release(&report->valid);
    scan_reader_release(&report->scan_reader);
    free(report);
    return ok;
}
