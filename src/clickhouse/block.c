#include "clickhouse/block.h"

#include "base/alloc.h"
#include "base/varint.h"

#include <errno.h>
#include <isa-l/igzip_lib.h>

/* A day is a partition, and current servers refuse an insert into more than 100 of them. */
#define MOST_DAYS 64
#define PACKED_STEP ((size_t)(256 * RS_KIB))

#define PUT_AS(out, type, value) rs_put_bytes(out, &(type){(type)(value)}, sizeof(type))

void rs_ch_block_open(struct rs_ch_block *block, struct rs_ch_server *server, const struct rs_ch_table *table)
{
    *block = (struct rs_ch_block){server, table, rs_alloc(table->column_count, sizeof *block->columns)};
}

void rs_ch_block_close(struct rs_ch_block *block)
{
    for (size_t i = 0; i < block->table->column_count; i++) {
        rs_out_free(&block->columns[i].prefix);
        rs_out_free(&block->columns[i].values);
    }
    free(block->columns);
    RS_VEC_FREE(&block->days);
    RS_VEC_FOR (packed, &block->packed) {
        rs_out_free(packed);
    }
    RS_VEC_FREE(&block->packed);
}

static void put_string(struct rs_out *out, const char *bytes, size_t length)
{
    rs_put_varint(out, length);
    rs_put_bytes(out, bytes, length);
}

static void put_terminated(struct rs_out *out, const char *text)
{
    put_string(out, text, text != NULL ? strlen(text) : 0);
}

/* ClickHouse's dates and times begin in 1970, and end within a century or so. */
static int64_t within_range(int64_t ns)
{
    const int64_t latest_ns = 49000 * RS_CH_DAY_NS;
    return RS_MIN(RS_MAX(ns, 0), latest_ns);
}

void rs_ch_put_date(struct rs_ch_block *block, int64_t ns)
{
    PUT_AS(&block->next++->values, uint16_t, within_range(ns) / RS_CH_DAY_NS);
}

void rs_ch_put_time(struct rs_ch_block *block, int64_t ns)
{
    PUT_AS(&block->next++->values, uint32_t, within_range(ns) / RS_SECOND);
}

void rs_ch_put_number(struct rs_ch_block *block, uint64_t value)
{
    PUT_AS(&block->next++->values, uint64_t, value);
}

void rs_ch_put_int(struct rs_ch_block *block, int64_t value, bool known)
{
    PUT_AS(&block->next->prefix, uint8_t, !known);
    PUT_AS(&block->next++->values, int64_t, known ? value : 0);
}

void rs_ch_put_decimal(struct rs_ch_block *block, double value, bool known)
{
    PUT_AS(&block->next->prefix, uint8_t, !known);
    PUT_AS(&block->next++->values, float, known ? value : 0);
}

void rs_ch_put_text(struct rs_ch_block *block, const char *text)
{
    put_terminated(&block->next++->values, text);
}

void rs_ch_put_bytes(struct rs_ch_block *block, const struct rs_out *bytes)
{
    put_string(&block->next++->values, bytes->data, bytes->length);
}

static struct rs_out *begin_array(struct rs_ch_block *block, size_t count)
{
    block->next->items += count;
    PUT_AS(&block->next->prefix, uint64_t, block->next->items);
    return &block->next++->values;
}

void rs_ch_put_texts(struct rs_ch_block *block, const char *const *texts, size_t count)
{
    struct rs_out *out = begin_array(block, count);
    for (size_t i = 0; i < count; i++) {
        put_terminated(out, texts[i]);
    }
}

void rs_ch_put_ints(struct rs_ch_block *block, const int32_t *values, size_t count)
{
    struct rs_out *out = begin_array(block, count);
    for (size_t i = 0; i < count; i++) {
        PUT_AS(out, int64_t, values[i]);
    }
}

void rs_ch_put_longs(struct rs_ch_block *block, const int64_t *values, size_t count)
{
    struct rs_out *out = begin_array(block, count);
    for (size_t i = 0; i < count; i++) {
        PUT_AS(out, int64_t, values[i]);
    }
}

/* Compresses `plain` and empties it. */
static void deflate(struct isal_zstream *stream, struct rs_out *plain, struct rs_out *packed)
{
    packed->error = packed->error != 0 ? packed->error : plain->error;
    packed->error = plain->length > UINT32_MAX ? ENOMEM : packed->error;
    stream->next_in = (uint8_t *)plain->data;
    stream->avail_in = (uint32_t)plain->length;
    while (stream->avail_in > 0 || (stream->end_of_stream && stream->internal_state.state != ZSTATE_END)) {
        stream->next_out = (uint8_t *)rs_out_reserve(packed, PACKED_STEP);
        if (stream->next_out == NULL) {
            break;
        }
        stream->avail_out = PACKED_STEP;
        isal_deflate(stream);
        packed->length += PACKED_STEP - stream->avail_out;
    }
    plain->length = 0;
}

static bool is_stored(const struct rs_ch_block *block, size_t column)
{
    return rs_ch_has_column(block->server, block->table->name, block->table->columns[column].name);
}

/* ClickHouse's Native format, in gzip. */
static void pack(struct rs_ch_block *block)
{
    struct isal_zstream *stream = rs_alloc(1, sizeof *stream);
    isal_deflate_init(stream);
    stream->gzip_flag = IGZIP_GZIP;
    stream->level = 1;
    stream->level_buf_size = ISAL_DEF_LVL1_DEFAULT;
    stream->level_buf = rs_alloc(stream->level_buf_size, 1);
    struct rs_out *packed = RS_VEC_PUSH(&block->packed, (struct rs_out){0});
    struct rs_out head = {0};
    size_t column_count = 0;
    for (size_t i = 0; i < block->table->column_count; i++) {
        column_count += is_stored(block, i);
    }
    rs_put_varint(&head, column_count);
    rs_put_varint(&head, block->row_count);
    for (size_t i = 0; i < block->table->column_count; i++) {
        struct rs_ch_block_column *column = &block->columns[i];
        if (is_stored(block, i)) {
            put_terminated(&head, block->table->columns[i].name);
            put_terminated(&head, rs_ch_type_names[block->table->columns[i].type]);
            deflate(stream, &head, packed);
            deflate(stream, &column->prefix, packed);
            stream->end_of_stream = --column_count == 0;
            deflate(stream, &column->values, packed);
        }
        column->prefix.length = column->values.length = column->items = 0;
    }
    block->row_count = 0;
    block->days.count = 0;
    rs_out_free(&head);
    free(stream->level_buf);
    free(stream);
}

static bool has_day(const struct rs_ch_block *block, uint16_t day)
{
    RS_VEC_FOR (known, &block->days) {
        if (*known == day) {
            return true;
        }
    }
    return false;
}

void rs_ch_begin_row(struct rs_ch_block *block, int64_t ns, int64_t expires_ns)
{
    uint16_t day = (uint16_t)(within_range(ns) / RS_CH_DAY_NS);
    if (!has_day(block, day)) {
        if (block->days.count == MOST_DAYS) {
            pack(block);
        }
        RS_VEC_PUSH(&block->days, day);
    }
    block->row_count++;
    block->next = block->columns;
    rs_ch_put_date(block, ns);
    rs_ch_put_date(block, expires_ns);
}

bool rs_ch_block_insert(struct rs_ch_block *block, struct rs_error *error)
{
    if (block->row_count > 0) {
        pack(block);
    }
    bool fine = true;
    block->server->may_recover = false;
    RS_VEC_FOR (packed, &block->packed) {
        fine = fine && (packed->error == 0 ? rs_ch_insert_gzip(block->server, block->table->name, packed, error)
                                           : rs_fail(error, "out of memory"));
        rs_out_free(packed);
    }
    block->packed.count = 0;
    return fine;
}
