#include "read/bundle.h"

#include "base/intern.h"
#include "base/text.h"
#include "format/bundle.h"
#include "read/json/json.h"
#include "read/ndjson/reader.h"
#include "read/rsc.h"

#include <inttypes.h>

/* A member is read in pieces, so that memory follows what is there and not what its head claims. */
#define PIECE_BYTES ((size_t)(256 * RS_KIB))
#define MAX_DOUBTS 32
/* Those of the manifest, and as many again about damaged members. */
#define MAX_NOTES (2 * MAX_DOUBTS)
#define OCTAL 8

struct bundle_member {
    char name[sizeof((struct rs_tar_head *)NULL)->name + 1];
    RS_VEC(char) content;
};

enum outcome {
    READ,
    ENDED,
    BROKEN,
};

/* RS_UNKNOWN if it has no digit. */
static int64_t get_octal(const char *field, size_t size)
{
    int64_t value = RS_UNKNOWN;
    for (size_t i = 0; i < size && field[i] >= '0' && field[i] < '0' + OCTAL; i++) {
        value = RS_MAX(value, 0) * OCTAL + (field[i] - '0');
    }
    return value;
}

static bool is_sound(const struct rs_tar_head *head)
{
    return memcmp(head->magic, RS_TAR_MAGIC, strlen(RS_TAR_MAGIC)) == 0 &&
           get_octal(head->checksum, sizeof head->checksum) == rs_tar_checksum(head);
}

static bool recognises(const char *head, size_t length)
{
    const struct rs_tar_head *first = (const struct rs_tar_head *)head;
    return length >= RS_TAR_BLOCK && is_sound(first) &&
           strncmp(first->name, RS_BUNDLE_MANIFEST, sizeof first->name) == 0;
}

static enum outcome read_member(struct rs_input *input, struct bundle_member *member)
{
    struct rs_tar_head head;
    if (rs_input_read(input, &head, sizeof head) < sizeof head) {
        return BROKEN;
    }
    int64_t size = get_octal(head.size, sizeof head.size);
    if (!is_sound(&head) || size == RS_UNKNOWN) {
        return memcmp(&head, &(struct rs_tar_head){0}, sizeof head) == 0 ? ENDED : BROKEN;
    }
    memcpy(member->name, head.name, sizeof head.name);
    for (member->content.count = 0; member->content.count < (size_t)size;) {
        size_t wanted = RS_MIN((size_t)size - member->content.count, PIECE_BYTES);
        RS_VEC_RESERVE(&member->content, wanted);
        if (rs_input_read(input, member->content.items + member->content.count, wanted) < wanted) {
            return BROKEN;
        }
        member->content.count += wanted;
    }
    rs_input_skip(input, (int64_t)rs_tar_padding(size));
    return READ;
}

static void take_doubts(struct rs_json *json, struct rs_job *job)
{
    RS_JSON_FOR_ITEMS (json) {
        const char *text = rs_json_c_string(json);
        if (text != NULL && job->notes.count < MAX_DOUBTS) {
            rs_job_note(job, RS_NOTE_DOUBT, "%s", text);
        }
    }
}

/* Sets `first_reader` to the name of the reader that the records came through, if the manifest has it. */
static bool take_manifest(struct rs_document *document, const struct bundle_member *member, const char **first_reader,
                          struct rs_error *error)
{
    struct rs_json json;
    int64_t version = 0;
    const char *holds = NULL;
    rs_json_open_text(&json, member->content.count > 0 ? member->content.items : "", member->content.count);
    RS_JSON_FOR_KEYS (key, &json) {
        if (RS_JSON_IS(key, "bundle")) {
            rs_json_int(&json, &version);
        } else if (RS_JSON_IS(key, "holds")) {
            holds = rs_json_interned(&json);
        } else if (RS_JSON_IS(key, "source")) {
            *first_reader = rs_json_interned(&json);
        } else if (RS_JSON_IS(key, "doubts")) {
            take_doubts(&json, document->job);
        }
    }
    bool is_valid = !rs_json_failed(&json) && version > 0 && holds != NULL;
    rs_json_close(&json);
    if (version > RS_BUNDLE_VERSION) {
        return rs_fail(error, "%s: this is bundle format %" PRId64 ", and this rankscope reads up to %d; upgrade it",
                       document->path, version, RS_BUNDLE_VERSION);
    }
    if (!is_valid) {
        return rs_fail(error, "%s: the bundle's manifest is damaged", document->path);
    }
    rs_job_note(document->job, RS_NOTE_INFO, "this bundle holds %s", holds);
    return true;
}

static void take_records(struct rs_document *document, const struct bundle_member *member)
{
    struct rs_input *input = rs_input_from_part(document->input, member->content.items, member->content.count);
    struct rs_document inner = {rs_intern_format("%s(%s)", document->path, member->name), input, document->options,
                                document->job};
    struct rs_error error;
    if (!rs_reader_rsc.read(&inner, &error)) {
        rs_job_note(document->job, RS_NOTE_DOUBT, "%s", error.message);
    }
    document->job->notes.count = RS_MIN(document->job->notes.count, MAX_NOTES);
    rs_input_close(input);
}

/* Half a rank's records would look like a rank that died, so a member is taken whole or not at all. */
static bool take_members(struct rs_document *document, struct bundle_member *member, struct rs_error *error)
{
    enum outcome outcome = READ;
    while (document->job->ranks.count <= RS_MAX_RANKS && (outcome = read_member(document->input, member)) == READ) {
        if (rs_starts_with(member->name, RS_BUNDLE_RECORDS) && member->content.count > 0) {
            take_records(document, member);
        }
    }
    /* The checksum of the compression comes last. */
    rs_input_skip(document->input, outcome == ENDED ? (int64_t)PIECE_BYTES : 0);
    const char *problem = rs_input_problem(document->input);
    if (problem == NULL && outcome == ENDED) {
        return true;
    }
    problem = problem != NULL ? problem : "the archive is cut off or damaged";
    if (document->job->ranks.count == 0) {
        return rs_fail(error, "%s: %s", document->path, problem);
    }
    rs_job_note(document->job, RS_NOTE_DOUBT, "%s: %s; kept the ranks that were read whole", document->path, problem);
    return true;
}

static bool read_bundle(struct rs_document *document, struct rs_error *error)
{
    struct bundle_member member = {0};
    bool read = read_member(document->input, &member) == READ ||
                rs_fail(error, "%s: the archive is cut off or damaged", document->path);
    const char *first_reader = NULL;
    read = read && take_manifest(document, &member, &first_reader, error) && take_members(document, &member, error);
    /* What a missing rank means depends on it. */
    RS_VEC_FOR (rank, &document->job->ranks) {
        (*rank)->source = first_reader;
    }
    RS_VEC_FREE(&member.content);
    return read;
}

const struct rs_reader rs_reader_bundle = {.name = "bundle", .recognises = recognises, .read = read_bundle};
