/*
 * The content of a file, of standard input or of memory, as a stream. Compression is found by content and undone,
 * a byte-order mark is dropped and UTF-16 becomes UTF-8. Offsets count bytes of the content.
 */
#pragma once

#include "base/compression.h"
#include "base/error.h"

#include <stdatomic.h>

#define RS_INPUT_HEAD_BYTES (64 * RS_KIB)

struct rs_input;

/* "-" is standard input. The path must outlive the input. NULL on failure. */
struct rs_input *rs_input_open(const char *path, struct rs_error *error);
/* The memory must outlive the input. */
struct rs_input *rs_input_from_memory(const void *data, size_t length);
/* The same for a part of another input. It is not decompressed again, and counts towards the whole's limits. */
struct rs_input *rs_input_from_part(struct rs_input *whole, const void *data, size_t length);
void rs_input_close(struct rs_input *input);

/* It is loaded by the first input that needs it: zip, tar, xz or bzip2. This only tells whether it can be. */
bool rs_input_load_libarchive(struct rs_error *error);
/* Whether the content is a zip or tar archive. Its members can then be read, in turn, in place of its bytes. */
bool rs_input_is_archive(const struct rs_input *input);
/* Moves to the next file and gives its name, which holds until the next call. NULL at the end. */
const char *rs_input_next_member(struct rs_input *archive);
/* That file, which counts towards the archive's limits. Close it before moving on. */
struct rs_input *rs_input_open_member(struct rs_input *archive);
/* Says how much memory a member has left in use. */
void rs_input_keep_memory(struct rs_input *archive, int64_t bytes);

/* The first RS_INPUT_HEAD_BYTES, or all if there are fewer, and then a NUL. Consumes nothing; holds until closing. */
const char *rs_input_head(const struct rs_input *input, size_t *length);
/* Gives fewer than `length` only at the end. Plain files are read straight into `buffer`. */
size_t rs_input_read(struct rs_input *input, void *buffer, size_t length);
/* Moves forward, by seeking where it can. Gives fewer than `length` only at the end. */
int64_t rs_input_skip(struct rs_input *input, int64_t length);
int64_t rs_input_offset(const struct rs_input *input);
/* A file that holds the content as it is, for a reader that must seek; or NULL. */
const char *rs_input_plain_path(const struct rs_input *input);

/* Why the content ends early, such as "the gzip stream is cut off", or NULL. Final once the end has been read. */
const char *rs_input_problem(const struct rs_input *input);
/*
 * Whether that is because it is a compression bomb, of which nothing should be kept: its content, its records or the
 * memory that they take are out of all proportion to the compressed bytes.
 */
bool rs_input_is_bomb(const struct rs_input *input);
/* For a reader to call at each record, valid or not. Tiny ones take far longer than their bytes suggest. */
void rs_input_count_record(struct rs_input *input);
enum rs_compression rs_input_compression(const struct rs_input *input);
/* Adds to `counter` the bytes taken from the file, so far and from now on, for another thread's progress bar. */
void rs_input_count_into(struct rs_input *input, _Atomic int64_t *counter);
