#include "metrics/tallies.h"

#include "base/crc32c.h"
#include "base/files.h"
#include "model/fingerprint.h"

#include <errno.h>
#include <unistd.h>

/* The file is the mark, a checksum, and the tallies as they lie in memory. */
#define MARK "rankscope counters 2\n"
/* Under this one a tally ends before its last record. */
#define FIRST_MARK "rankscope counters 1\n"
#define MARK_BYTES (sizeof MARK - 1)
#define HEAD_BYTES (MARK_BYTES + sizeof(uint32_t))

uint64_t rs_tally_id(const struct rs_rank *rank)
{
    const struct rs_identity *who = &rank->who;
    bool has_stream = rank->local_rank != RS_UNKNOWN;
    /* The plugin learns a rank's number as it goes, but knows its device from the start. */
    const uint64_t traits[] = {rs_fingerprint_text(who->job),
                               rs_fingerprint_text(who->host),
                               who->pid,
                               who->began_ns,
                               who->attempt,
                               rank->local_rank,
                               who->device,
                               has_stream && who->pid != RS_UNKNOWN ? RS_UNKNOWN : who->rank};
    return rs_fingerprint(traits, sizeof traits);
}

static struct rs_tally *tally_with(struct rs_tallies *tallies, struct rs_tally fresh)
{
    size_t place = *rs_map_put(&tallies->places, (struct rs_key){.low = fresh.id}, (int64_t)tallies->all.count);
    return place < tallies->all.count ? &tallies->all.items[place] : RS_VEC_PUSH(&tallies->all, fresh);
}

uint64_t rs_tallies_add(struct rs_tallies *tallies, const struct rs_rank *news, const struct rs_totals *counted)
{
    struct rs_tally *tally = tally_with(tallies, (struct rs_tally){rs_tally_id(news), news->segment});
    if (news->segment < tally->segment) {
        /* After a restart these were counted before. Otherwise they are the last of a segment that came late. */
        if (!tally->is_restored) {
            rs_totals_add(&tally->earlier, counted);
        }
        return tally->id;
    }
    if (news->segment > tally->segment) {
        rs_totals_add(&tally->earlier, &tally->current);
    }
    if (news->segment > tally->segment || tally->is_restored) {
        tally->current = (struct rs_totals){0};
    }
    tally->segment = news->segment;
    tally->is_restored = false;
    rs_totals_add(&tally->current, counted);
    return tally->id;
}

struct rs_tally *rs_tallies_find(struct rs_tallies *tallies, uint64_t id)
{
    const int64_t *place = rs_map_find(&tallies->places, (struct rs_key){.low = id});
    return place != NULL ? &tallies->all.items[*place] : NULL;
}

void rs_tallies_keep(struct rs_tallies *tallies, const struct rs_map *wanted)
{
    if (wanted->count == tallies->all.count) {
        return;
    }
    struct rs_tallies kept = {0};
    RS_VEC_FOR (tally, &tallies->all) {
        if (rs_map_find(wanted, (struct rs_key){.low = tally->id}) != NULL) {
            tally_with(&kept, *tally);
        }
    }
    rs_tallies_free(tallies);
    *tallies = kept;
}

void rs_tallies_free(struct rs_tallies *tallies)
{
    RS_VEC_FREE(&tallies->all);
    rs_map_free(&tallies->places);
}

bool rs_tallies_save(const struct rs_tallies *tallies, const char *path, struct rs_error *error)
{
    size_t length = tallies->all.count * sizeof(struct rs_tally);
    uint32_t checksum = rs_crc32c(length > 0 ? (const void *)tallies->all.items : "", length);
    struct rs_out out = {0};
    rs_put(&out, MARK);
    rs_put_bytes(&out, &checksum, sizeof checksum);
    rs_put_bytes(&out, tallies->all.items, length);
    bool saved = out.error == 0 ? rs_replace_file(path, out.data, out.length, error) : rs_fail(error, "out of memory");
    rs_out_free(&out);
    return saved;
}

static bool is_intact(const struct rs_out *content, const char *mark, size_t tally_bytes)
{
    if (content->length < HEAD_BYTES || (content->length - HEAD_BYTES) % tally_bytes != 0) {
        return false;
    }
    uint32_t checksum = rs_crc32c(content->data + HEAD_BYTES, content->length - HEAD_BYTES);
    return memcmp(content->data, mark, MARK_BYTES) == 0 &&
           memcmp(content->data + MARK_BYTES, &checksum, sizeof checksum) == 0;
}

bool rs_tallies_restore(struct rs_tallies *tallies, const char *path, struct rs_error *error)
{
    if (access(path, F_OK) != 0 && errno == ENOENT) {
        return true;
    }
    struct rs_out content = {0};
    bool fine = rs_read_file(path, RS_MAX_RANKS * sizeof(struct rs_tally), &content, error);
    bool is_first = fine && is_intact(&content, FIRST_MARK, offsetof(struct rs_tally, last_record));
    size_t tally_bytes = is_first ? offsetof(struct rs_tally, last_record) : sizeof(struct rs_tally);
    fine = fine && (is_first || is_intact(&content, MARK, tally_bytes) ||
                    rs_fail(error, "%s does not hold this version's counters", path));
    for (size_t at = HEAD_BYTES; fine && at < content.length; at += tally_bytes) {
        struct rs_tally tally = {0};
        memcpy(&tally, content.data + at, tally_bytes);
        tally_with(tallies, tally)->is_restored = true;
    }
    rs_out_free(&content);
    return fine;
}
