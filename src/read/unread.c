#include "read/unread.h"

#include "base/text.h"
#include "read/reader.h"

/* Each of these formats says what it is this soon. Further on, any file could mention it. */
#define OPENING_BYTES 256

static bool opens_with(const char *head, size_t length, const char *text)
{
    return rs_head_has(head, RS_MIN(length, OPENING_BYTES), text);
}

static bool is_nsight_report(const char *head, size_t length RS_UNUSED)
{
    return rs_starts_with(head, "NVIDIA Tegra Profiler Report");
}

static bool is_rocpd(const char *head, size_t length)
{
    return rs_starts_with(head, "SQLite format 3") && rs_head_has(head, length, "rocpd_");
}

/* A protocol buffer whose first field is a plane, which begins with its name. */
static bool is_xplane(const char *head, size_t length)
{
    return *head == '\n' && opens_with(head, length, "\x12") &&
           (opens_with(head, length, "/host:") || opens_with(head, length, "/device:") ||
            opens_with(head, length, "\x10Task Environment"));
}

/* PyTorch's execution trace is JSON. Converted, it is a run of protocol buffers, the first with a schema or version. */
static bool is_chakra(const char *head, size_t length)
{
    bool is_json = *head == '{' && opens_with(head, length, "\"schema\"") && opens_with(head, length, "\"nodes\"") &&
                   opens_with(head, length, "\"start_ts\"");
    bool has_schema = opens_with(head, length, "schema") && opens_with(head, length, "-chakra.");
    return is_json || (has_schema && (*head == '{' || opens_with(head, length, "\6schema"))) ||
           (length > 1 && rs_starts_with(head + 1, "\n\0050.0."));
}

/* A spreadsheet may have changed its separators and quotes. */
static bool is_our_csv(const char *head, size_t length RS_UNUSED)
{
    size_t heading = strcspn(head, "\n");
    return rs_starts_with(head + (*head == '"'), "rank") && opens_with(head, heading, "comm_rank") &&
           opens_with(head, heading, "comm_size");
}

static bool is_our_timeline(const char *head, size_t length RS_UNUSED)
{
    return rs_starts_with(head, "{\"writer\":\"rankscope\"");
}

static bool is_other_archive(const char *head, size_t length RS_UNUSED)
{
    return rs_starts_with(head, "7z\xbc\xaf\x27\x1c") || rs_starts_with(head, "Rar!\x1a\7") ||
           rs_starts_with(head, "\4\x22\x4d\x18");
}

/* A zip of tensors, which can be of any size. */
static bool is_checkpoint(const char *head, size_t length)
{
    return rs_starts_with(head, "PK\3\4") && opens_with(head, length, "/data.pkl");
}

#define EXPORT_AGAIN "give what it was made from, or export that with --format ndjson"

static const struct rs_unread_format formats[] = {
    {"an Nsight Systems report", "convert it with 'nsys export --type sqlite FILE'", is_nsight_report},
    {"a rocpd database", "profile with 'rocprofv3 --kernel-trace --output-format json'", is_rocpd},
    {"an XPlane profile of JAX or TensorFlow", "trace the job with 'rankscope run', or with Nsight Systems", is_xplane},
    {"a Chakra execution trace", "give the PyTorch profiler's traces of the same run, which have the times", is_chakra},
    {"rankscope's own CSV", EXPORT_AGAIN, is_our_csv},
    {"rankscope's own timeline", EXPORT_AGAIN, is_our_timeline},
    {"a 7z, RAR or LZ4 file", "unpack it first", is_other_archive},
    {"a PyTorch checkpoint", "give the job's traces, dumps or log", is_checkpoint},
};

const struct rs_unread_format *rs_unread_format_of(const char *head, size_t length)
{
    for (size_t i = 0; i < RS_COUNT_OF(formats); i++) {
        if (formats[i].recognises(head, length)) {
            return &formats[i];
        }
    }
    return NULL;
}
