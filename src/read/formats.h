/* The registry of input formats. */
#pragma once

#include "read/reader.h"

/* How one rank may be spread over several files. */
enum rs_splitting {
    RS_SPLIT_NEVER,
    RS_SPLIT_IN_SEGMENTS, /* numbered, and each naming its process */
    RS_SPLIT_ANYWHERE,    /* between any two records */
};

struct rs_format {
    const struct rs_reader *reader;
    const char *name;  /* for --source */
    const char *title; /* "PyTorch traces" */
    /* Formats of one family name communicators alike, so one can stand in for another. NULL fits in with any. */
    const char *family;
    enum rs_splitting splitting;
    bool is_ours;
    bool is_archive; /* of all zip and tar files, only these are not read member by member */
};

/* The richest first. Ends with a zeroed entry. */
extern const struct rs_format rs_formats[];

/* A log is any text, as far as its start shows. Takes NULL. */
bool rs_is_log(const struct rs_format *format);

/* Each gives NULL if there is none. */
const struct rs_format *rs_format_of_content(const char *head, size_t length);
const struct rs_format *rs_format_named(const char *name);
/* "rsc, ndjson, ...", interned. */
const char *rs_format_names(void);
