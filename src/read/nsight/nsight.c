#include "read/nsight/nsight.h"

#include "base/intern.h"
#include "base/text.h"
#include "read/nsight/identity.h"
#include "read/profile/annotations.h"
#include "read/profile/ranks.h"
#include "read/profile/times.h"

#if RS_HAS_SQLITE

#define WORK_COLUMNS "SELECT start, end, globalPid, deviceId, streamId, correlationId"
enum work_column {
    START,
    END,
    OWNER,
    DEVICE,
    STREAM,
    CORRELATION,
    KERNEL_NAME
};

/* Those of the host's calls and ranges, after the first three above. */
enum host_column {
    NAME_ID = OWNER + 1,
    CALL_CORRELATION,
    RANGE_TEXT = CALL_CORRELATION,
    RANGE_DOMAIN
};

struct export
{
    struct rs_database *database;
    struct rs_gpu_profile profile;
    struct rs_query *string_query;
    struct rs_map strings; /* most of a large export's are never needed */
    int64_t began_ns;
};

static const char *string_of(struct export *export, int64_t id)
{
    int64_t *known = rs_map_put(&export->strings, (struct rs_key){.low = id}, 0);
    if (*known == 0) {
        rs_query_restart(export->string_query, id);
        const char *text = rs_query_next(export->string_query) ? rs_query_text(export->string_query, 0) : NULL;
        *known = (intptr_t)rs_intern(text != NULL ? text : "");
    }
    return (const char *)(intptr_t)*known;
}

/* Times count from the start of the session, unless the export was made with --ts-normalize. */
static int64_t time_of(const struct export *export, struct rs_query *row, int column)
{
    int64_t ns = rs_query_int(row, column, RS_NO_TIME);
    return ns == RS_NO_TIME || ns >= RS_EARLIEST_UNIX_NS ? ns : ns + export->began_ns;
}

static int64_t process_of(struct rs_query *row)
{
    return rs_query_int(row, OWNER, 0) >> RS_NSIGHT_ID_BITS;
}

/* Gives the number of rows. Kernels have names of their own. */
static int64_t read_work(struct export *export, const char *sql, const char *name, bool is_copy)
{
    int64_t count = 0;
    name = rs_intern(name);
    RS_FOR_ROWS (row, export->database, sql) {
        struct rs_gpu_work work = {
            .process = process_of(row),
            .gpu = rs_query_int(row, DEVICE, RS_UNKNOWN),
            .stream = rs_query_int(row, STREAM, 0),
            .correlation = rs_query_int(row, CORRELATION, RS_UNKNOWN),
            .start_ns = time_of(export, row, START),
            .end_ns = time_of(export, row, END),
            .name = name != NULL ? name : string_of(export, rs_query_int(row, KERNEL_NAME, RS_UNKNOWN)),
            .is_copy = is_copy,
        };
        rs_gpu_profile_add_work(&export->profile, &work);
        count++;
    }
    return count;
}

static struct rs_host_range host_range(const struct export *export, struct rs_query *row, const char *name)
{
    return (struct rs_host_range){.process = process_of(row),
                                  .thread = rs_query_int(row, OWNER, 0) & RS_NSIGHT_ID_MASK,
                                  .start_ns = time_of(export, row, START),
                                  .end_ns = time_of(export, row, END),
                                  .name = name};
}

static void read_launches(struct export *export)
{
    RS_FOR_ROWS (row, export->database,
                 "SELECT start, end, globalTid, nameId, correlationId FROM CUPTI_ACTIVITY_KIND_RUNTIME") {
        int64_t correlation = rs_query_int(row, CALL_CORRELATION, RS_UNKNOWN);
        if (correlation != RS_UNKNOWN && rs_gpu_profile_wants_launch(&export->profile, process_of(row), correlation)) {
            struct rs_host_range call = host_range(export, row, string_of(export, rs_query_int(row, NAME_ID, 0)));
            call.correlation = correlation;
            rs_gpu_profile_add_launch(&export->profile, &call);
        }
    }
}

/* PyTorch's emit_nvtx() marks every operator, and puts numbers after its name. */
static const char *operator_name_end(const char *text)
{
    const char *end = strstr(text, ", seq = ");
    return end != NULL ? end : strstr(text, ", op_id = ");
}

/* A library marks its own calls in a domain of its own. */
static void take_range(struct export *export, struct rs_query *row, const char *text)
{
    const char *end = operator_name_end(text);
    bool is_call = rs_starts_with(text, "nccl");
    if (is_call || (end != NULL ? rs_profile_names_an_annotation(text) : rs_query_int(row, RANGE_DOMAIN, 0) == 0)) {
        struct rs_host_range range =
            host_range(export, row, rs_intern_bytes(text, end != NULL ? (size_t)(end - text) : strlen(text)));
        (is_call ? rs_gpu_profile_add_call : rs_gpu_profile_add_annotation)(&export->profile, &range);
    }
}

static void read_ranges(struct export *export)
{
    RS_FOR_ROWS (row, export->database,
                 "SELECT start, end, globalTid, textId, text, domainId FROM NVTX_EVENTS WHERE end IS NOT NULL") {
        const char *text = rs_query_text(row, RANGE_TEXT);
        text = text != NULL ? text : string_of(export, rs_query_int(row, NAME_ID, RS_UNKNOWN));
        if (*text != '\0') {
            take_range(export, row, text);
        }
    }
}

static void read_tables(struct export *export)
{
    RS_FOR_ROWS (row, export->database, "SELECT utcEpochNs FROM TARGET_INFO_SESSION_START_TIME") {
        int64_t ns = rs_query_int(row, 0, 0);
        export->began_ns = ns > 0 && ns < RS_MAX_TIME ? ns : 0;
    }
    read_work(export, WORK_COLUMNS ", demangledName FROM CUPTI_ACTIVITY_KIND_KERNEL", NULL, false);
    read_work(export, WORK_COLUMNS " FROM CUPTI_ACTIVITY_KIND_MEMCPY", "Memcpy", true);
    read_work(export, WORK_COLUMNS " FROM CUPTI_ACTIVITY_KIND_MEMSET", "Memset", true);
    if (read_work(export, WORK_COLUMNS " FROM CUPTI_ACTIVITY_KIND_GRAPH_TRACE", "CUDA graph", false) > 0) {
        rs_job_note(export->profile.source->job, RS_NOTE_DOUBT,
                    "CUDA graphs were traced whole, so any communication in them counts as compute; "
                    "profile with 'nsys profile --cuda-graph-trace=node'");
    }
    read_launches(export);
    read_ranges(export);
    rs_nsight_identify(export->database, &export->profile);
}

static bool read_export(struct export *export, struct rs_error *error)
{
    struct rs_source *source = export->profile.source;
    read_tables(export);
    size_t ranks = rs_gpu_profile_finish(&export->profile);
    rs_nsight_read_launcher(export->database, source->job);
    const char *problem = rs_database_problem(export->database);
    if (ranks == 0 && problem != NULL) {
        return rs_fail(error, "%s: the database cannot be read (%s)", source->path, problem);
    }
    if (problem != NULL) {
        rs_job_note(source->job, RS_NOTE_DOUBT, "%s: only part of the database could be read (%s)", source->path,
                    problem);
    }
    return ranks > 0 ||
           rs_fail(error, "%s: this Nsight Systems export has no kernel; profile with --trace=cuda,nvtx", source->path);
}

static bool read_database(struct rs_source *source, struct rs_error *error)
{
    struct export export = {rs_database_open(source, error), {source}};
    if (export.database == NULL) {
        return false;
    }
    export.string_query = rs_query_new(export.database, "SELECT value FROM StringIds WHERE id = ?");
    source->is_foreign = export.string_query == NULL;
    bool is_read = source->is_foreign || read_export(&export, error);
    rs_query_free(export.string_query);
    rs_map_free(&export.strings);
    rs_database_close(export.database);
    return is_read;
}

#else

static bool read_database(struct rs_source *source, struct rs_error *error)
{
    struct rs_error cause;
    rs_database_load_sqlite(&cause);
    return rs_fail(error, "%s: %s", source->path, cause.message);
}

#endif

/* A database's tables may be listed anywhere in it. */
static bool recognises(const char *head, size_t length)
{
    return length >= sizeof RS_SQLITE_MARK && memcmp(head, RS_SQLITE_MARK, sizeof RS_SQLITE_MARK) == 0;
}

const struct rs_reader rs_reader_nsight = {"nsight", recognises, read_database, rs_profile_number_ranks};
