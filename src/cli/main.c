#include "base/context.h"
#include "base/host.h"
#include "base/thread_pool.h"
#include "cli/arguments.h"
#include "cli/command_table.h"
#include "cli/console.h"
#include "cli/help.h"
#include "cli/mpi_runtime.h"
#include "cli/signals.h"
#include "h5/library.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool print_version(struct context *, const struct arguments *, struct error *)
{
    puts(PACKAGE_STRING);
    return true;
}

static bool parse_command_line(int argc, char **argv, struct arguments *arguments,
                               struct error *error)
{
    static const struct command version = {.name = "--version",
                                           .summary = "print the version",
                                           .is_local = true,
                                           .run = print_version};
    if (argc < 2)
        return fail(error, STATUS_INVALID, "no command is given; 'tomolith --help' lists them");
    const char *name = argv[1];
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0)
        name = "help";
    const struct command *command =
        strcmp(name, version.name) == 0 ? &version : command_find(name, error);
    return command && arguments_parse(arguments, command, (size_t)argc - 2, argv + 2, error);
}

static bool run_command(struct context *context, const struct arguments *arguments,
                        struct error *error)
{
    if ((arguments->is_help_requested || arguments->command->is_local) &&
        mpi_runtime_is_secondary_rank())
        return true;
    if (arguments->is_help_requested)
        help_print_command(arguments->command);
    else if (!arguments->command->run(context, arguments, error))
        return false;
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           fail(error, STATUS_FAILED, "cannot write to standard output");
}

/* Resolves relative names of external storage in the directory of the HDF5 file. No property list
 * reaches every dataset that HDF5 opens, so this must precede all threads and HDF5 calls. */
static void set_default_storage_prefix()
{
    const char *prefix = getenv("HDF5_EXTFILE_PREFIX");
    if (!prefix || !*prefix)
        setenv("HDF5_EXTFILE_PREFIX", "${ORIGIN}", 1);
}

int main(int argc, char **argv)
{
    struct arguments arguments;
    struct error error = {.status = STATUS_FAILED};
    set_default_storage_prefix();
    struct context context = {.pool = thread_pool_create(host_get_core_count(), &error),
                              .log = console_log,
                              .is_cancelled = signals_is_stop_requested};
    if (!context.pool) {
        console_print_error(&error);
        return (int)error.status;
    }
    if (mpi_runtime_is_secondary_rank())
        console_mute();
    const bool is_parsed = parse_command_line(argc, argv, &arguments, &error);
    const bool ok = is_parsed && run_command(&context, &arguments, &error);
    if (!ok)
        console_print_error(&error);
    const enum status status = ok ? STATUS_DONE : error.status;
    /* A launcher kills all ranks once one has failed, so the others wait for rank 0's message. */
    if (!is_parsed && mpi_runtime_has_launcher())
        mpi_runtime_start(&context, &error);
    h5_disable_error_printing();
    mpi_runtime_stop(&context);
    thread_pool_destroy(context.pool);
    return (int)status;
}
