#include "read/rsc.h"

#include "base/intern.h"
#include "format/rsc/events.h"
#include "read/input.h"
#include "read/rsc_setting.h"
#include "read/rsc_stream.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

/* Reads may be small, because a window may need only one block from each of thousands of files. */
#define LEAST_READ_BYTES ((size_t)(4 * RS_KIB))
#define READ_SLACK_BYTES ((size_t)RS_KIB)
#define SCANNING_BYTES ((size_t)(64 * RS_KIB))
#define LARGEST_READ_BYTES ((size_t)(256 * RS_KIB))
#define MAX_DAMAGE_NOTES 3
#define NOT_DAMAGED (-1)

struct rs_rsc_file {
    const char *path;
    int64_t since_ns;
    int64_t offset;   /* of the first byte not yet dealt with */
    size_t left_over; /* bytes seen past `offset` */
    size_t last_pass_bytes;
    int64_t first_op_ns;
    int64_t latest_ns;   /* that any block has shown */
    int64_t damaged_at;  /* where the stretch being skipped began */
    bool damage_has_gap; /* its block's head was intact, and said what was lost */
    int damage_notes;
    int32_t segment;
    bool is_segment;
    bool has_more;
    struct rs_rank *taker; /* of one stream's operations, or NULL */
    int32_t taken_stream;
    RS_VEC(struct rs_rsc_stream) streams;
    struct rs_job setting;
};

/* One call's work. */
struct pass {
    struct rs_rsc_file *file;
    struct rs_input *input; /* or else `fd` */
    int fd;
    int64_t until_ns;
    size_t ops_wanted;
    bool stops_at_until;
    rs_rsc_visitor *visit;
    void *visit_context;
    struct rs_job *notes;
    struct rs_error *error;
    bool failed;
};

static struct rs_rsc_stream *stream_of(struct rs_rsc_file *file, uint16_t number)
{
    RS_VEC_FOR (stream, &file->streams) {
        if (stream->number == number) {
            return stream;
        }
    }
    struct rs_rank *rank = rs_rank_new();
    rank->path = file->path;
    rank->source = rs_reader_rsc.name;
    rank->local_rank = number;
    rank->segment = file->segment;
    struct rs_rank *taker = file->taker != NULL && number == file->taken_stream ? file->taker : rank;
    return RS_VEC_PUSH(&file->streams, (struct rs_rsc_stream){.number = number, .rank = rank, .taker = taker});
}

static void begin_damage(struct rs_rsc_file *file)
{
    if (file->damaged_at == NOT_DAMAGED) {
        file->damaged_at = file->offset;
        file->damage_has_gap = false;
    }
    RS_VEC_FOR (stream, &file->streams) {
        stream->in_flight_is_doubtful = true;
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
    RS_VEC_FOR (stream, &file->streams) {
        if (!file->damage_has_gap && file->latest_ns != RS_NO_TIME) {
            RS_VEC_PUSH(&stream->rank->gaps, gap);
        }
    }
    file->damaged_at = NOT_DAMAGED;
}

static bool is_past_until(const struct pass *pass, const struct rs_block_head *head)
{
    return pass->until_ns != RS_NO_TIME && head->first_ns >= pass->until_ns;
}

static bool is_wanted(const struct pass *pass, const struct rs_block_head *head)
{
    const struct rs_rsc_file *file = pass->file;
    return head->last_ns >= file->since_ns && !is_past_until(pass, head) &&
           (file->taker == NULL || head->stream == file->taken_stream);
}

static bool must_stop_before(const struct pass *pass, const struct rs_block_head *head)
{
    return head->type == RS_BLOCK_OPS && (pass->ops_wanted == 0 || (pass->stops_at_until && is_past_until(pass, head)));
}

/* False if the block is damaged. */
static bool take_block(struct pass *pass, const struct rs_block_head *head, const char *payload)
{
    struct rs_rsc_file *file = pass->file;
    if (!rs_block_payload_is_intact(head, payload)) {
        return false;
    }
    if (file->damaged_at != NOT_DAMAGED) {
        end_damage(file, pass->notes, head->last_ns, "damaged");
    }
    file->latest_ns = RS_MAX(file->latest_ns, head->last_ns);
    if (head->type == RS_BLOCK_SEGMENT) {
        file->is_segment = true;
        return rs_rsc_get_segment(&(struct rs_wire){payload, payload + head->length}, &file->segment);
    }
    if (rs_block_is_of_setting(head)) {
        return rs_rsc_setting_apply(&file->setting, head, payload);
    }
    struct rs_rsc_stream *stream = stream_of(file, head->stream);
    if (head->type == RS_BLOCK_OPS) {
        if (!is_wanted(pass, head)) {
            return true;
        }
        if (pass->visit != NULL) {
            pass->visit(pass->visit_context, head);
            return true;
        }
        pass->ops_wanted -= RS_MIN(pass->ops_wanted, head->count);
    }
    return rs_rsc_stream_apply(stream, head, payload);
}

/* Returns how many bytes it dealt with: 0 if it needs more, or must stop. */
static size_t take_next(struct pass *pass, const char *bytes, size_t length)
{
    struct rs_rsc_file *file = pass->file;
    struct rs_block_head head;
    if (length < sizeof head) {
        return 0;
    }
    if (!rs_block_read_head(bytes, &head)) {
        begin_damage(file);
        return rs_block_find(bytes, length);
    }
    if (head.version > RS_RSC_VERSION) {
        pass->failed =
            !rs_fail(pass->error, "%s: this is trace format %d, and this rankscope reads up to %d; upgrade it",
                     file->path, head.version, RS_RSC_VERSION);
        return 0;
    }
    if (file->first_op_ns == RS_NO_TIME && head.type == RS_BLOCK_OPS) {
        file->first_op_ns = head.first_ns;
    }
    file->has_more = must_stop_before(pass, &head);
    if (file->has_more || length - sizeof head < head.length) {
        return 0;
    }
    if (take_block(pass, &head, bytes + sizeof head)) {
        return sizeof head + head.length;
    }
    /* The length cannot be trusted to lead to the next block: bytes may have been cut out of this one. */
    lose_block(file, &head);
    return sizeof head;
}

static size_t pull(struct pass *pass, char *into, size_t length, size_t held)
{
    if (pass->input != NULL) {
        return rs_input_read(pass->input, into, length);
    }
    ssize_t got = pread(pass->fd, into, length, pass->file->offset + (off_t)held);
    if (got < 0) {
        pass->failed = !rs_fail_errno(pass->error, "cannot read %s", pass->file->path);
    }
    return got < 0 ? 0 : (size_t)got;
}

static size_t bounded_step(size_t bytes)
{
    return RS_MIN(RS_MAX(bytes, LEAST_READ_BYTES), LARGEST_READ_BYTES);
}

/* One window takes about as much of a file as the last did. */
static size_t first_step(const struct pass *pass)
{
    bool reads_all = pass->until_ns == RS_NO_TIME && pass->ops_wanted == SIZE_MAX;
    return reads_all ? SCANNING_BYTES : bounded_step(pass->file->last_pass_bytes + READ_SLACK_BYTES);
}

static size_t next_step(const struct pass *pass, int64_t began_at, size_t held)
{
    return bounded_step(RS_MAX((size_t)(pass->file->offset - began_at) / 2, held));
}

static bool run_pass(struct pass *pass)
{
    struct rs_rsc_file *file = pass->file;
    RS_VEC(char) held = {0};
    file->has_more = false;
    int64_t began_at = file->offset;
    for (size_t step = first_step(pass); !file->has_more && !pass->failed;
         step = next_step(pass, began_at, held.count)) {
        RS_VEC_RESERVE(&held, step);
        size_t got = pull(pass, held.items + held.count, step, held.count);
        if (got == 0) {
            break;
        }
        held.count += got;
        size_t used = 0;
        for (size_t taken = 0; (taken = take_next(pass, held.items + used, held.count - used)) > 0; used += taken) {
            file->offset += (int64_t)taken;
        }
        held.count -= used;
        if (used > 0) {
            memmove(held.items, held.items + used, held.count);
        }
    }
    file->last_pass_bytes = (size_t)(file->offset - began_at);
    file->left_over = file->has_more ? 0 : held.count;
    RS_VEC_FREE(&held);
    return !pass->failed;
}

static bool run_pass_on_path(struct pass *pass)
{
    pass->fd = open(pass->file->path, O_RDONLY | O_CLOEXEC);
    if (pass->fd < 0) {
        return rs_fail_errno(pass->error, "cannot read %s", pass->file->path);
    }
    bool done = run_pass(pass);
    close(pass->fd);
    return done;
}

struct rs_rsc_file *rs_rsc_open(const char *path, int64_t since_ns)
{
    struct rs_rsc_file *file = rs_alloc(1, sizeof *file);
    *file = (struct rs_rsc_file){.path = rs_intern(path),
                                 .since_ns = since_ns,
                                 .first_op_ns = RS_NO_TIME,
                                 .latest_ns = RS_NO_TIME,
                                 .damaged_at = NOT_DAMAGED};
    return file;
}

int64_t rs_rsc_export_begins(const struct rs_rsc_file *file)
{
    return file->is_segment ? RS_NO_TIME : file->first_op_ns;
}

void rs_rsc_divert(struct rs_rsc_file *file, int32_t local_rank, struct rs_rank *into)
{
    file->taker = into;
    file->taken_stream = local_rank;
}

void rs_rsc_move(struct rs_rsc_file *file, const char *path)
{
    file->path = rs_intern(path);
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
    rs_job_free(&file->setting);
    free(file);
}

bool rs_rsc_advance(struct rs_rsc_file *file, int64_t until_ns, size_t enough, struct rs_job *notes,
                    struct rs_error *error)
{
    struct pass pass = {.file = file,
                        .until_ns = until_ns,
                        .ops_wanted = enough,
                        .stops_at_until = true,
                        .notes = notes,
                        .error = error};
    return run_pass_on_path(&pass);
}

bool rs_rsc_scan(struct rs_rsc_file *file, rs_rsc_visitor *visit, void *context, struct rs_job *notes,
                 struct rs_error *error)
{
    struct pass pass = {.file = file,
                        .until_ns = RS_NO_TIME,
                        .ops_wanted = SIZE_MAX,
                        .visit = visit,
                        .visit_context = context,
                        .notes = notes,
                        .error = error};
    return run_pass_on_path(&pass);
}

bool rs_rsc_has_more(const struct rs_rsc_file *file)
{
    return file->has_more;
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

size_t rs_rsc_rank_count(const struct rs_rsc_file *file)
{
    return file->streams.count;
}

struct rs_rank *rs_rsc_rank(const struct rs_rsc_file *file, size_t index)
{
    return file->streams.items[index].rank;
}

struct rs_rank *rs_rsc_take_rank(struct rs_rsc_file *file, size_t index)
{
    struct rs_rank *rank = rs_rsc_rank(file, index);
    file->streams.items[index].rank = NULL;
    return rank;
}

void rs_rsc_add_in_flight(const struct rs_rsc_file *file, size_t index, struct rs_rank *into)
{
    rs_rsc_stream_add_in_flight(&file->streams.items[index], into);
}

const struct rs_job *rs_rsc_setting(const struct rs_rsc_file *file)
{
    return &file->setting;
}

static bool recognises(const char *head, size_t length)
{
    return rs_block_find(head, length) + sizeof(struct rs_block_head) <= length;
}

static bool read_whole(struct rs_source *source, struct rs_error *error)
{
    struct rs_rsc_file *file = rs_rsc_open(source->path, source->options->since_ns);
    struct pass pass = {.file = file,
                        .input = source->input,
                        .until_ns = source->options->until_ns,
                        .ops_wanted = SIZE_MAX,
                        .notes = source->job,
                        .error = error};
    bool done = run_pass(&pass);
    rs_rsc_finish(file, source->job);
    rs_rsc_setting_pass_on(&file->setting, source->job);
    for (size_t i = 0; done && i < rs_rsc_rank_count(file); i++) {
        rs_rsc_add_in_flight(file, i, rs_rsc_rank(file, i));
        RS_VEC_PUSH(&source->job->ranks, rs_rsc_take_rank(file, i));
    }
    rs_rsc_close(file);
    return done;
}

const struct rs_reader rs_reader_rsc = {.name = "rsc", .recognises = recognises, .read = read_whole};
