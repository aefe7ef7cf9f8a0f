#include "cli/job_file.h"
#include "service/job_status.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

/* Replaces control characters, which would break the table's columns or rows. */
static void print_name(const char *name)
{
    putchar('\t');
    for (name = name ? name : "-"; *name; name++)
        putchar(iscntrl((unsigned char)*name) ? '?' : *name);
}

static void print_number(bool is_known, double number)
{
    if (is_known && !isnan(number))
        printf("\t%.2f", number);
    else
        printf("\t-");
}

static void print_row(const struct job_status_row *row, bool has_job_column)
{
    const bool is_complete = row->output_path && row->state.is_complete;
    const bool is_started = is_complete || (row->output_path && row->state.resumed_slice_count > 0);
    printf("%s", !row->output_path ? "refused"
                 : is_complete     ? "complete"
                 : is_started      ? "partial"
                                   : "new");
    print_number(is_started, row->state.stored.center);
    print_number(is_started, row->state.stored.center_confidence);
    print_name(row->scan);
    print_name(row->output_path);
    if (has_job_column)
        print_name(row->job_name);
    putchar('\n');
}

static void print_table(const struct job_status *table, bool has_job_column)
{
    printf("state\tcenter\tconfidence\tscan\toutput%s\n", has_job_column ? "\tjob" : "");
    for (size_t i = 0; i < table->row_count; i++)
        print_row(&table->rows[i], has_job_column);
}

static bool run_status_command(struct context *context, const struct arguments *arguments,
                               struct error *error)
{
    struct job job;
    if (!job_file_read(context, arguments, &job, error))
        return false;
    const struct key_set given_keys = arguments_get_given_keys(arguments);
    const char *jobs_directory = arguments_get_text(arguments, "write-jobs");
    struct job_status table;
    bool ok = job_status_create(&table, context, &job, &given_keys,
                                arguments_get_text(arguments, "list"), error) &&
              (!jobs_directory || job_status_write_jobs(&table, jobs_directory, error));
    if (ok)
        print_table(&table, jobs_directory != nullptr);
    if (ok && table.refused_count > 0)
        ok = fail(error, STATUS_INVALID, "%zu of %zu scans cannot be run, for the reasons above",
                  table.refused_count, table.row_count);
    job_status_destroy(&table);
    return ok;
}

const struct command status_command = {
    .name = "status",
    .summary = "show a job's progress on one scan or many",
    .details = "Prints each scan's state (new, partial, complete or refused), centre, confidence "
               "and output, separated by tabs. Two scans with one output are refused.",
    .takes_job = true,
    .flags = FLAGS({.name = "list",
                    .value = "FILE",
                    .help = "names the scans, one on each line or ended by NULs"},
                   {.name = "write-jobs",
                    .value = "DIRECTORY",
                    .help = "write each unfinished scan's job there, and name it in a column"}),
    .is_local = true,
    .run = run_status_command,
};
