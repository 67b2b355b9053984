#include "read/log/kept.h"

#include "base/hash.h"
#include "base/order.h"
#include "base/secrets.h"
#include "base/text.h"
#include "model/log.h"
#include "read/log/prefix.h"

/* Thirty for each of 4,096 ranks. The last tenth is for errors and endings alone. */
#define MAX_LINES 120000
#define MAX_FACTS (MAX_LINES / 10 * 9)
#define MAX_UNNAMED_ERRORS 256
#define MAX_QUOTE_BYTES 240
/* A credential is recognised whole, before the quote cuts it. */
#define MASKED_BYTES 1024

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return rs_hash_mix(hash, text != NULL ? rs_hash_bytes(text, strlen(text)) : 0);
}

/* Whether the latest of a process's lines says more than its first. */
static bool keeps_latest(const struct rs_log_line *record)
{
    return record->stack != NULL || rs_log_role_of(record->event) == RS_LOG_ROLE_FAILURE ||
           record->event == RS_LOG_XID || record->event == RS_LOG_PORT_ERROR || record->event == RS_LOG_LOST_STORE ||
           record->event == RS_LOG_LOST_PEER || record->event == RS_LOG_RETRIES_EXHAUSTED;
}

static bool may_be_outlived(uint8_t event)
{
    return (rs_log_is_error(event) && event != RS_LOG_TIMEOUT) || event == RS_LOG_PORT_ERROR;
}

static uint64_t what_is_new(const struct rs_kept_lines *kept, const struct rs_log_line *record)
{
    uint64_t hash = rs_hash_mix(rs_log_hash(record->event, kept->generation), record->comm_rank);
    if (record->event >= RS_LOG_RAS_JOB || record->event == RS_LOG_CALLED || record->event == RS_LOG_RESTART ||
        (record->event == RS_LOG_STACK && record->pid == RS_UNKNOWN)) {
        return rs_hash_mix(hash, record->line);
    }
    if (rs_kept_is_unnamed(record)) {
        return rs_hash_mix(hash, ~(uint64_t)(kept->unnamed_errors % MAX_UNNAMED_ERRORS));
    }
    if (rs_log_role_of(record->event) == RS_LOG_ROLE_FAILURE) {
        return rs_hash_mix(hash, record->traceback);
    }
    /* Only the length of their waits tells apart two processes at the same place in different groups. */
    if (record->event == RS_LOG_TIMEOUT && record->rank == RS_UNKNOWN) {
        hash = rs_hash_mix(hash, record->code);
    }
    hash = rs_hash_mix(rs_hash_mix(hash, record->handle), record->event == RS_LOG_XID ? record->code : record->count);
    return hash_text(hash_text(rs_hash_mix(hash, record->seq), record->name), record->other);
}

static struct rs_key key_of(const struct rs_kept_lines *kept, const struct rs_log_line *record)
{
    return (struct rs_key){rs_log_hash(rs_log_writer_key(record), record->pid), what_is_new(kept, record)};
}

bool rs_kept_wants(const struct rs_kept_lines *kept, const struct rs_log_line *record)
{
    return keeps_latest(record) || rs_map_find(&kept->places, key_of(kept, record)) == NULL;
}

static void put_quote(char quote[MASKED_BYTES], struct rs_slice text)
{
    size_t length = RS_MIN(rs_slice_length(text), MASKED_BYTES - 1);
    for (size_t i = 0; i < length; i++) {
        quote[i] = (char)((unsigned char)text.begin[i] < ' ' ? ' ' : text.begin[i]);
    }
    quote[length] = '\0';
    rs_mask_secrets(quote);
    size_t end = 0;
    for (size_t at = 0; at < length && at < MAX_QUOTE_BYTES;) {
        bool is_space = quote[at] == ' ';
        at += RS_MAX(rs_utf8_length(quote + at), 1);
        end = is_space ? end : at;
    }
    quote[end] = '\0';
}

static struct rs_kept_line copy_of(struct rs_log_line record, struct rs_slice text)
{
    const struct rs_kind *kind = &rs_kinds[RS_KIND_log_line];
    char quote[MASKED_BYTES];
    put_quote(quote, text);
    record.text = quote[0] != '\0' ? quote : NULL;
    size_t bytes = 1;
    RS_FOR_FIELDS (field, kind) {
        const char *value = rs_field_is_text(field) ? rs_field_text(field, &record) : NULL;
        bytes += value != NULL ? strlen(value) + 1 : 0;
    }
    struct rs_kept_line copy = {record, rs_alloc(bytes, 1)};
    char *at = copy.texts;
    RS_FOR_FIELDS (field, kind) {
        const char *value = rs_field_is_text(field) ? rs_field_text(field, &record) : NULL;
        if (value != NULL) {
            char *own = at;
            at = stpcpy(own, value) + 1;
            if (value != quote && (value == record.stack || value == record.other || value == record.name)) {
                rs_mask_secrets(own);
            }
            rs_field_set_text(field, &copy.record, own);
        }
    }
    return copy;
}

/* Where the record goes, or NULL. */
static struct rs_kept_line *place_for(struct rs_kept_lines *kept, const struct rs_log_line *record)
{
    struct rs_key key = key_of(kept, record);
    const int64_t *place = rs_map_find(&kept->places, key);
    if (place != NULL) {
        return keeps_latest(record) ? &kept->lines.items[*place] : NULL;
    }
    if (kept->lines.count >= (rs_log_role_of(record->event) == RS_LOG_ROLE_FACT ? MAX_FACTS : MAX_LINES)) {
        bool is_loss = record->event != RS_LOG_CALLED && record->event != RS_LOG_JOINED;
        kept->overflow_line = kept->overflow_line == 0 && is_loss ? record->line : kept->overflow_line;
        return NULL;
    }
    rs_map_put(&kept->places, key, (int64_t)kept->lines.count);
    return RS_VEC_PUSH(&kept->lines, (struct rs_kept_line){.progress = RS_UNKNOWN});
}

void rs_kept_add(struct rs_kept_lines *kept, const struct rs_log_line *record, struct rs_slice text)
{
    struct rs_kept_line *line = place_for(kept, record);
    if (line == NULL) {
        return;
    }
    kept->unnamed_errors += rs_kept_is_unnamed(record);
    bool is_pending = line->progress != RS_UNKNOWN;
    free(line->texts);
    *line = copy_of(*record, text);
    line->progress = RS_UNKNOWN;
    if (may_be_outlived(record->event)) {
        line->progress = kept->last_error_progress = kept->progress;
        if (!is_pending) {
            RS_VEC_PUSH(&kept->pending, (size_t)(line - kept->lines.items));
        }
    }
}

void rs_kept_settle(struct rs_kept_lines *kept)
{
    RS_VEC_FOR (index, &kept->pending) {
        struct rs_kept_line *line = &kept->lines.items[*index];
        line->record.outlived = kept->progress - line->progress >= RS_LOG_OUTLIVING_STEPS ? 1 : RS_UNKNOWN;
        line->progress = RS_UNKNOWN;
    }
    kept->pending.count = 0;
}

static int by_line(const void *left, const void *right)
{
    const struct rs_log_line *a = &((const struct rs_kept_line *)left)->record;
    const struct rs_log_line *b = &((const struct rs_kept_line *)right)->record;
    const int orders[] = {RS_COMPARE(a->line, b->line), RS_COMPARE(a->event, b->event), RS_COMPARE(a->rank, b->rank)};
    return RS_FIRST_ORDER(orders);
}

void rs_kept_finish(struct rs_kept_lines *kept, const char *file, struct rs_job *job)
{
    rs_kept_settle(kept);
    RS_VEC_SORT(&kept->lines, by_line);
    RS_VEC_FOR (line, &kept->lines) {
        line->record.file = file;
        rs_records_add(&job->records, &rs_kinds[RS_KIND_log_line], &line->record);
        free(line->texts);
    }
    RS_VEC_FREE(&kept->lines);
    RS_VEC_FREE(&kept->pending);
    rs_map_free(&kept->places);
}
