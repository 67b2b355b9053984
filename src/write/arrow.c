#include "write/arrow.h"

#include "base/text.h"

/* Small enough that a batch is still in the cache when it is taken. */
#define ROWS_PER_BATCH 16384
#define MOST_COLUMNS RS_FIELD_COUNT
#define NULLABLE 2
#define BITS_PER_BYTE 8

/* The columns that say whose a record is. */
static const struct rs_field owner_fields[] = {{"rank", RS_FIELD_TYPE_INT}, {"host", RS_FIELD_TYPE_TEXT}};

struct columns {
    struct rs_field fields[MOST_COLUMNS];
    int count;
};

static struct columns columns_of(const struct rs_kind *kind)
{
    struct columns columns = {0};
    if (kind == NULL) {
        memcpy(columns.fields, rs_op_fields, sizeof rs_op_fields);
        columns.count = RS_FIELD_COUNT;
        return columns;
    }
    for (size_t i = 0; kind->owner == RS_OF_RANK && i < RS_COUNT_OF(owner_fields); i++) {
        columns.fields[columns.count++] = owner_fields[i];
    }
    RS_FOR_FIELDS (field, kind) {
        bool is_text = rs_field_is_text(field) || field->type == RS_TYPE_WORD;
        columns.fields[columns.count++] =
            (struct rs_field){field->key, is_text ? RS_FIELD_TYPE_TEXT : RS_FIELD_TYPE_INT};
    }
    return columns;
}

/* A consumer may move a child out and release it later, so each schema and array owns only its own parts. */
static void release_schema(struct rs_arrow_schema *schema)
{
    for (int64_t i = 0; i <= schema->child_count; i++) {
        struct rs_arrow_schema *part = i < schema->child_count ? schema->children[i] : schema->dictionary;
        if (part != NULL && part->release != NULL) {
            part->release(part);
        }
        free(part);
    }
    free(schema->children);
    schema->release = NULL;
}

static struct rs_arrow_schema *new_schema(const char *format, const char *name)
{
    struct rs_arrow_schema *schema = rs_alloc(1, sizeof *schema);
    *schema = (struct rs_arrow_schema){format, name, .flags = NULLABLE, .release = release_schema};
    return schema;
}

void rs_arrow_describe(const struct rs_kind *kind, struct rs_arrow_schema *schema)
{
    /* Arrow's codes for int64, float64, and the int32 that is a place in a dictionary. */
    static const char *const formats[] = {
        [RS_FIELD_TYPE_INT] = "l", [RS_FIELD_TYPE_DECIMAL] = "g", [RS_FIELD_TYPE_TEXT] = "i"};
    struct columns columns = columns_of(kind);
    struct rs_arrow_schema **children = rs_alloc(columns.count, sizeof(struct rs_arrow_schema *));
    for (int i = 0; i < columns.count; i++) {
        children[i] = new_schema(formats[columns.fields[i].type], columns.fields[i].key);
        children[i]->dictionary = columns.fields[i].type == RS_FIELD_TYPE_TEXT ? new_schema("u", "") : NULL;
    }
    *schema = (struct rs_arrow_schema){"+s", "", .child_count = columns.count, .children = children,
                                       .release = release_schema};
}

static void release_array(struct rs_arrow_array *array)
{
    for (int64_t i = 0; i <= array->child_count; i++) {
        struct rs_arrow_array *part = i < array->child_count ? array->children[i] : array->dictionary;
        if (part != NULL && part->release != NULL) {
            part->release(part);
        }
        free(part);
    }
    for (int64_t i = 0; i < array->buffer_count; i++) {
        free((void *)array->buffers[i]);
    }
    free(array->children);
    free(array->buffers);
    array->release = NULL;
}

static struct rs_arrow_array array_of(int64_t length, const void *const *buffers, int buffer_count)
{
    const void **copy = memcpy(rs_alloc(buffer_count, sizeof *copy), buffers, buffer_count * sizeof *copy);
    return (struct rs_arrow_array){length, .buffer_count = buffer_count, .buffers = copy, .release = release_array};
}

static struct rs_arrow_array *on_heap(struct rs_arrow_array array)
{
    return memcpy(rs_alloc(1, sizeof array), &array, sizeof array);
}

struct column {
    uint8_t *is_known; /* a bit for each row */
    void *values;
    int64_t known_count;
    /* Of texts, which are interned. */
    struct rs_map places;
    RS_VEC(int32_t) ends;
    RS_VEC(char) bytes;
    const char *last_text;
    int32_t last_place;
};

struct batch {
    struct columns described;
    struct column columns[MOST_COLUMNS];
    int64_t rows;
    rs_batch_taker *take;
    void *context;
    bool is_wanted;
};

/* Arrow's texts must be valid UTF-8. */
static void add_to_dictionary(struct column *column, const char *text)
{
    struct rs_out valid = {0};
    rs_put_valid_utf8(&valid, text);
    RS_VEC_APPEND(&column->bytes, valid.data, valid.length);
    rs_out_free(&valid);
    RS_VEC_PUSH(&column->ends, (int32_t)column->bytes.count);
}

static int32_t place_of(struct column *column, const char *text)
{
    if (text != column->last_text) {
        int64_t next = (int64_t)column->places.count;
        column->last_text = text;
        column->last_place = (int32_t)*rs_map_put(&column->places, (struct rs_key){.low = (uintptr_t)text}, next);
        if (column->last_place == next) {
            add_to_dictionary(column, text);
        }
    }
    return column->last_place;
}

static void begin_batch(struct batch *batch)
{
    for (int i = 0; i < batch->described.count; i++) {
        bool is_text = batch->described.fields[i].type == RS_FIELD_TYPE_TEXT;
        struct column *column = &batch->columns[i];
        *column = (struct column){rs_alloc(ROWS_PER_BATCH / BITS_PER_BYTE, 1),
                                  rs_alloc(ROWS_PER_BATCH, is_text ? sizeof(int32_t) : sizeof(int64_t))};
        if (is_text) {
            RS_VEC_PUSH(&column->ends, 0);
            RS_VEC_RESERVE(&column->bytes, 1);
        }
    }
}

static struct rs_arrow_array *finish_column(struct column *column, int64_t rows)
{
    struct rs_arrow_array *array = on_heap(array_of(rows, (const void *[]){column->is_known, column->values}, 2));
    array->null_count = rows - column->known_count;
    if (column->ends.count > 0) {
        const void *buffers[] = {NULL, column->ends.items, column->bytes.items};
        array->dictionary = on_heap(array_of((int64_t)column->places.count, buffers, RS_COUNT_OF(buffers)));
    }
    rs_map_free(&column->places);
    return array;
}

static void hand_over(struct batch *batch)
{
    struct rs_arrow_array array = array_of(batch->rows, (const void *[]){NULL}, 1);
    array.child_count = batch->described.count;
    array.children = rs_alloc(array.child_count, sizeof(struct rs_arrow_array *));
    for (int i = 0; i < batch->described.count; i++) {
        array.children[i] = finish_column(&batch->columns[i], batch->rows);
    }
    batch->rows = 0;
    batch->is_wanted = batch->take(batch->context, &array);
}

static void add_row(struct batch *batch, const struct rs_field_value *values)
{
    if (batch->rows == 0) {
        begin_batch(batch);
    }
    int64_t row = batch->rows++;
    for (int i = 0; i < batch->described.count; i++) {
        struct column *column = &batch->columns[i];
        if (!values[i].known) {
            continue;
        }
        column->is_known[row / BITS_PER_BYTE] |= 1U << (row % BITS_PER_BYTE);
        column->known_count++;
        if (batch->described.fields[i].type == RS_FIELD_TYPE_TEXT) {
            ((int32_t *)column->values)[row] = place_of(column, values[i].text);
        } else {
            memcpy((int64_t *)column->values + row, &values[i].integer, sizeof(int64_t)); /* or the decimal */
        }
    }
    if (batch->rows == ROWS_PER_BATCH) {
        hand_over(batch);
    }
}

static void add_ops(struct batch *batch, const struct rs_rank *rank)
{
    struct rs_field_value values[RS_FIELD_COUNT];
    for (size_t i = 0; i < rank->ops.count && batch->is_wanted; i++) {
        const struct rs_op *op = &rank->ops.items[i];
        rs_op_field_values(&(struct rs_op_record){&rank->who, rs_op_membership(rank, op), op}, values);
        add_row(batch, values);
    }
}

static struct rs_field_value value_of(const struct rs_kind_field *field, const void *record)
{
    if (rs_field_is_text(field)) {
        return (struct rs_field_value){rs_field_text(field, record) != NULL, .text = rs_field_text(field, record)};
    }
    int64_t number = rs_field_number(field, record);
    return field->type == RS_TYPE_WORD ? (struct rs_field_value){true, .text = field->words[number]}
                                       : (struct rs_field_value){number != rs_field_unknown(field), .integer = number};
}

/* `who` is NULL for the job's own. */
static void add_records(struct batch *batch, const struct rs_identity *who, const struct rs_records *records,
                        const struct rs_kind *kind)
{
    struct rs_field_value values[MOST_COLUMNS] = {0};
    if (who != NULL) {
        values[0] = (struct rs_field_value){who->rank != RS_UNKNOWN, .integer = who->rank};
        values[1] = (struct rs_field_value){who->host != NULL, .text = who->host};
    }
    for (size_t i = 0; i < rs_records_count(records, kind) && batch->is_wanted; i++) {
        struct rs_field_value *value = values + (who != NULL ? RS_COUNT_OF(owner_fields) : 0);
        RS_FOR_FIELDS (field, kind) {
            *value++ = value_of(field, rs_records_at(records, kind, i));
        }
        add_row(batch, values);
    }
}

void rs_write_arrow(const struct rs_job *window, const struct rs_kind *kind, rs_batch_taker *take, void *context)
{
    if (kind != NULL && window->more_windows) {
        return;
    }
    struct batch batch = {columns_of(kind), .take = take, .context = context, .is_wanted = true};
    if (kind != NULL && kind->owner == RS_OF_JOB) {
        add_records(&batch, NULL, &window->records, kind);
    }
    RS_VEC_FOR (rank, &window->ranks) {
        if (kind == NULL) {
            add_ops(&batch, *rank);
        } else if (kind->owner == RS_OF_RANK) {
            add_records(&batch, &(*rank)->who, &(*rank)->records, kind);
        }
    }
    if (batch.rows > 0) {
        hand_over(&batch);
    }
}
