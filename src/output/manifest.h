/* The JSON text by which a later job recognises, resumes or replaces an output. It is stored in the
 * checkpoint log and in the finished output. */
#pragma once

#include "output/output_shape.h"
#include "output/output_types.h"

#define MANIFEST_DATASET_NAME "/entry/reconstruction/stamp"

constexpr int MANIFEST_VERSION = 1;

/* An empty manifest is all zero. */
struct manifest {
    char *job_yaml, *input_identity, *variant;
    struct output_shape shape;
    struct shifts shifts;
};

/* For free(). */
char *manifest_to_json(const struct output_request *request, const struct output_shape *shape,
                       struct error *error);

/* The error messages of these two are clauses, such as "its description is damaged". */
bool manifest_parse(const char *text, struct manifest *manifest, struct error *error);

/* The manifest is left empty if `path` is missing or an empty directory. Fails for anything else
 * that is not an output of tomolith. */
bool manifest_read(const char *path, struct manifest *manifest, struct error *error);

void manifest_clear(struct manifest *manifest);

/* Parses an output's stored job. One that predates preprocess.normalize was run with none, and
 * one that predates preprocess.stripe_strength ran `stripes: all` at a strength of 0. */
bool manifest_parse_job_yaml(const char *yaml, const char *name, struct job *job,
                             struct error *error);
bool manifest_parse_job(const struct manifest *manifest, struct job *job, struct error *error);

/* If false, `difference` gives the reason. */
bool manifest_matches_request(const struct manifest *manifest, const struct output_request *request,
                              struct error *difference);
