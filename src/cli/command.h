/* A command is one file that defines a `struct command`, declared here and listed in
 * command_table.c. Its parsing, --help, completion and section of the man page all come from that
 * description. */
#pragma once

#include "base/context.h"
#include "job/job.h"
#include "job/keys.h"

struct arguments;

struct flag {
    const char *name; /* without the dashes */
    char letter;
    const char *value; /* the value's name in help; nullptr for a flag that takes none */
    const char *help;
};

/* For .flags and .sections. */
#define FLAGS(...) ((const struct flag[]){__VA_ARGS__, {}})
#define SECTIONS(...) ((const char *const[]){__VA_ARGS__, nullptr})

struct command {
    const char *name;
    const char *summary; /* one line, in lower case, without a full stop */
    const char *details; /* whole sentences, or nullptr */
    const char *operand; /* names the first operand, such as "SPOOL"; in [] if optional */
    bool takes_job;      /* [JOB.yaml] and every key */
    /* Without takes_job: the sections whose keys it takes as flags, such as SECTIONS("device"). */
    const char *const *sections;
    const struct flag *flags; /* its own; their letters take precedence over the keys' */
    bool is_local;            /* needs no MPI: under a launcher, only rank 0 runs it */
    /* Calls mpi_runtime_start, or launch_job, if it needs MPI. `main` reports the error, which must
     * be the same on every rank, and calls mpi_runtime_stop. */
    bool (*run)(struct context *context, const struct arguments *arguments, struct error *error);
};

extern const struct command bench_command;
extern const struct command center_command;
extern const struct command devices_command;
extern const struct command inspect_command;
extern const struct command phantom_command;
extern const struct command reconstruct_command;
extern const struct command serve_command;
extern const struct command status_command;
extern const struct command stop_command;
extern const struct command submit_command;
extern const struct command sweep_command;

static inline bool command_takes_key(const struct command *command, const struct key *key)
{
    for (const char *const *section = command->sections; section && *section; section++)
        if (key_is_in_section(key, *section))
            return true;
    return command->takes_job;
}
