/* Fuzzes the parsing of job files and command lines. An accepted job must survive a round trip
 * through YAML unchanged, and a rejected one must have an error message. */
#include "cli/arguments.h"
#include "job/yaml_read.h"
#include "job/yaml_write.h"

#include "fuzz.h"

#include <string.h>

static void check_result(bool ok, const struct job *job, struct error *error)
{
    if (!ok) {
        require_invalid_input_error(error);
        return;
    }
    static struct job reparsed;
    char *yaml = job_to_yaml(job, error);
    require_true(yaml != nullptr, error->message);
    job_set_defaults(&reparsed);
    require_true(job_parse_yaml(&reparsed, yaml, strlen(yaml), "stored", error), error->message);
    require_true(memcmp((const char *)job, (const char *)&reparsed, sizeof reparsed) == 0, yaml);
    free(yaml);

    char path[PATH_MAX];
    if (job_check(job, error) && job_get_output_path(job, job->input.entry, path, error))
        require_true(path[0] == '/', path);
}

/* Each line is one argument of the command line. */
static bool parse_flags(char *text, struct job *job, struct error *error)
{
    const struct command command = {
        .name = "fuzz",
        .takes_job = true,
        .flags = FLAGS({.name = "dry-run"}, {.name = "row", .letter = 'r', .value = "R"})};
    char *argv[256];
    size_t count = 0, row = 0;
    while (text && count < COUNT_OF(argv))
        argv[count++] = strsep(&text, "\n");
    struct arguments arguments;
    return arguments_parse(&arguments, &command, count, argv, error) &&
           arguments_get_count(&arguments, "row", 0, SIZE_MAX, &row, error) &&
           arguments_set_keys(&arguments, job, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct job job;
    struct error error = {};
    job_set_defaults(&job);
    if (size > 1 && data[0] == '-' && data[1] != ' ' &&
        memcmp(data, "---", size_min(size, 3)) != 0) {
        char *text = strndup((const char *)data, size);
        check_result(parse_flags(text, &job, &error), &job, &error);
        free(text);
    } else {
        const bool ok = job_parse_yaml(&job, (const char *)data, size, "job.yaml", &error);
        check_result(ok, &job, &error);
    }
    return 0;
}
