#include "read/log/progress.h"

#include "base/hash.h"

#include <strings.h>

#define DECIMAL 10

/* The number of the step that a line reports, as in "step 12" or a progress bar's "| 12/400"; empty if none. */
static struct rs_slice find_step(struct rs_slice line)
{
    static const char *const words[] = {"| ", "step", "Step", "iter", "Iter", "batch", "poch", "loss"};
    const ptrdiff_t most_between = strlen("ation      ");
    for (size_t i = 0; i < RS_COUNT_OF(words); i++) {
        const char *word = rs_slice_find(line, words[i]);
        if (word == NULL || (i == 0 && rs_slice_find(line, "%|") == NULL)) {
            continue;
        }
        const char *at = word + strlen(words[i]);
        const char *limit = at + RS_MIN(line.end - at, most_between);
        while (at < limit && !rs_is_digit(*at)) {
            at++;
        }
        if (at < limit) {
            return (struct rs_slice){at, rs_word_end(at, line.end)};
        }
    }
    return (struct rs_slice){line.end, line.end};
}

bool rs_log_is_new_step(struct rs_slice line, uint64_t *last)
{
    struct rs_slice step = find_step(line);
    if (step.begin == step.end || rs_slice_find(line, "frame #") != NULL || rs_slice_find(line, ".py\"") != NULL) {
        return false;
    }
    uint64_t before = *last;
    *last = rs_hash_bytes(step.begin, rs_slice_length(step));
    return *last != before;
}

int64_t rs_log_rank_in(struct rs_slice line)
{
    const size_t length = strlen("rank");
    for (const char *word = line.begin; (size_t)(line.end - word) > length; word++) {
        bool is_local = word > line.begin && (word[-1] == '_' || word[-1] == '-');
        if (is_local || strncasecmp(word, "rank", length) != 0) {
            continue;
        }
        const char *at = word + length;
        while (at < line.end && (*at == ' ' || *at == '=' || *at == ':' || *at == '_')) {
            at++;
        }
        int64_t rank = RS_UNKNOWN;
        for (; at < line.end && rs_is_digit(*at) && rank < RS_MAX_RANKS; at++) {
            rank = RS_MAX(rank, 0) * DECIMAL + (*at - '0');
        }
        if (rank != RS_UNKNOWN) {
            return rank;
        }
    }
    return RS_UNKNOWN;
}
