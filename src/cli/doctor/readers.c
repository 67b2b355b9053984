/* The libraries that only some inputs need. A job is traced without them. */
#include "cli/doctor/checks.h"
#include "read/input.h"
#include "read/nsight/database.h"

void rs_check_readers(struct rs_checkup *checkup)
{
    struct rs_error error;
    checkup->topic = "inputs";
    if (!rs_input_load_libarchive(&error)) {
        rs_check(checkup, RS_CHECK_NOTE, "a zip, tar, xz or bzip2 file cannot be read here: %s", error.message);
    }
    if (!rs_database_load_sqlite(&error)) {
        rs_check(checkup, RS_CHECK_NOTE, "an Nsight Systems export cannot be read here: %s", error.message);
    }
}
