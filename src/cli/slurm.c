#include "cli/slurm.h"

#include "base/text.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* 0 if unset. */
static size_t get_environment_number(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtoull(text, nullptr, 10) : 0;
}

/* Open MPI's or MPICH's. Its rank variables replace those of the enclosing step. */
static bool is_under_mpirun()
{
    return getenv("OMPI_COMM_WORLD_SIZE") || getenv("MPI_LOCALNRANKS");
}

/* Whether the step's task is an interactive shell under `srun --pty` that started this process. */
static bool is_under_interactive_shell()
{
    const pid_t task_pid = (pid_t)get_environment_number("SLURM_TASK_PID");
    if (!getenv("SLURM_PTY_PORT") || task_pid == getpid())
        return false;
    /* Steps started from that shell inherit SLURM_PTY_PORT, but their tasks are not session
     * leaders. getsid fails if the task is outside this PID namespace. */
    const pid_t task_session = getsid(task_pid);
    if (task_session != task_pid && task_session != -1)
        return false;
    /* Unlike a wrapper script, a shell with job control gives each command a process group, except
     * in a command substitution, where it makes the command ignore SIGTSTP. */
    struct sigaction action;
    return getpgrp() != task_pid ||
           (sigaction(SIGTSTP, nullptr, &action) == 0 && action.sa_handler == SIG_IGN);
}

/* sbatch and `srun --mpi=none` export the PMIx variables of the step in which they were called. */
static bool is_pmix_namespace_stale()
{
    static const char prefix[] = "slurm.pmix.";
    const char *actual = getenv("PMIX_NAMESPACE");
    /* The components of a heterogeneous job have separate job IDs, and share one namespace. */
    if (!actual || strncmp(actual, prefix, strlen(prefix)) != 0 || getenv("SLURM_HET_SIZE"))
        return false;
    char expected[64];
    text_format(expected, sizeof expected, "%s%zu.%zu", prefix,
                get_environment_number("SLURM_JOB_ID"), get_environment_number("SLURM_STEP_ID"));
    return strcmp(actual, expected) != 0;
}

bool slurm_is_rank_inherited()
{
    return !is_under_mpirun() && (is_under_interactive_shell() || is_pmix_namespace_stale());
}

bool slurm_is_single_task()
{
    return !is_under_mpirun() && get_environment_number("SLURM_STEP_NUM_TASKS") == 1 &&
           !getenv("SLURM_HET_SIZE");
}

bool slurm_check_tasks(size_t rank_count, struct error *error)
{
    const size_t task_count = get_environment_number("SLURM_STEP_NUM_TASKS");
    if (task_count == 0 || task_count == rank_count || is_under_mpirun() ||
        is_under_interactive_shell())
        return true;
    return fail(error, STATUS_INVALID,
                "Slurm started %zu tasks but the MPI size is %zu; join them with srun --mpi=pmix, "
                "or unset SLURM_STEP_NUM_TASKS if each task has a job of its own",
                task_count, rank_count);
}
