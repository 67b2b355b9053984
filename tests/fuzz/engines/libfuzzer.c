/* Runs a target under libFuzzer: fuzz --target=NAME [libFuzzer's options and folders, by their full paths]. */
#include "../mutate.h"
#include "../target.h"
#include "base/text.h"

#define TARGET_OPTION "--target="

int LLVMFuzzerInitialize(const int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

static const struct rs_fuzz_target *target;

int LLVMFuzzerInitialize(const int *count, char ***arguments)
{
    bool is_named = *count > 1 && rs_starts_with((*arguments)[1], TARGET_OPTION);
    target = rs_fuzz_open(is_named ? (*arguments)[1] + strlen(TARGET_OPTION) : "");
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rs_fuzz_run(target, data, size);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    return seed % 2 == 0 ? LLVMFuzzerMutate(data, size, capacity) : rs_fuzz_mutate((char *)data, size, capacity, seed);
}
