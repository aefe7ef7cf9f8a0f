#include "image/edf_read.h"

#include "base/file.h"
#include "base/sizes.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

constexpr size_t INITIAL_READ_BYTES = 4096;
constexpr size_t MAX_HEADER_BYTES = 256 * 1024UL;

static const struct {
    const char *names[6];
    enum dtype_class class;
    size_t byte_count;
} DATA_TYPES[] = {{{"UnsignedByte", "Unsigned8"}, DTYPE_UNSIGNED, 1},
                  {{"SignedByte", "Signed8"}, DTYPE_SIGNED, 1},
                  {{"UnsignedShort", "Unsigned16", "UnsignedShortInteger"}, DTYPE_UNSIGNED, 2},
                  {{"SignedShort", "Signed16"}, DTYPE_SIGNED, 2},
                  {{"UnsignedInteger", "Unsigned32", "UnsignedLong"}, DTYPE_UNSIGNED, 4},
                  {{"SignedInteger", "Signed32", "SignedLong"}, DTYPE_SIGNED, 4},
                  {{"Unsigned64"}, DTYPE_UNSIGNED, 8},
                  {{"Signed64"}, DTYPE_SIGNED, 8},
                  {{"FloatValue", "Float", "FloatIEEE32", "Float32"}, DTYPE_FLOAT, 4},
                  {{"DoubleValue", "Double", "FloatIEEE64", "DoubleIEEE64"}, DTYPE_FLOAT, 8}};

struct span {
    const char *start, *end;
};

struct value {
    char text[64]; /* empty if the key is absent */
};

static struct value copy_trimmed(const char *start, const char *end)
{
    struct value value;
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (start < end && isspace((unsigned char)end[-1]))
        end--;
    text_format(value.text, sizeof value.text, "%.*s",
                (int)size_min((size_t)(end - start), sizeof value.text), start);
    return value;
}

static struct value find_value(struct span statements, const char *key)
{
    for (const char *start = statements.start, *end; start < statements.end; start = end + 1) {
        for (end = start; end < statements.end && *end != ';' && *end != '\n';)
            end++;
        const char *equals = memchr(start, '=', (size_t)(end - start));
        if (equals && strcasecmp(copy_trimmed(start, equals).text, key) == 0)
            return copy_trimmed(equals + 1, end);
    }
    return (struct value){};
}

/* An absent key leaves `size` unchanged. */
static bool parse_size(struct span statements, const char *key, size_t *size, struct error *error)
{
    const struct value value = find_value(statements, key);
    if (value.text[strspn(value.text, "0123456789")])
        return fail(error, STATUS_INVALID, "its %s is '%s'; expected an unsigned integer", key,
                    value.text);
    if (*value.text)
        *size = strtoull(value.text, nullptr, 10);
    return true;
}

static bool parse_data_type(struct span statements, struct dtype *dtype, struct error *error)
{
    const struct value type = find_value(statements, "DataType");
    const struct value order = find_value(statements, "ByteOrder");
    const bool big_endian = strcasecmp(order.text, "HighByteFirst") == 0;
    for (size_t i = 0; i < COUNT_OF(DATA_TYPES); i++)
        for (const char *const *name = DATA_TYPES[i].names; *name; name++)
            if (strcasecmp(*name, type.text) == 0) {
                const size_t byte_count = DATA_TYPES[i].byte_count;
                *dtype =
                    (struct dtype){DATA_TYPES[i].class, byte_count, byte_count > 1 && big_endian};
                return byte_count == 1 || big_endian ||
                       strcasecmp(order.text, "LowByteFirst") == 0 ||
                       fail(error, STATUS_INVALID,
                            "its ByteOrder is '%s'; expected LowByteFirst or HighByteFirst",
                            order.text);
            }
    return fail(error, STATUS_INVALID,
                "its samples have the DataType '%s', which is not supported; expected integers or "
                "floats of 8 to 64 bits",
                type.text);
}

static bool check_storage(struct span statements, struct error *error)
{
    const struct value compression = find_value(statements, "Compression");
    if (*compression.text && strncasecmp(compression.text, "No", 2) != 0)
        return fail(error, STATUS_INVALID, "its Compression is '%s'; only uncompressed EDF is read",
                    compression.text);
    return !*find_value(statements, "EDF_BinaryFileName").text ||
           fail(error, STATUS_INVALID,
                "its pixels are in another file (EDF_BinaryFileName), which is not supported");
}

static bool parse_statements(struct span statements, struct edf_header *header, struct error *error)
{
    struct frame_page *page = &header->page;
    if (*find_value(statements, "EDF_DataFormatVersion").text &&
        !*find_value(statements, "Dim_1").text)
        return true;
    header->frame_count = 1;
    page->compression = "uncompressed";
    if (!check_storage(statements, error) || !parse_data_type(statements, &page->dtype, error) ||
        !parse_size(statements, "Dim_1", &page->column_count, error) ||
        !parse_size(statements, "Dim_2", &page->row_count, error) ||
        !parse_size(statements, "Dim_3", &header->frame_count, error))
        return false;
    const size_t pixel_bytes = size_multiply(frame_page_count_bytes(page), header->frame_count);
    header->data_bytes = pixel_bytes;
    if (!parse_size(statements, "Size", &header->data_bytes, error) ||
        !parse_size(statements, "EDF_BinarySize", &header->data_bytes, error))
        return false;
    /* Some writers mean 64 bits by "Long": their Size is twice the expected one. */
    return (pixel_bytes > 0 && header->data_bytes >= pixel_bytes &&
            (header->data_bytes != size_multiply(pixel_bytes, 2) ||
             !strcasestr(find_value(statements, "DataType").text, "Long"))) ||
           fail(error, STATUS_INVALID,
                "its Size of %zu bytes does not match Dim_1 = %zu, Dim_2 = %zu and %zu frames of "
                "%zu-byte samples",
                header->data_bytes, page->column_count, page->row_count, header->frame_count,
                page->dtype.bytes);
}

/* The length up to the line end after the closing brace; 0 if `bytes` holds none. */
static size_t measure_header(const char *bytes, size_t byte_count)
{
    for (size_t i = 1; i < byte_count; i++)
        if (bytes[i] == '\n' &&
            (bytes[i - 1] == '}' || (i > 1 && bytes[i - 1] == '\r' && bytes[i - 2] == '}')))
            return i + 1;
    return 0;
}

bool edf_parse_header(const char *bytes, size_t byte_count, struct edf_header *header,
                      struct error *error)
{
    *header = (struct edf_header){.header_bytes = measure_header(bytes, byte_count)};
    size_t start = 0;
    while (start < header->header_bytes && isspace((unsigned char)bytes[start]))
        start++;
    if (start == header->header_bytes || bytes[start] != '{')
        return fail(error, STATUS_INVALID,
                    "it is truncated, damaged or not EDF: expected a header in braces, of at most "
                    "%zu bytes",
                    MAX_HEADER_BYTES);
    return parse_statements((struct span){bytes + start + 1, bytes + header->header_bytes - 1},
                            header, error);
}

static bool read_header(const struct frame_file *file, size_t offset, struct edf_header *header,
                        struct error *error)
{
    const size_t max_byte_count = size_min(file->byte_count - offset, MAX_HEADER_BYTES);
    size_t byte_count = size_min(max_byte_count, INITIAL_READ_BYTES);
    for (;; byte_count = size_min(2 * byte_count, max_byte_count)) {
        char *bytes = allocate_array(byte_count, 1, error);
        bool ok =
            bytes && file_read_at(file->descriptor, file->path, bytes, byte_count, offset, error);
        const bool is_done =
            !ok || byte_count == max_byte_count || measure_header(bytes, byte_count);
        if (ok && is_done && !edf_parse_header(bytes, byte_count, header, error))
            ok = fail_with_context(error, "%s, at byte %zu", file->path, offset);
        free(bytes);
        if (is_done)
            return ok;
    }
}

bool edf_describe_pages(const struct frame_file *file, struct frame_pages *list,
                        struct error *error)
{
    size_t offset = 0;
    do {
        struct edf_header header = {};
        if (!read_header(file, offset, &header, error))
            return false;
        offset += header.header_bytes;
        if (!frame_file_check_extent(file, offset, header.data_bytes, error))
            return false;
        for (size_t i = 0; i < header.frame_count; i++) {
            header.page.pixel_offset = offset + i * frame_page_count_bytes(&header.page);
            if (!frame_pages_append(list, file, header.page, error))
                return false;
        }
        offset += header.data_bytes;
    } while (offset < file->byte_count || list->count == 0);
    return true;
}
