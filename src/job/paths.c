#include "job/paths.h"

#include "base/file.h"
#include "base/text.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* nullptr if the name's first component is not ~ or ~user; a shell does not expand it either. */
static const char *find_home_directory(const char *name)
{
    if (name[0] != '~')
        return nullptr;
    char user[256];
    text_format(user, sizeof user, "%.*s", (int)strcspn(name + 1, "/"), name + 1);
    const char *home = getenv("HOME");
    if (!*user && home && home[0] == '/')
        return home;
    const struct passwd *account = *user ? getpwnam(user) : getpwuid(getuid());
    return account ? account->pw_dir : nullptr;
}

/* Normalises lexically. `path` has no trailing slash, and its
 * first `resolved_bytes` bytes hold no symbolic link: only there can .. remove a component. */
static bool append_components(char path[PATH_MAX], size_t resolved_bytes, const char *name,
                              struct error *error)
{
    char joined[PATH_MAX];
    /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): strspn stops at the end */
    for (name += strspn(name, "/"); *name; name += strspn(name, "/")) {
        const size_t length = strcspn(name, "/");
        if (length == 2 && strncmp(name, "..", 2) == 0 && *path && strlen(path) <= resolved_bytes) {
            *strrchr(path, '/') = '\0';
            resolved_bytes = strlen(path);
        } else if (length != 1 || *name != '.') {
            if (!path_format(joined, error, "%s/%.*s", path, (int)length, name))
                return false;
            text_format(path, PATH_MAX, "%s", joined);
        }
        name += length;
    }
    return true;
}

bool path_make_absolute(const char *name, const char *directory, char path[PATH_MAX],
                        struct error *error)
{
    char working_directory[PATH_MAX];
    const char *home = find_home_directory(name);
    if (home) {
        directory = home;
        name += strcspn(name, "/");
    } else if (name[0] == '/') {
        directory = "";
    } else if (!directory) {
        directory = getcwd(working_directory, sizeof working_directory);
        if (!directory)
            return fail_errno(error, STATUS_INVALID, "cannot find the working directory for %s",
                              name);
    }
    path[0] = '\0';
    if (!append_components(path, 0, directory, error) ||
        !append_components(path, home ? 0 : strlen(path), name, error))
        return false;
    return *path || path_format(path, error, "/");
}
