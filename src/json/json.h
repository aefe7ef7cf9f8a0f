/* JSON documents whose root is an object. They are written in valid UTF-8: other bytes of a string
 * become U+FFFD, and a member NAME then has its exact bytes in NAME_base64, from which json_parse
 * restores it. */
#pragma once

#include "base/error.h"

#include <stddef.h>

constexpr int JSON_MAX_DEPTH = 4;

struct json;

/* Keeps its first failure for json_finish, so the calls between need no checks. */
struct json_writer {
    struct json *open_containers[JSON_MAX_DEPTH];
    size_t depth;
    bool has_failed;
};

struct json_writer json_begin();

/* These add to the object or array that was opened last. In an array, `name` is nullptr. */
void json_put_text(struct json_writer *writer, const char *name, const char *text);
void json_put_bool(struct json_writer *writer, const char *name, bool value);
void json_put_null(struct json_writer *writer, const char *name);
void json_open_object(struct json_writer *writer, const char *name);
void json_open_array(struct json_writer *writer, const char *name);
void json_close(struct json_writer *writer);

/* Round-trips exactly; null if it is not finite. */
void json_put_number(struct json_writer *writer, const char *name, double value);

/* The text, for free(). Releases the writer. */
char *json_finish(struct json_writer *writer, bool is_indented, struct error *error);

/* nullptr for text that is not JSON; the calls below treat that as an empty object. */
struct json *json_parse(const char *text);
void json_destroy(struct json *root);

/* nullptr, or NaN, for a member that is absent or of another type. */
const char *json_get_text(const struct json *object, const char *name);
double json_get_number(const struct json *object, const char *name);
const struct json *json_get_object(const struct json *object, const char *name);
bool json_is_true(const struct json *object, const char *name);
const struct json *json_get_element(const struct json *object, const char *array_name,
                                    size_t index);
