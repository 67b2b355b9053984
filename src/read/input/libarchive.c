/* The stages that libarchive provides: xz and bzip2, and the members of zip and tar archives. */
#include "read/input.h"
#include "read/input/stage.h"

#if RS_HAS_LIBARCHIVE

#include "base/intern.h"
#include "base/shared_library.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>
#include <string.h>

#define PACKED_BYTES (64 * RS_KIB)
/* Keeps the check for a bomb frequent. */
#define MAX_PIECE_BYTES ((size_t)RS_MIB)

#define FUNCTIONS(X)                              \
    X(archive_read_new)                           \
    X(archive_read_free)                          \
    X(archive_read_append_filter)                 \
    X(archive_read_support_format_empty)          \
    X(archive_read_support_format_raw)            \
    X(archive_read_support_format_tar)            \
    X(archive_read_support_format_zip_streamable) \
    X(archive_read_set_options)                   \
    X(archive_read_open2)                         \
    X(archive_read_next_header)                   \
    X(archive_read_data)                          \
    X(archive_filter_bytes)                       \
    X(archive_error_string)                       \
    X(archive_entry_pathname)                     \
    X(archive_entry_filetype)

static struct {
    FUNCTIONS(RS_LIBRARY_MEMBER)
} api;

static const struct rs_symbol symbols[] = {FUNCTIONS(RS_LIBRARY_SYMBOL)};
static const struct rs_shared_library library = {
    "unpacking it", "libarchive", {"libarchive.so.13"}, symbols, RS_COUNT_OF(symbols)};

/* What it produces is the present member. A compressed stream is an archive of one. */
struct unpacker {
    struct rs_stage stage;
    enum rs_packing packing;
    struct archive *archive;
    locale_t utf8;
    bool has_member;            /* with more to read */
    const char *member_problem; /* that leaves the other members readable */
    char packed[PACKED_BYTES];
};

static const char *const packing_names[] = {
    [RS_PACKING_XZ] = "xz stream",
    [RS_PACKING_BZIP2] = "bzip2 stream",
    [RS_PACKING_ZIP] = "zip archive",
    [RS_PACKING_TAR] = "tar archive",
};

bool rs_input_load_libarchive(struct rs_error *error)
{
    return rs_shared_library_load(&library, error);
}

static bool is_stream(enum rs_packing packing)
{
    return packing == RS_PACKING_XZ || packing == RS_PACKING_BZIP2;
}

static la_ssize_t supply(struct archive *archive RS_UNUSED, void *context, const void **bytes)
{
    struct unpacker *unpacker = context;
    *bytes = unpacker->packed;
    return (la_ssize_t)rs_stage_read(unpacker->stage.below, unpacker->packed, sizeof unpacker->packed);
}

static la_int64_t pass_over(struct archive *archive RS_UNUSED, void *context, la_int64_t length)
{
    return rs_stage_skip(((struct unpacker *)context)->stage.below, length);
}

/* Some of libarchive's messages end in a line break. */
static const char *last_error(const struct unpacker *unpacker)
{
    const char *cause = api.archive_error_string(unpacker->archive);
    return cause != NULL && *cause != '\0' ? rs_intern_bytes(cause, strcspn(cause, "\n")) : "no end";
}

static void fail(struct unpacker *unpacker)
{
    unpacker->has_member = false;
    rs_stage_fail(&unpacker->stage, "the %s is cut off or damaged (%s)", packing_names[unpacker->packing],
                  last_error(unpacker));
}

static void count(struct unpacker *unpacker, size_t produced)
{
    rs_stage_count(&unpacker->stage, api.archive_filter_bytes(unpacker->archive, -1), produced);
}

static size_t unpack(struct rs_stage *stage, char *buffer, size_t length)
{
    struct unpacker *unpacker = (struct unpacker *)stage;
    if (!unpacker->has_member || stage->ended) {
        return 0;
    }
    la_ssize_t got = api.archive_read_data(unpacker->archive, buffer, RS_MIN(length, MAX_PIECE_BYTES));
    unpacker->has_member = got > 0;
    if (got == ARCHIVE_FATAL || (got < 0 && is_stream(unpacker->packing))) {
        fail(unpacker);
    } else if (got < 0) {
        unpacker->member_problem = rs_intern_format("it cannot be unpacked (%s)", last_error(unpacker));
    }
    count(unpacker, RS_MAX(got, 0));
    return RS_MAX(got, 0);
}

/* NULL at the end. libarchive gives a name in the thread's own encoding, or not at all. */
static struct archive_entry *next_entry(struct unpacker *unpacker, const char **name)
{
    struct archive_entry *entry = NULL;
    locale_t before = uselocale(unpacker->utf8);
    int result = unpacker->stage.ended ? ARCHIVE_EOF : api.archive_read_next_header(unpacker->archive, &entry);
    unpacker->has_member = result == ARCHIVE_OK || result == ARCHIVE_WARN;
    unpacker->member_problem = NULL;
    *name = unpacker->has_member ? api.archive_entry_pathname(entry) : NULL;
    uselocale(before);
    if (!unpacker->has_member && result != ARCHIVE_EOF) {
        fail(unpacker);
    }
    return unpacker->has_member ? entry : NULL;
}

/* libarchive would skip a member of a zip by inflating it, where no limit applies. */
static void finish_member(struct unpacker *unpacker)
{
    char discarded[PACKED_BYTES / 4];
    while (unpacker->packing == RS_PACKING_ZIP && unpack(&unpacker->stage, discarded, sizeof discarded) > 0) {
    }
}

const char *rs_stage_next_member(struct rs_stage *stage)
{
    struct unpacker *unpacker = (struct unpacker *)stage;
    for (;;) {
        const char *name = NULL;
        finish_member(unpacker);
        struct archive_entry *entry = next_entry(unpacker, &name);
        if (entry == NULL) {
            return NULL;
        }
        count(unpacker, 0);
        if (stage->ended || !rs_cost_add_member(stage->chain->cost)) {
            return NULL;
        }
        if (api.archive_entry_filetype(entry) == AE_IFREG) {
            return name != NULL ? name : "nameless";
        }
    }
}

struct archive_member {
    struct rs_stage stage;
    struct unpacker *unpacker;
};

static size_t read_member(struct rs_stage *stage, char *buffer, size_t length)
{
    struct unpacker *unpacker = ((struct archive_member *)stage)->unpacker;
    bool was_reading = unpacker->has_member;
    size_t got = unpack(&unpacker->stage, buffer, length);
    const char *problem = unpacker->stage.ended ? unpacker->stage.chain->problem : unpacker->member_problem;
    if (got == 0 && was_reading && problem != NULL) {
        rs_stage_fail(stage, "%s", problem);
    }
    return got;
}

struct rs_stage *rs_stage_member(struct rs_chain *chain, struct rs_stage *archive)
{
    struct archive_member *member = rs_stage_new(sizeof *member, NULL, read_member);
    member->stage.chain = chain;
    member->stage.unpacking.layer = archive->unpacking.layer;
    member->unpacker = (struct unpacker *)archive;
    return &member->stage;
}

/* libarchive is told what to expect, so that it undoes one layer, and each is counted. */
static int expect(struct archive *archive, enum rs_packing packing)
{
    if (packing == RS_PACKING_ZIP) {
        return api.archive_read_support_format_zip_streamable(archive);
    }
    if (packing == RS_PACKING_TAR) {
        api.archive_read_support_format_tar(archive);
        return api.archive_read_set_options(archive, "read_concatenated_archives");
    }
    api.archive_read_support_format_raw(archive);
    api.archive_read_support_format_empty(archive);
    return api.archive_read_append_filter(archive, packing == RS_PACKING_XZ ? ARCHIVE_FILTER_XZ : ARCHIVE_FILTER_BZIP2);
}

static void release(struct rs_stage *stage)
{
    struct unpacker *unpacker = (struct unpacker *)stage;
    api.archive_read_free(unpacker->archive);
    if (unpacker->utf8 != NULL) {
        freelocale(unpacker->utf8);
    }
}

struct rs_stage *rs_stage_libarchive(struct rs_stage *below, enum rs_packing packing)
{
    struct unpacker *unpacker = rs_stage_new_layer(sizeof *unpacker, below, unpack);
    struct rs_error error;
    unpacker->packing = packing;
    if (!rs_input_load_libarchive(&error)) {
        rs_stage_fail(&unpacker->stage, "%s", error.message);
    } else if ((unpacker->archive = api.archive_read_new()) == NULL) {
        rs_stage_fail(&unpacker->stage, "there is no memory to unpack it");
    } else {
        unpacker->stage.release = release;
        unpacker->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
        /* A stream that fails before its first byte opens as an empty one, but leaves a message. */
        if (expect(unpacker->archive, packing) != ARCHIVE_OK ||
            api.archive_read_open2(unpacker->archive, unpacker, NULL, supply, pass_over, NULL) != ARCHIVE_OK ||
            api.archive_error_string(unpacker->archive) != NULL) {
            fail(unpacker);
        }
    }
    if (is_stream(packing)) {
        next_entry(unpacker, &(const char *){NULL});
    }
    return &unpacker->stage;
}

#else

bool rs_input_load_libarchive(struct rs_error *error)
{
    return rs_fail(error, "this rankscope was built without libarchive's headers");
}

struct rs_stage *rs_stage_libarchive(struct rs_stage *below, enum rs_packing packing RS_UNUSED)
{
    struct rs_stage *stage = rs_stage_new(sizeof *stage, below, NULL);
    struct rs_error error;
    rs_input_load_libarchive(&error);
    rs_stage_fail(stage, "%s; unpack it first", error.message);
    return stage;
}

const char *rs_stage_next_member(struct rs_stage *stage RS_UNUSED)
{
    return NULL;
}

struct rs_stage *rs_stage_member(struct rs_chain *chain, struct rs_stage *archive RS_UNUSED)
{
    return rs_stage_memory(chain, NULL, 0);
}

#endif
