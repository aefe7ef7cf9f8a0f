/* Vo, Atwood and Drakopoulos (Opt. Express 26, 28396, 2018), algorithm 3: each column is sorted,
 * each rank takes the median of WINDOW columns, and the values go back to their projections.
 * Keys are [row][column][rank]: a value's bits, ordered as integers, above its index by angle. */

#define SORT_GROUP_SIZE 256
#define CHUNK_LENGTH 2048
#define COLUMNS_PER_ITEM 64

ulong encode_key(float value, int position)
{
    const uint bits = value == 0 ? 0 : as_uint(value);
    return upsample(bits >> 31 ? ~bits : bits | 0x80000000u, (uint)position);
}

float decode_key(ulong key)
{
    const uint bits = key >> 32;
    return as_float(bits >> 31 ? bits & 0x7fffffffu : ~bits);
}

void order_pair(ulong *low, ulong *high)
{
    const ulong minimum = min(*low, *high);
    *high = max(*low, *high);
    *low = minimum;
}

/* Three steps of a bitonic merge, between the eight keys that lie `stride` apart. The first step
 * of a merge pairs each key with its mirror image, so that every run stays ascending. */
void merge_eight(local ulong *keys, int item, int stride, int steps, bool is_mirrored)
{
    const int within = item & (stride - 1), first = (item - within) * 8;
    int positions[8];
    ulong elements[8];
#pragma unroll
    for (int i = 0; i < 8; i++) {
        const int position =
            first +
            (is_mirrored && i >= 4 ? (11 - i) * stride + stride - 1 - within : i * stride + within);
        positions[i] = position + position / 16; /* spreads strided keys over the banks */
        elements[i] = keys[positions[i]];
    }
    if (steps > 2) {
#pragma unroll
        for (int i = 0; i < 4; i++)
            order_pair(&elements[i], &elements[i + 4]);
    }
#pragma unroll
    for (int i = 0; i < 2 && is_mirrored; i++) {
        const ulong key = elements[4 + i];
        const int position = positions[4 + i];
        elements[4 + i] = elements[7 - i], positions[4 + i] = positions[7 - i];
        elements[7 - i] = key, positions[7 - i] = position;
    }
    if (steps > 1) {
#pragma unroll
        for (int i = 0; i < 4; i++)
            order_pair(&elements[i + (i & 2)], &elements[i + (i & 2) + 2]);
    }
#pragma unroll
    for (int i = 0; i < 8; i += 2) {
        order_pair(&elements[i], &elements[i + 1]);
        keys[positions[i]] = elements[i];
        keys[positions[i + 1]] = elements[i + 1];
    }
}

/* Each group sorts up to CHUNK projections of one column. */
kernel void sort_chunks(global const float *sinograms, long origin, int projection_count,
                        int column_count, global const int *angle_order, global ulong *keys)
{
    local ulong chunk[CHUNK_LENGTH + CHUNK_LENGTH / 16];
    const int item = get_local_id(0), column = get_group_id(0);
    const int first = get_global_id(1) * CHUNK_LENGTH,
              count = min(CHUNK_LENGTH, projection_count - first);
    const long row = get_global_id(2);
    const int level_count = max(32 - (int)clz(count - 1), 3), item_count = 1 << (level_count - 3);
    sinograms += origin + row * projection_count * column_count + column;

    if (item < item_count) {
        ulong elements[8];
#pragma unroll
        for (int i = 0; i < 8; i++) {
            const int position = first + item + i * item_count;
            elements[i] =
                position < first + count
                    ? encode_key(sinograms[(long)angle_order[position] * column_count], position)
                    : ULONG_MAX;
        }
#pragma unroll
        for (int round = 0; round < 8; round++)
#pragma unroll
            for (int i = round % 2; i < 7; i += 2)
                order_pair(&elements[i], &elements[i + 1]);
#pragma unroll
        for (int i = 0; i < 8; i++)
            chunk[item * 8 + item / 2 + i] = elements[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int level = 4, left = 4; level <= level_count;) {
        if (item < item_count && left == level)
            merge_eight(chunk, item, 1 << (left - 3), 3, true);
        else if (item < item_count)
            merge_eight(chunk, item, 1 << max(left - 3, 0), left, false);
        left = left > 3 ? left - 3 : ++level;
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    keys += (row * column_count + column) * projection_count + first;
    for (int i = item; i < count; i += SORT_GROUP_SIZE)
        keys[i] = chunk[i + i / 16];
}

/* Keys are unique, so each finds its index by counting the smaller ones in the other run. */
kernel void merge_runs(global const ulong *keys, int projection_count, int run,
                       global ulong *merged)
{
    const int i = get_global_id(0);
    if (i >= projection_count)
        return;
    const long line = (get_global_id(2) * get_global_size(1) + get_global_id(1)) * projection_count;
    const ulong key = keys[line + i];
    const int other = min((i / run ^ 1) * run, projection_count);
    int low = other, high = min(other + run, projection_count);
    while (low < high) {
        const int middle = (low + high) / 2;
        if (keys[line + middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    merged[line + i / (2 * run) * (2 * run) + i % run + low - other] = key;
}

/* Swaps one value of a sorted window for another, without indexing it. */
void slide_window(float window[WINDOW], float removed, float inserted)
{
    float below = -INFINITY;
#pragma unroll
    for (int i = 0; i < WINDOW - 1; i++) {
        const float kept = window[i] < removed ? window[i] : window[i + 1];
        window[i] = fmax(below, fmin(kept, inserted));
        below = kept;
    }
    window[WINDOW - 1] = fmax(below, inserted);
}

kernel void smooth_ranks(global float *sinograms, long origin, int projection_count,
                         int column_count, global const int *angle_order, global const ulong *keys)
{
    const int rank = get_global_id(0), first = get_global_id(1) * COLUMNS_PER_ITEM;
    if (rank >= projection_count)
        return;
    const long start = (long)get_global_id(2) * column_count * projection_count;
    keys += start + rank;
    sinograms += origin + start;

    float window[WINDOW];
#pragma unroll
    for (int i = 0; i < WINDOW; i++)
        window[i] = INFINITY;
#define KEY_AT(x) keys[(long)reflect_index(x, 0, column_count) * projection_count]
    for (int x = first - (WINDOW - 1); x < min(first + COLUMNS_PER_ITEM, column_count); x++) {
        slide_window(window, x > first ? decode_key(KEY_AT(x - WINDOW / 2 - 1)) : INFINITY,
                     decode_key(KEY_AT(x + WINDOW / 2)));
        if (x >= first)
            sinograms[(long)angle_order[(uint)KEY_AT(x)] * column_count + x] = window[WINDOW / 2];
    }
}

/* Subtracts the median of WINDOW columns from each of `line_count` lines. */
kernel void subtract_medians(global const float *values, int line_count, int column_count,
                             global float *residuals)
{
    const int first = get_global_id(1) * COLUMNS_PER_ITEM;
    if (get_global_id(0) >= line_count)
        return;
    values += get_global_id(0) * column_count;
    residuals += get_global_id(0) * column_count;

    float window[WINDOW];
#pragma unroll
    for (int i = 0; i < WINDOW; i++)
        window[i] = INFINITY;
#define VALUE_AT(x) values[reflect_index(x, 0, column_count)]
    for (int x = first - (WINDOW - 1); x < min(first + COLUMNS_PER_ITEM, column_count); x++) {
        slide_window(window, x > first ? VALUE_AT(x - WINDOW / 2 - 1) : INFINITY,
                     VALUE_AT(x + WINDOW / 2));
        if (x >= first)
            residuals[x] = values[x] - window[WINDOW / 2];
    }
}
