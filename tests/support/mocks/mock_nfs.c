/* Preloaded to make Open MPI detect NFS, and to report its write locks on standard error. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define REAL(function) ((typeof(function) *)dlsym(RTLD_NEXT, #function))

bool opal_path_nfs(const char *path, char **file_system_type);

bool opal_path_nfs(const char *path, char **file_system_type)
{
    const bool is_output = strstr(path, ".partial") != nullptr;
    if (file_system_type)
        *file_system_type = is_output ? strdup("nfs") : nullptr;
    return is_output;
}

int fcntl(int fd, int cmd, ...)
{
    va_list arguments;
    va_start(arguments, cmd);
    const struct flock *lock = va_arg(arguments, const struct flock *);
    va_end(arguments);
    if (cmd == F_SETLKW && lock->l_type == F_WRLCK)
        fputs(lock->l_start == 0 && lock->l_len == 0 ? "lock: file\n" : "lock: range\n", stderr);
    return REAL(fcntl)(fd, cmd, lock);
}
