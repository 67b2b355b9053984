#include "read/formats.h"

#include "base/intern.h"
#include "read/bundle.h"
#include "read/comma/comma.h"
#include "read/flight_recorder.h"
#include "read/input/packing.h"
#include "read/inspector.h"
#include "read/kineto/kineto.h"
#include "read/log/reader.h"
#include "read/ndjson/reader.h"
#include "read/nsight/nsight.h"
#include "read/rocprof/rocprof.h"
#include "read/rsc.h"
#include "read/unread.h"

const struct rs_format rs_formats[] = {
    {&rs_reader_rsc, "rsc", "rankscope traces", "rankscope", RS_SPLIT_IN_SEGMENTS, true},
    {&rs_reader_ndjson, "ndjson", "NDJSON records", "rankscope", RS_SPLIT_ANYWHERE, true},
    {&rs_reader_bundle, "bundle", "bundles", "rankscope", RS_SPLIT_NEVER, true, true},
    {&rs_reader_kineto, "pytorch", "PyTorch traces", "pytorch", RS_SPLIT_NEVER},
    {&rs_reader_nsight, "nsight", "Nsight Systems exports", "nsight", RS_SPLIT_NEVER},
    {&rs_reader_rocprof, "rocprof", "rocprofv3 results", "rocprof", RS_SPLIT_NEVER},
    {&rs_reader_inspector, "inspector", "NCCL Inspector logs", "inspector", RS_SPLIT_NEVER},
    {&rs_reader_comma, "comma", "CoMMA latency files", "comma", RS_SPLIT_NEVER},
    {&rs_reader_flight_pickle, "flight-pickle", "Flight Recorder pickles", "flight", RS_SPLIT_NEVER},
    {&rs_reader_flight_json, "flight-json", "Flight Recorder JSON dumps", "flight", RS_SPLIT_NEVER},
    {&rs_reader_log, "log", "logs", NULL, RS_SPLIT_NEVER},
    {0},
};

static const struct rs_format *first_to_recognise(const char *head, size_t length, bool is_archive)
{
    for (const struct rs_format *format = rs_formats; format->reader != NULL; format++) {
        if (format->is_archive == is_archive && format->reader->recognises(head, length)) {
            return format;
        }
    }
    return NULL;
}

const struct rs_format *rs_format_of_content(const char *head, size_t length)
{
    if (rs_packing_has_members(rs_packing_of(head, length))) {
        return first_to_recognise(head, length, true);
    }
    return rs_unread_format_of(head, length) == NULL ? first_to_recognise(head, length, false) : NULL;
}

const struct rs_format *rs_format_named(const char *name)
{
    for (const struct rs_format *format = rs_formats; format->reader != NULL; format++) {
        if (strcmp(format->name, name) == 0) {
            return format;
        }
    }
    return NULL;
}

bool rs_is_log(const struct rs_format *format)
{
    return format != NULL && format->reader == &rs_reader_log;
}

const char *rs_format_names(void)
{
    const char *names = rs_formats[0].name;
    for (const struct rs_format *format = rs_formats + 1; format->reader != NULL; format++) {
        names = rs_intern_format("%s, %s", names, format->name);
    }
    return names;
}
