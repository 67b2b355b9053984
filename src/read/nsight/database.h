/* A SQLite database that may be anybody's, opened to be read. The library is loaded when it is first needed. */
#pragma once

#include "read/reader.h"

#define RS_SQLITE_MARK "SQLite format 3"

struct rs_database;
struct rs_query;

bool rs_database_load_sqlite(struct rs_error *error);
/* NULL on failure. One that is not a plain file is held in memory. */
struct rs_database *rs_database_open(struct rs_document *document, struct rs_error *error);
/* Why some query ended early, or NULL. */
const char *rs_database_problem(const struct rs_database *database);
void rs_database_close(struct rs_database *database);

/* NULL if the database lacks a table or a column. The functions below take that as a query with no rows. */
struct rs_query *rs_query_new(struct rs_database *database, const char *sql);
/* Starts again, with this for the query's parameter. */
void rs_query_restart(struct rs_query *query, int64_t parameter);
bool rs_query_next(struct rs_query *query);
void rs_query_free(struct rs_query *query);

/* `otherwise` unless it is a whole number. */
int64_t rs_query_int(struct rs_query *query, int column, int64_t otherwise);
/* NULL for null. It holds until the next row. */
const char *rs_query_text(struct rs_query *query, int column);

/* Runs its body for each row. The body must not leave the loop. */
#define RS_FOR_ROWS(row, database, sql) \
    for (struct rs_query * (row) = rs_query_new(database, sql); rs_query_next(row) || (rs_query_free(row), false);)
