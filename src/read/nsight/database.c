#include "read/nsight/database.h"

#if RS_HAS_SQLITE

#include "base/intern.h"
#include "base/shared_library.h"
#include "read/input.h"

#include <sqlite3.h>
#include <sys/stat.h>

#define READ_BYTES ((size_t)RS_MIB)
/* Where the header says whether there is a write-ahead log, which a database in memory cannot have. */
#define VERSIONS_OFFSET 18
#define VERSION_WITHOUT_LOG 1
/* A view can run for ever, and damaged pages can lead back to each other. A genuine table takes a step for 3 bytes. */
#define FREE_STEPS 1000000
#define STEPS_PER_BYTE 4
#define STEPS_AT_ONCE 1000
#define LONGEST_VALUE RS_MIB
/* SQLITE_DBCONFIG_ENABLE_VIEW, which older headers lack and older libraries ignore. */
#define ENABLE_VIEWS 1015

#define FUNCTIONS(X)            \
    X(sqlite3_open_v2)          \
    X(sqlite3_close)            \
    X(sqlite3_db_config)        \
    X(sqlite3_limit)            \
    X(sqlite3_progress_handler) \
    X(sqlite3_errmsg)           \
    X(sqlite3_prepare_v2)       \
    X(sqlite3_bind_int64)       \
    X(sqlite3_step)             \
    X(sqlite3_reset)            \
    X(sqlite3_finalize)         \
    X(sqlite3_column_type)      \
    X(sqlite3_column_int64)     \
    X(sqlite3_column_text)

static struct {
    FUNCTIONS(RS_LIBRARY_MEMBER)
    RS_LIBRARY_MEMBER(sqlite3_deserialize)
} api;

static const struct rs_symbol symbols[] = {FUNCTIONS(RS_LIBRARY_SYMBOL) RS_LIBRARY_SYMBOL(sqlite3_deserialize)};
static const struct rs_shared_library library = {
    "reading a database", "libsqlite3", {"libsqlite3.so.0"}, symbols, RS_COUNT_OF(symbols) - 1};
/* Before 3.36 it could not always open a database in memory. */
static const struct rs_shared_library recent_library = {
    "reading a packed database", "libsqlite3", {"libsqlite3.so.0"}, symbols + RS_COUNT_OF(symbols) - 1, 1};

struct rs_database {
    sqlite3 *handle;
    RS_VEC(unsigned char) content;
    int64_t steps_left;
    const char *problem;
};

struct rs_query {
    struct rs_database *database;
    sqlite3_stmt *statement;
};

bool rs_database_load_sqlite(struct rs_error *error)
{
    return rs_shared_library_load(&library, error);
}

static int count_steps(void *context)
{
    struct rs_database *database = context;
    database->steps_left -= STEPS_AT_ONCE;
    return database->steps_left < 0;
}

static void keep_problem(struct rs_database *database)
{
    if (database->problem == NULL) {
        database->problem = database->steps_left < 0 ? "it takes far more work to read than its size warrants"
                                                     : rs_intern(api.sqlite3_errmsg(database->handle));
    }
}

/* As immutable it takes no lock, which a shared file system may not offer, and leaves no file beside it. */
static bool open_file(struct rs_database *database, const char *path)
{
    struct rs_out uri = {0};
    struct stat status;
    rs_put(&uri, "file:");
    for (const char *at = path; *at != '\0'; at++) {
        rs_printf(&uri, "%%%02x", (unsigned char)*at);
    }
    rs_put(&uri, "?immutable=1");
    database->steps_left += stat(path, &status) == 0 ? STEPS_PER_BYTE * status.st_size : 0;
    int result = api.sqlite3_open_v2(rs_out_text(&uri), &database->handle,
                                     SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL);
    rs_out_free(&uri);
    return result == SQLITE_OK;
}

static bool open_memory(struct rs_database *database, struct rs_input *input)
{
    for (size_t got = READ_BYTES; got == READ_BYTES; database->content.count += got) {
        RS_VEC_RESERVE(&database->content, READ_BYTES);
        got = rs_input_read(input, database->content.items + database->content.count, READ_BYTES);
    }
    memset(database->content.items + VERSIONS_OFFSET, VERSION_WITHOUT_LOG, 2);
    sqlite3_int64 size = (sqlite3_int64)database->content.count;
    database->steps_left += STEPS_PER_BYTE * size;
    database->problem = rs_input_problem(input);
    return api.sqlite3_open_v2(":memory:", &database->handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) ==
               SQLITE_OK &&
           api.sqlite3_deserialize(database->handle, "main", database->content.items, size, size,
                                   SQLITE_DESERIALIZE_READONLY) == SQLITE_OK;
}

/* Once this has read the schema, a query that cannot be prepared lacks a table or a column. */
static bool has_sound_schema(struct rs_database *database)
{
    api.sqlite3_db_config(database->handle, ENABLE_VIEWS, 0, NULL);
    api.sqlite3_limit(database->handle, SQLITE_LIMIT_LENGTH, LONGEST_VALUE);
    api.sqlite3_progress_handler(database->handle, STEPS_AT_ONCE, count_steps, database);
    struct rs_query *query = rs_query_new(database, "SELECT name FROM sqlite_master");
    rs_query_free(query);
    return query != NULL;
}

struct rs_database *rs_database_open(struct rs_document *document, struct rs_error *error)
{
    const char *path = rs_input_plain_path(document->input);
    struct rs_error cause;
    if (!rs_database_load_sqlite(&cause) || (path == NULL && !rs_shared_library_load(&recent_library, &cause))) {
        rs_fail(error, "%s: %s", document->path, cause.message);
        return NULL;
    }
    struct rs_database *database = rs_alloc(1, sizeof *database);
    database->steps_left = FREE_STEPS;
    if ((path != NULL ? open_file(database, path) : open_memory(database, document->input)) &&
        has_sound_schema(database)) {
        return database;
    }
    keep_problem(database);
    rs_fail(error, "%s: the database is cut off or damaged (%s)", document->path, database->problem);
    rs_database_close(database);
    return NULL;
}

const char *rs_database_problem(const struct rs_database *database)
{
    return database->problem;
}

void rs_database_close(struct rs_database *database)
{
    api.sqlite3_close(database->handle);
    RS_VEC_FREE(&database->content);
    free(database);
}

struct rs_query *rs_query_new(struct rs_database *database, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    if (api.sqlite3_prepare_v2(database->handle, sql, -1, &statement, NULL) != SQLITE_OK) {
        return NULL;
    }
    struct rs_query *query = rs_alloc(1, sizeof *query);
    *query = (struct rs_query){database, statement};
    return query;
}

void rs_query_restart(struct rs_query *query, int64_t parameter)
{
    if (query != NULL) {
        api.sqlite3_reset(query->statement);
        api.sqlite3_bind_int64(query->statement, 1, parameter);
    }
}

bool rs_query_next(struct rs_query *query)
{
    int result = query != NULL && query->database->steps_left >= 0 ? api.sqlite3_step(query->statement) : SQLITE_DONE;
    if (result != SQLITE_ROW && result != SQLITE_DONE) {
        keep_problem(query->database);
    }
    return result == SQLITE_ROW;
}

void rs_query_free(struct rs_query *query)
{
    if (query != NULL) {
        api.sqlite3_finalize(query->statement);
        free(query);
    }
}

int64_t rs_query_int(struct rs_query *query, int column, int64_t otherwise)
{
    bool is_whole = api.sqlite3_column_type(query->statement, column) == SQLITE_INTEGER;
    return is_whole ? api.sqlite3_column_int64(query->statement, column) : otherwise;
}

/* A computed column can be far longer than what is stored. */
const char *rs_query_text(struct rs_query *query, int column)
{
    const char *text = (const char *)api.sqlite3_column_text(query->statement, column);
    query->database->steps_left -= text != NULL ? (int64_t)strlen(text) : 0;
    if (query->database->steps_left < 0) {
        keep_problem(query->database);
    }
    return text;
}

#else

bool rs_database_load_sqlite(struct rs_error *error)
{
    return rs_fail(error, "this rankscope was built without SQLite's headers");
}

#endif
