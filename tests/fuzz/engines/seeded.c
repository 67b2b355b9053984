/*
 * Runs a target without libFuzzer: on each file as it is, then on COUNT changed ones that are the same every time.
 * The input in hand is kept in the file LAST, for when it ends the process.
 *
 *     fuzz_seeded TARGET COUNT LAST FILE...
 */
#include "../mutate.h"
#include "../sandbox.h"
#include "base/alloc.h"
#include "base/files.h"
#include "base/hash.h"

#include <stdio.h>

#define MOST_CHANGES 4
#define ROOM_TO_GROW (4 * RS_KIB)

enum argument {
    TARGET = 1,
    COUNT,
    LAST,
    FILES,
};

static const struct rs_fuzz_target *target;

static void try_file(const char *last, const char *path, size_t changes, uint64_t seed)
{
    struct rs_out input = {0};
    struct rs_error error;
    RS_FUZZ_CHECK(rs_read_file(path, RS_GIB, &input, &error) && rs_out_reserve(&input, ROOM_TO_GROW) != NULL);
    size_t capacity = input.length + ROOM_TO_GROW;
    for (size_t i = 0; i < changes; i++) {
        input.length = rs_fuzz_mutate(input.data, input.length, capacity, rs_hash_mix(seed, i));
    }
    rs_sandbox_write(last, input.data, input.length);
    rs_fuzz_run(target, input.data, input.length);
    rs_out_free(&input);
}

int main(int count, char **arguments)
{
    if (count <= FILES) {
        fputs("usage: fuzz_seeded TARGET COUNT LAST FILE... (with full paths)\n", stderr);
        return EXIT_FAILURE;
    }
    target = rs_fuzz_open(arguments[TARGET]);
    size_t files = count - FILES;
    size_t runs = files + strtoul(arguments[COUNT], NULL, 10);
    for (size_t run = 0; run < runs; run++) {
        try_file(arguments[LAST], arguments[FILES + run % files], run < files ? 0 : 1 + run / files % MOST_CHANGES,
                 run);
    }
    return EXIT_SUCCESS;
}
