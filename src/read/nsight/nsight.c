#include "read/nsight/nsight.h"

#include "base/intern.h"
#include "base/text.h"
#include "read/nsight/identity.h"
#include "read/profile/annotations.h"
#include "read/profile/ranks.h"
#include "read/profile/times.h"

#if RS_HAS_SQLITE

/* What is read of each table. The first three are alike in all. */
enum work_column {
    START,
    END,
    OWNER,
    DEVICE,
    STREAM,
    CORRELATION,
    KERNEL_NAME,
    SHORT_NAME
};
static const char *const work_columns[] = {"start",         "end",           "globalPid", "deviceId", "streamId",
                                           "correlationId", "demangledName", "shortName", NULL};

enum call_column {
    CALL_NAME = OWNER + 1,
    CALL_CORRELATION
};
static const char *const call_columns[] = {"start", "end", "globalTid", "nameId", "correlationId", NULL};

enum range_column {
    RANGE_NAME = OWNER + 1,
    RANGE_TEXT,
    RANGE_DOMAIN
};
static const char *const range_columns[] = {"start", "end", "globalTid", "textId", "text", "domainId", NULL};

struct nsight_reading {
    struct rs_database *database;
    struct rs_gpu_profile profile;
    struct rs_query *string_query;
    struct rs_map strings; /* most of a large export's are never needed */
    int64_t began_ns;
};

/* Columns come and go between releases, so one that the table lacks is null. */
static const char *select_from(const struct nsight_reading *reading, const char *table, const char *const *columns)
{
    struct rs_out sql = {0};
    for (const char *const *column = columns; *column != NULL; column++) {
        struct rs_query *probe = rs_query_new(reading->database, rs_intern_format("SELECT %s FROM %s", *column, table));
        rs_printf(&sql, "%s %s", column == columns ? "SELECT" : ",", probe != NULL ? *column : "NULL");
        rs_query_free(probe);
    }
    rs_printf(&sql, " FROM %s", table);
    return rs_intern_out(&sql);
}

static const char *string_of(struct nsight_reading *reading, int64_t id)
{
    int64_t *known = rs_map_put(&reading->strings, (struct rs_key){.low = id}, 0);
    if (*known == 0) {
        rs_query_restart(reading->string_query, id);
        const char *text = rs_query_next(reading->string_query) ? rs_query_text(reading->string_query, 0) : NULL;
        *known = (intptr_t)rs_intern(text != NULL ? text : "");
    }
    return (const char *)(intptr_t)*known;
}

/* Times count from the start of the session, unless the export was made with --ts-normalize. */
static int64_t time_of(const struct nsight_reading *reading, struct rs_query *row, int column)
{
    int64_t ns = rs_query_int(row, column, RS_NO_TIME);
    return ns == RS_NO_TIME || ns >= RS_EARLIEST_UNIX_NS ? ns : ns + reading->began_ns;
}

static int64_t process_of(struct rs_query *row)
{
    return rs_query_int(row, OWNER, 0) >> RS_NSIGHT_ID_BITS;
}

/* Gives the number of rows. Kernels have names of their own. */
static int64_t read_work(struct nsight_reading *reading, const char *table, const char *name, bool is_copy)
{
    int64_t count = 0;
    name = rs_intern(name);
    RS_FOR_ROWS (row, reading->database, select_from(reading, table, work_columns)) {
        int64_t name_id = rs_query_int(row, KERNEL_NAME, rs_query_int(row, SHORT_NAME, RS_UNKNOWN));
        struct rs_gpu_work work = {
            .process = process_of(row),
            .gpu = rs_query_int(row, DEVICE, RS_UNKNOWN),
            .stream = rs_query_int(row, STREAM, 0),
            .correlation = rs_query_int(row, CORRELATION, RS_UNKNOWN),
            .start_ns = time_of(reading, row, START),
            .end_ns = time_of(reading, row, END),
            .name = name != NULL ? name : string_of(reading, name_id),
            .is_copy = is_copy,
        };
        rs_gpu_profile_add_work(&reading->profile, &work);
        count++;
    }
    return count;
}

static struct rs_host_range host_range(const struct nsight_reading *reading, struct rs_query *row, const char *name)
{
    return (struct rs_host_range){.process = process_of(row),
                                  .thread = rs_query_int(row, OWNER, 0) & RS_NSIGHT_ID_MASK,
                                  .start_ns = time_of(reading, row, START),
                                  .end_ns = time_of(reading, row, END),
                                  .name = name};
}

static void read_launches(struct nsight_reading *reading)
{
    RS_FOR_ROWS (row, reading->database, select_from(reading, "CUPTI_ACTIVITY_KIND_RUNTIME", call_columns)) {
        int64_t correlation = rs_query_int(row, CALL_CORRELATION, RS_UNKNOWN);
        if (correlation != RS_UNKNOWN && rs_gpu_profile_wants_launch(&reading->profile, process_of(row), correlation)) {
            struct rs_host_range call =
                host_range(reading, row, string_of(reading, rs_query_int(row, CALL_NAME, RS_UNKNOWN)));
            call.correlation = correlation;
            rs_gpu_profile_add_launch(&reading->profile, &call);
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
static void take_range(struct nsight_reading *reading, struct rs_query *row, const char *text)
{
    const char *end = operator_name_end(text);
    bool is_call = rs_starts_with(text, "nccl");
    if (is_call || (end != NULL ? rs_profile_names_an_annotation(text) : rs_query_int(row, RANGE_DOMAIN, 0) == 0)) {
        struct rs_host_range range =
            host_range(reading, row, rs_intern_bytes(text, end != NULL ? (size_t)(end - text) : strlen(text)));
        (is_call ? rs_gpu_profile_add_call : rs_gpu_profile_add_annotation)(&reading->profile, &range);
    }
}

static void read_ranges(struct nsight_reading *reading)
{
    RS_FOR_ROWS (row, reading->database, select_from(reading, "NVTX_EVENTS", range_columns)) {
        const char *text = rs_query_text(row, RANGE_TEXT);
        text = text != NULL ? text : string_of(reading, rs_query_int(row, RANGE_NAME, RS_UNKNOWN));
        if (*text != '\0') {
            take_range(reading, row, text);
        }
    }
}

static void read_tables(struct nsight_reading *reading)
{
    RS_FOR_ROWS (row, reading->database, "SELECT utcEpochNs FROM TARGET_INFO_SESSION_START_TIME") {
        int64_t ns = rs_query_int(row, 0, 0);
        reading->began_ns = ns > 0 && ns < RS_MAX_TIME ? ns : 0;
    }
    read_work(reading, "CUPTI_ACTIVITY_KIND_KERNEL", NULL, false);
    read_work(reading, "CUPTI_ACTIVITY_KIND_MEMCPY", "Memcpy", true);
    read_work(reading, "CUPTI_ACTIVITY_KIND_MEMSET", "Memset", true);
    if (read_work(reading, "CUPTI_ACTIVITY_KIND_GRAPH_TRACE", "CUDA graph", false) > 0) {
        rs_job_note(reading->profile.document->job, RS_NOTE_DOUBT,
                    "CUDA graphs were traced whole, so any communication in them counts as compute; "
                    "profile with 'nsys profile --cuda-graph-trace=node'");
    }
    read_launches(reading);
    read_ranges(reading);
    rs_nsight_identify(reading->database, &reading->profile);
}

static bool read_profile(struct nsight_reading *reading, struct rs_error *error)
{
    struct rs_document *document = reading->profile.document;
    read_tables(reading);
    size_t ranks = rs_gpu_profile_finish(&reading->profile);
    rs_nsight_read_launcher(reading->database, document->job);
    const char *problem = rs_database_problem(reading->database);
    if (ranks == 0 && problem != NULL) {
        return rs_fail(error, "%s: the database cannot be read (%s)", document->path, problem);
    }
    if (problem != NULL) {
        rs_job_note(document->job, RS_NOTE_DOUBT, "%s: only part of the database could be read (%s)", document->path,
                    problem);
    }
    return ranks > 0 || rs_fail(error, "%s: this Nsight Systems export has no kernel; profile with --trace=cuda,nvtx",
                                document->path);
}

static bool read_database(struct rs_document *document, struct rs_error *error)
{
    struct nsight_reading reading = {rs_database_open(document, error), {document}};
    if (reading.database == NULL) {
        return false;
    }
    reading.string_query = rs_query_new(reading.database, "SELECT value FROM StringIds WHERE id = ?");
    document->is_foreign = reading.string_query == NULL;
    bool is_read = document->is_foreign || read_profile(&reading, error);
    rs_query_free(reading.string_query);
    rs_map_free(&reading.strings);
    rs_database_close(reading.database);
    return is_read;
}

#else

static bool read_database(struct rs_document *document, struct rs_error *error)
{
    struct rs_error cause;
    rs_database_load_sqlite(&cause);
    return rs_fail(error, "%s: %s", document->path, cause.message);
}

#endif

/* A database's tables may be listed anywhere in it. */
static bool recognises(const char *head, size_t length)
{
    return length >= sizeof RS_SQLITE_MARK && memcmp(head, RS_SQLITE_MARK, sizeof RS_SQLITE_MARK) == 0;
}

const struct rs_reader rs_reader_nsight = {"nsight", recognises, read_database, rs_profile_number_ranks};
