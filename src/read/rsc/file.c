#include "read/rsc/file.h"

#include "format/rsc/events.h"
#include "read/input.h"
#include "read/rsc/job_blocks.h"

#include <inttypes.h>

#define SCANNING_BYTES ((size_t)(16 * RS_KIB))
/* The plugin writes a record when it ends, so a scan goes on this far for those that began in the selected time. */
#define WRITING_DELAY (10 * RS_SECOND)
#define MAX_DAMAGE_NOTES 3
#define NOT_DAMAGED (-1)

/* One call's work. */
struct pass {
    struct rs_rsc_file *file;
    struct rs_blocks blocks;
    struct rs_job *notes;
    size_t ops_wanted;
    bool only_scans;
    bool stops_at_limit;
};

/* NULL if the present file has no such stream yet. */
static struct rs_rsc_stream *find_stream(const struct rs_rsc_file *file, uint16_t number)
{
    for (size_t i = file->first_open; i < file->streams.count; i++) {
        if (file->streams.items[i].number == number) {
            return &file->streams.items[i];
        }
    }
    return NULL;
}

static struct rs_rsc_stream *stream_of(struct rs_rsc_file *file, uint16_t number)
{
    struct rs_rsc_stream *known = find_stream(file, number);
    if (known != NULL) {
        return known;
    }
    struct rs_rank *rank = rs_job_add_rank(file->job);
    rank->source = rs_reader_rsc.name;
    rank->local_rank = number;
    rank->segment = file->segment;
    return RS_VEC_PUSH(&file->streams,
                       (struct rs_rsc_stream){.number = number, .rank = rank, .contents.span = RS_NO_SPAN});
}

static void begin_damage(struct rs_rsc_file *file)
{
    if (file->damaged_at == NOT_DAMAGED) {
        file->damaged_at = file->offset;
        file->damage_has_gap = false;
    }
    for (size_t i = file->first_open; i < file->streams.count; i++) {
        file->streams.items[i].in_flight_is_doubtful = true;
    }
}

static void lose_block(struct rs_rsc_file *file, const struct rs_block_head *head)
{
    begin_damage(file);
    file->damage_has_gap = true;
    if (head->type == RS_BLOCK_OPS || head->type == RS_BLOCK_GAP) {
        int64_t count = head->type == RS_BLOCK_OPS ? (int64_t)head->count : RS_UNKNOWN;
        struct rs_gap gap = {head->first_ns, head->last_ns, count, RS_GAP_DAMAGE};
        RS_VEC_PUSH(&stream_of(file, head->stream)->rank->gaps, gap);
    }
}

static void end_damage(struct rs_rsc_file *file, struct rs_job *notes, int64_t next_ns, const char *what)
{
    if (++file->damage_notes <= MAX_DAMAGE_NOTES) {
        rs_job_note(notes, RS_NOTE_DOUBT, "%s: %s at byte %" PRId64 "; skipped %" PRId64 " bytes and kept the rest",
                    file->path, what, file->damaged_at, file->offset - file->damaged_at);
    } else {
        rs_job_note(notes, RS_NOTE_DOUBT, "%s: damaged in more places", file->path);
    }
    struct rs_gap gap = {file->latest_ns, RS_MAX(file->latest_ns, next_ns), RS_UNKNOWN, RS_GAP_DAMAGE};
    for (size_t i = file->first_open; i < file->streams.count; i++) {
        if (!file->damage_has_gap && file->latest_ns != RS_NO_TIME) {
            RS_VEC_PUSH(&file->streams.items[i].rank->gaps, gap);
        }
    }
    file->damaged_at = NOT_DAMAGED;
}

static bool is_past_limit(const struct rs_rsc_file *file, const struct rs_block_head *head, int64_t slack_ns)
{
    return file->until_ns != RS_NO_TIME && head->first_ns > RS_MIN(file->until_ns, RS_MAX_TIME) + slack_ns;
}

static void count_ops(struct rs_rsc_stream *stream, const struct rs_blocks *blocks)
{
    struct rs_rsc_contents *contents = &stream->contents;
    contents->op_count = (contents->op_count_is_estimated ? 0 : contents->op_count) + blocks->head.count;
    contents->op_count_is_estimated = false;
    stream->unread_from = stream->unread_from < stream->unread_to ? stream->unread_from : blocks->found_at;
    stream->unread_to = blocks->offset;
}

static bool differ(int32_t a, int32_t b)
{
    return a != b && a != RS_UNKNOWN && b != RS_UNKNOWN;
}

/* A process may correct its rank as it goes, but an export says each rank's once. */
static bool is_of_another(const struct rs_rsc_file *file, const struct rs_block_head *head, const char *payload)
{
    const struct rs_rsc_stream *stream = find_stream(file, head->stream);
    struct rs_identity who;
    if (stream == NULL || !rs_rsc_stream_get_identity(head, payload, &who)) {
        return false;
    }
    const struct rs_identity *known = &stream->rank->who;
    return !rs_identities_agree(known, &who) ||
           (!file->is_segment && (differ(known->rank, who.rank) || differ(known->device, who.device)));
}

/* Files that were joined, as by cat, all number their streams from 0. */
static void begin_next_file(struct rs_rsc_file *file)
{
    if (file->job->ranks.count + RS_RSC_MAX_STREAMS <= RS_MAX_RANKS) {
        file->first_open = file->streams.count;
        file->latest_ns = RS_NO_TIME;
    }
}

static bool take_segment(struct rs_rsc_file *file, struct rs_wire wire)
{
    int32_t before = file->segment;
    bool is_valid = rs_rsc_get_segment(&wire, &file->segment);
    if (is_valid && file->segment != before) {
        begin_next_file(file);
    }
    file->is_segment = true;
    return is_valid;
}

/* False if the payload breaks the format. */
static bool take_block(struct pass *pass)
{
    struct rs_rsc_file *file = pass->file;
    const struct rs_block_head *head = &pass->blocks.head;
    const char *payload = pass->blocks.payload;
    if (file->damaged_at != NOT_DAMAGED) {
        end_damage(file, pass->notes, head->last_ns, "damaged");
    }
    file->latest_ns = RS_MAX(file->latest_ns, head->last_ns);
    if (head->type == RS_BLOCK_SEGMENT) {
        return take_segment(file, (struct rs_wire){payload, payload + head->length});
    }
    if (head->type == RS_BLOCK_IDENTITY && is_of_another(file, head, payload)) {
        begin_next_file(file);
    }
    if (rs_block_is_of_job(head)) {
        return rs_rsc_apply_to_job(file->job, head, payload);
    }
    struct rs_rsc_stream *stream = stream_of(file, head->stream);
    if (head->type != RS_BLOCK_OPS) {
        return rs_rsc_stream_apply(stream, head, payload);
    }
    rs_rsc_stream_doubt_in_flight(stream, head, payload);
    if (!pass->only_scans) {
        pass->ops_wanted -= RS_MIN(pass->ops_wanted, head->count);
        return rs_rsc_stream_decode(stream, head, payload, stream->rank);
    }
    rs_span_join(&stream->contents.span, (struct rs_span){head->first_ns, head->last_ns});
    if (!is_past_limit(file, head, 0)) {
        count_ops(stream, &pass->blocks);
    }
    return true;
}

static bool must_stop_before(const struct pass *pass, const struct rs_block_head *head)
{
    return head->type == RS_BLOCK_OPS &&
           (pass->ops_wanted == 0 ||
            (pass->stops_at_limit && is_past_limit(pass->file, head, pass->file->is_segment ? WRITING_DELAY : 0)));
}

static bool take_blocks(struct pass *pass, struct rs_error *error)
{
    struct rs_rsc_file *file = pass->file;
    const struct rs_block_head *head = &pass->blocks.head;
    file->has_more = false;
    for (enum rs_block_finding finding; (finding = rs_blocks_next(&pass->blocks)) != RS_FOUND_END;
         file->offset = pass->blocks.offset) {
        if (finding == RS_FOUND_NO_HEAD) {
            begin_damage(file);
            continue;
        }
        if (head->version > RS_RSC_VERSION) {
            return rs_fail(error, "%s: this is trace format %d, and this rankscope reads up to %d; upgrade it",
                           file->path, head->version, RS_RSC_VERSION);
        }
        if (file->first_op_ns == RS_NO_TIME && head->type == RS_BLOCK_OPS) {
            file->first_op_ns = head->first_ns;
        }
        file->has_more = must_stop_before(pass, head);
        if (file->has_more) {
            break;
        }
        if (finding == RS_FOUND_BAD_PAYLOAD || !take_block(pass)) {
            lose_block(file, head);
        }
    }
    file->left_over = file->has_more ? 0 : rs_blocks_left_over(&pass->blocks);
    return true;
}

void rs_rsc_forget_frames(struct rs_rsc_file *file)
{
    RS_VEC_FOR (stream, &file->streams) {
        file->has_forgotten_frames |= stream->frames.entries.count > 0;
        rs_frame_table_free(&stream->frames);
    }
}

void rs_rsc_keep_strings(const struct rs_rsc_file *file)
{
    RS_VEC_FOR (stream, &file->streams) {
        rs_frame_table_keep_strings(&stream->frames);
    }
}

static void recall_frames(struct rs_rsc_file *file)
{
    struct rs_blocks blocks = rs_blocks_of_file(file->path, 0, SCANNING_BYTES);
    blocks.end = file->offset;
    while (rs_blocks_next_intact(&blocks)) {
        struct rs_rsc_stream *stream = find_stream(file, blocks.head.stream);
        if (blocks.head.type == RS_BLOCK_CODED_SAMPLES && stream != NULL) {
            rs_rsc_get_coded_samples(&stream->frames, &blocks.head, blocks.payload, NULL);
        }
    }
    file->has_forgotten_frames = !rs_blocks_close(&blocks, &(struct rs_error){0});
}

static bool run_pass(struct pass pass, struct rs_error *error)
{
    if (pass.file->has_forgotten_frames) {
        recall_frames(pass.file);
    }
    bool is_taken = take_blocks(&pass, error);
    return rs_blocks_close(&pass.blocks, error) && is_taken;
}

struct rs_blocks rs_rsc_blocks(struct rs_rsc_file *file, int64_t offset, size_t read_bytes)
{
    struct rs_blocks blocks = rs_blocks_of_file(file->path, offset, read_bytes);
    blocks.kept = &file->end;
    return blocks;
}

void rs_rsc_keep_end(struct rs_rsc_file *file, int64_t size)
{
    RS_VEC_FREE(&file->end.bytes);
    file->end.size = size;
}

struct rs_rsc_file *rs_rsc_open(const char *path, struct rs_job *job)
{
    struct rs_rsc_file *file = rs_alloc(1, sizeof *file);
    *file = (struct rs_rsc_file){.path = rs_format("%s", path),
                                 .job = job,
                                 .first_op_ns = RS_NO_TIME,
                                 .until_ns = RS_NO_TIME,
                                 .latest_ns = RS_NO_TIME,
                                 .damaged_at = NOT_DAMAGED};
    return file;
}

void rs_rsc_move(struct rs_rsc_file *file, const char *path)
{
    free(file->path);
    file->path = rs_format("%s", path);
}

void rs_rsc_close(struct rs_rsc_file *file)
{
    if (file == NULL) {
        return;
    }
    RS_VEC_FOR (stream, &file->streams) {
        rs_rsc_stream_free(stream);
    }
    RS_VEC_FREE(&file->streams);
    RS_VEC_FREE(&file->end.bytes);
    free(file->path);
    free(file);
}

bool rs_rsc_advance(struct rs_rsc_file *file, size_t enough, struct rs_job *notes, struct rs_error *error)
{
    struct rs_blocks blocks =
        rs_blocks_of_file(file->path, file->offset, enough > 0 ? SCANNING_BYTES : RS_RSC_PROBE_BYTES);
    blocks.stops_at_ops = enough == 0;
    return run_pass((struct pass){file, blocks, notes, enough}, error);
}

bool rs_rsc_scan(struct rs_rsc_file *file, struct rs_error *error)
{
    rs_rsc_keep_end(file, 0);
    struct rs_blocks blocks = rs_blocks_of_file(file->path, file->offset, SCANNING_BYTES);
    return run_pass((struct pass){file, blocks, file->job, SIZE_MAX, .only_scans = true}, error);
}

bool rs_rsc_scan_to_limit(struct rs_rsc_file *file, struct rs_error *error)
{
    struct rs_blocks blocks = rs_rsc_blocks(file, file->offset, RS_RSC_PROBE_BYTES);
    return run_pass((struct pass){file, blocks, file->job, SIZE_MAX, .only_scans = true, .stops_at_limit = true},
                    error);
}

struct rs_rsc_contents rs_rsc_contents(const struct rs_rsc_file *file, size_t index)
{
    const struct rs_rsc_stream *stream = &file->streams.items[index];
    struct rs_rsc_contents contents = stream->contents;
    contents.has_unread = stream->unread_from < stream->unread_to;
    return contents;
}

/* The scan has reported the damage that checksums show. */
bool rs_rsc_read_ops(struct rs_rsc_file *file, size_t index, size_t enough, struct rs_rank *into,
                     struct rs_error *error)
{
    struct rs_rsc_stream *stream = &file->streams.items[index];
    struct rs_blocks blocks = rs_rsc_blocks(file, stream->unread_from, SCANNING_BYTES / 2);
    const struct rs_block_head *head = &blocks.head;
    blocks.end = stream->unread_to;
    bool is_sound = true;
    while (into->ops.count < enough && rs_blocks_next_intact(&blocks)) {
        if (head->type == RS_BLOCK_OPS && head->stream == stream->number && !is_past_limit(file, head, 0) &&
            !rs_rsc_stream_decode(stream, head, blocks.payload, into)) {
            RS_VEC_PUSH(&into->gaps, (struct rs_gap){head->first_ns, head->last_ns, head->count, RS_GAP_DAMAGE});
            is_sound = rs_fail(error, "%s: damaged at byte %" PRId64 "; kept the rest", file->path, blocks.found_at);
        }
    }
    stream->unread_from = into->ops.count < enough ? stream->unread_to : blocks.offset;
    if (!rs_blocks_close(&blocks, error)) {
        /* The quota of a running job may remove a segment between the scan and the reading. */
        struct rs_span span = stream->contents.span;
        RS_VEC_PUSH(&into->gaps, (struct rs_gap){span.first_ns, span.last_ns, RS_UNKNOWN, RS_GAP_DAMAGE});
        return false;
    }
    return is_sound;
}

bool rs_rsc_has_more(const struct rs_rsc_file *file)
{
    return file->has_more;
}

int64_t rs_rsc_export_begins(const struct rs_rsc_file *file)
{
    return file->is_segment ? RS_NO_TIME : file->first_op_ns;
}

void rs_rsc_finish(struct rs_rsc_file *file, struct rs_job *notes)
{
    const char *what = file->damaged_at == NOT_DAMAGED ? "cut off" : "damaged";
    if (file->left_over > 0) {
        begin_damage(file);
        file->offset += (int64_t)file->left_over;
        file->left_over = 0;
    }
    if (file->damaged_at != NOT_DAMAGED) {
        end_damage(file, notes, RS_NO_TIME, what);
    }
}

void rs_rsc_add_in_flight(const struct rs_rsc_file *file, size_t index, struct rs_rank *into)
{
    rs_rsc_stream_add_in_flight(&file->streams.items[index], into);
}

static bool recognises(const char *head, size_t length)
{
    return rs_block_find(head, length) + sizeof(struct rs_block_head) <= length;
}

static bool read_whole(struct rs_document *document, struct rs_error *error)
{
    struct rs_rsc_file *file = rs_rsc_open(document->path, document->job);
    struct rs_blocks blocks = rs_blocks_of_input(document->path, document->input);
    bool is_read = run_pass((struct pass){file, blocks, document->job, SIZE_MAX}, error);
    /* A packed trace can end early between two blocks. */
    if (rs_input_problem(document->input) != NULL) {
        rs_job_note(document->job, RS_NOTE_DOUBT, "%s: %s", document->path, rs_input_problem(document->input));
        begin_damage(file);
    }
    rs_rsc_finish(file, document->job);
    RS_VEC_FOR (stream, &file->streams) {
        if (is_read) {
            stream->rank->path = document->path;
            rs_rsc_stream_add_in_flight(stream, stream->rank);
        } else {
            rs_rank_free(document->job->ranks.items[--document->job->ranks.count]);
        }
    }
    rs_rsc_close(file);
    return is_read;
}

const struct rs_reader rs_reader_rsc = {.name = "rsc", .recognises = recognises, .read = read_whole};
