/* One NDJSON record as it was written, before anything is made of it. */
#pragma once

#include "model/job.h"
#include "read/json/json.h"

/* Symbol and the value of "type", for all but the kinds of format/kinds.h. Those up to COMM are about one rank. */
#define RS_RECORD_TYPES(X) \
    X(OP, "op")            \
    X(ALIVE, "alive")      \
    X(EXIT, "exit") X(RANK, "rank") X(COMM, "comm") X(ROSTER, "roster") X(NOTE, "note") X(SELECTION, "selection")

#define RS_DECLARE_RECORD_TYPE(symbol, name) RS_RECORD_##symbol,
enum rs_record_type {
    RS_RECORD_TYPES(RS_DECLARE_RECORD_TYPE) RS_RECORD_FIRST_KIND,
    RS_RECORD_FOREIGN = RS_RECORD_FIRST_KIND + RS_KIND_COUNT
};

/* Texts are interned. A number that is absent has its usual value for unknown. */
struct rs_record {
    int type; /* enum rs_record_type, or RS_UNKNOWN if it has none */
    struct rs_identity who;
    struct rs_membership comm;
    struct rs_op op;
    struct rs_detail detail;
    int64_t ns;
    int64_t dur_ns;
    int64_t finished_seq;
    int32_t peer;
    int32_t root;
    int state; /* these two are RS_UNKNOWN if absent */
    int timing;
    const char *text;
};

/* NULL for a record of any other type. */
static inline const struct rs_kind *rs_record_kind(int type)
{
    return type >= RS_RECORD_FIRST_KIND && type < RS_RECORD_FOREIGN ? &rs_kinds[type - RS_RECORD_FIRST_KIND] : NULL;
}

#define RS_RECORD_KEY_SLOTS 256
#define RS_RECORD_CACHED_TEXTS 1024

/* What parsing reuses from record to record. */
struct rs_record_parser {
    struct rs_record record;
    RS_VEC(struct rs_child) children; /* of the record */
    RS_VEC(int32_t) ranks;            /* of a roster */
    /* The keys that only kinds have. The type may come last, so their values are held until it is known. */
    RS_VEC(struct rs_held_value {
        const char *key;
        const char *text;
        int64_t number;
    }) held;
    const struct rs_record_key *keys[RS_RECORD_KEY_SLOTS];
    /* Values repeat, and interning them afresh would take a lock that every thread wants. */
    struct rs_cached_text {
        const char *text;
        size_t length;
        int16_t name_ids[RS_NAME_SETS]; /* 1 plus the text's number in each set of names; 0 if not looked up */
    } texts[RS_RECORD_CACHED_TEXTS];
};

struct rs_record_parser *rs_record_parser_new(void);
void rs_record_parser_free(struct rs_record_parser *parser);
/* Parses the object at the scanner into parser->record. A value that is out of range fails the scanner. */
void rs_record_parse(struct rs_record_parser *parser, struct rs_json *json);
/* The parsed record, as one of its kind. */
union rs_any_record rs_record_of_kind(struct rs_record_parser *parser, const struct rs_kind *kind);
/* Reads the value of "type": an enum rs_record_type, or RS_UNKNOWN for null. */
int rs_record_read_type(struct rs_json *json);
