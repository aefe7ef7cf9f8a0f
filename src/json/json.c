#include "json/json.h"

#include "base/base64.h"
#include "base/sizes.h"
#include "base/text.h"

#include <assert.h>
#include <cJSON.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct member_name {
    char text[128];
};

/* The member that holds the exact bytes of member `name`. */
static struct member_name get_base64_name(const char *name)
{
    struct member_name result;
    text_format(result.text, sizeof result.text, "%s_base64", name);
    return result;
}

struct json_writer json_begin()
{
    cJSON *root = cJSON_CreateObject();
    return (struct json_writer){.open_containers = {(struct json *)root}, .has_failed = !root};
}

static struct json *add_item(struct json_writer *writer, const char *name, cJSON *item)
{
    cJSON *parent = (cJSON *)writer->open_containers[writer->depth];
    if (name ? cJSON_AddItemToObject(parent, name, item) : cJSON_AddItemToArray(parent, item))
        return (struct json *)item;
    writer->has_failed = true;
    cJSON_Delete(item);
    return nullptr;
}

void json_put_text(struct json_writer *writer, const char *name, const char *text)
{
    struct error error; /* cJSON_CreateString fails for nullptr, which json_finish reports */
    char *valid_text = text_copy_as_utf8(text, &error);
    add_item(writer, name, cJSON_CreateString(valid_text));
    free(valid_text);
    if (!name || text_is_utf8(text))
        return;
    char *encoded = allocate_array(BASE64_SIZE(strlen(text)), 1, &error);
    if (encoded)
        base64_encode(text, encoded);
    add_item(writer, get_base64_name(name).text, cJSON_CreateString(encoded));
    free(encoded);
}

void json_put_bool(struct json_writer *writer, const char *name, bool value)
{
    add_item(writer, name, cJSON_CreateBool(value));
}

void json_put_null(struct json_writer *writer, const char *name)
{
    add_item(writer, name, cJSON_CreateNull());
}

/* cJSON's own formatting may lose the last bit. */
void json_put_number(struct json_writer *writer, const char *name, double value)
{
    add_item(writer, name, cJSON_CreateRaw(isfinite(value) ? format_number(value).text : "null"));
}

static void push_container(struct json_writer *writer, struct json *container)
{
    assert(writer->depth + 1 < JSON_MAX_DEPTH);
    writer->open_containers[++writer->depth] = container;
}

void json_open_object(struct json_writer *writer, const char *name)
{
    push_container(writer, add_item(writer, name, cJSON_CreateObject()));
}

void json_open_array(struct json_writer *writer, const char *name)
{
    push_container(writer, add_item(writer, name, cJSON_CreateArray()));
}

void json_close(struct json_writer *writer)
{
    assert(writer->depth > 0);
    writer->depth--;
}

char *json_finish(struct json_writer *writer, bool is_indented, struct error *error)
{
    const cJSON *root = (cJSON *)writer->open_containers[0];
    char *text = writer->has_failed ? nullptr : cJSON_PrintBuffered(root, BUFSIZ, is_indented);
    json_destroy(writer->open_containers[0]);
    *writer = (struct json_writer){.has_failed = true};
    if (!text)
        error_set(error, STATUS_FAILED, "out of host memory while writing JSON");
    return text;
}

/* Restores the strings of `object` that json_put_text altered. They only become shorter. */
static bool decode_strings(cJSON *object)
{
    for (cJSON *item = object->child; item; item = item->next) {
        const char *encoded =
            cJSON_IsString(item) && item->string
                ? json_get_text((struct json *)object, get_base64_name(item->string).text)
                : nullptr;
        if (encoded && !base64_decode(encoded, item->valuestring, strlen(item->valuestring) + 1))
            return false;
        if (!decode_strings(item))
            return false;
    }
    return true;
}

struct json *json_parse(const char *text)
{
    cJSON *root = cJSON_Parse(text);
    if (root && decode_strings(root))
        return (struct json *)root;
    cJSON_Delete(root);
    return nullptr;
}

void json_destroy(struct json *root)
{
    cJSON_Delete((cJSON *)root);
}

static const cJSON *get_member(const struct json *object, const char *name)
{
    return cJSON_GetObjectItemCaseSensitive((const cJSON *)object, name);
}

const char *json_get_text(const struct json *object, const char *name)
{
    return cJSON_GetStringValue(get_member(object, name));
}

double json_get_number(const struct json *object, const char *name)
{
    return cJSON_GetNumberValue(get_member(object, name));
}

const struct json *json_get_object(const struct json *object, const char *name)
{
    const cJSON *item = get_member(object, name);
    return cJSON_IsObject(item) ? (const struct json *)item : nullptr;
}

bool json_is_true(const struct json *object, const char *name)
{
    return cJSON_IsTrue(get_member(object, name));
}

const struct json *json_get_element(const struct json *object, const char *array_name, size_t index)
{
    return (const struct json *)cJSON_GetArrayItem(get_member(object, array_name), (int)index);
}
