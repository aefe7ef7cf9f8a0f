#include "service/result.h"

#include "base/file.h"
#include "base/host.h"
#include "json/json.h"

#include <time.h>

static void put_result(struct json_writer *json, const struct job_result *result)
{
    json_put_text(json, "output", result->output_path);
    json_put_number(json, "center", result->resolved.center);
    json_put_number(json, "center_confidence", result->resolved.center_confidence);
    json_put_number(json, "tilt", result->resolved.tilt);
    json_put_number(json, "slices", (double)result->slice_count);
    json_put_number(json, "resumed_slices", (double)result->resumed_slice_count);
    json_put_bool(json, "already_complete", result->was_complete);
    json_put_number(json, "seconds", result->seconds);
}

static void put_provenance(struct json_writer *json, size_t rank_count)
{
    const time_t now = time(nullptr);
    struct tm calendar;
    char finished[32];
    strftime(finished, sizeof finished, "%FT%TZ", gmtime_r(&now, &calendar));
    json_put_text(json, "finished", finished);
    json_put_text(json, "host", host_get_name().text);
    json_put_number(json, "ranks", (double)rank_count);
}

char *result_to_json(const char *job_name, size_t rank_count, const struct job_result *result,
                     const struct error *failure, struct error *error)
{
    struct json_writer json = json_begin();
    json_put_text(&json, "job", job_name);
    json_put_text(&json, "status", result ? "done" : "failed");
    json_put_number(&json, "exit_status", result ? STATUS_DONE : failure->status);
    if (result)
        put_result(&json, result);
    else
        json_put_text(&json, "error", failure->message);
    put_provenance(&json, rank_count);
    return json_finish(&json, true, error);
}

bool result_from_json(const char *json, const char *path, char output[PATH_MAX],
                      struct error *error)
{
    struct json *result = json_parse(json);
    const char *output_path = json_get_text(result, "output");
    const char *cause = json_get_text(result, "error");
    const double status = json_get_number(result, "exit_status");
    bool ok;
    if (output_path)
        ok = path_format(output, error, "%s", output_path);
    else if (cause)
        ok = fail(error, status == STATUS_INVALID ? STATUS_INVALID : STATUS_FAILED, "%s", cause);
    else
        ok = fail(error, STATUS_FAILED, "%s is not a job's result", path);
    json_destroy(result);
    return ok;
}
