#include "cli/mpi_runtime.h"

#include "base/sizes.h"
#include "cli/console.h"
#include "cli/mpi_interposer.h"
#include "cli/slurm.h"
#include "comm/comm_mpi.h"

#include <stdlib.h>
#include <string.h>

/* nullptr without a launcher. */
static const char *get_launcher_rank()
{
    static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"};
    if (slurm_is_rank_inherited())
        return nullptr;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (getenv(names[i]))
            return getenv(names[i]);
    return nullptr;
}

bool mpi_runtime_has_launcher()
{
    return get_launcher_rank() != nullptr;
}

bool mpi_runtime_is_secondary_rank()
{
    const char *rank_text = get_launcher_rank();
    return rank_text && strcmp(rank_text, "0") != 0;
}

/* The user's settings take precedence, except for OMPI_MCA_fcoll. */
static void set_open_mpi_defaults()
{
    /* Data sieving rewrites the gaps between a rank's regions, and before 4.1.7 does so without
     * locks. Setting fs_ufs_lock_algorithm instead would disable whole-file locking on NFS. */
    setenv("OMPI_MCA_fbtl_posix_write_datasieving", "0", 0);
    /* The aggregating collectives lose write errors, so that a full disk would leave holes in a
     * finished volume. No setting may choose them; whole slices gain nothing from them anyway. */
    setenv("OMPI_MCA_fcoll", "individual", 1);
    /* Shared file pointers are unused, and the default crashes on a path of over 230 bytes. */
    setenv("OMPI_MCA_sharedfp", "sm", 0);
    /* A collective write spins for the slowest rank, on a core that may have other work. */
    setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0);
}

bool mpi_runtime_start(struct context *context, struct error *error)
{
    static struct comm world;
    /* A single process needs no MPI, whose start probes every device and network. A Slurm task
     * can also initialize MPI only once, while a script in it may run several commands. */
    if (!mpi_runtime_has_launcher() || slurm_is_single_task())
        return slurm_check_tasks(1, error);
    int thread_level;
    set_open_mpi_defaults();
    if (MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &thread_level) != MPI_SUCCESS)
        return fail(error, STATUS_FAILED, "MPI could not start");
    world = comm_from_handle(MPI_COMM_WORLD);
    world.take_write_failure = mpi_interposer_take_write_failure;
    context->comm = &world;
    if (world.rank != 0)
        console_mute();
    if (thread_level < MPI_THREAD_FUNNELED)
        return fail(error, STATUS_FAILED, "this MPI library does not allow threads");
    return slurm_check_tasks(world.size, error);
}

void mpi_runtime_stop(struct context *context)
{
    if (context->comm)
        MPI_Finalize();
    context->comm = nullptr;
}
