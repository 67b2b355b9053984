#include "write/bundle.h"

#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"
#include "format/bundle.h"
#include "write/packer.h"
#include "write/rsc.h"
#include "write/verdict.h"

#include <errno.h>

#define FILE_MODE 0644
#define OCTAL_BITS 3
#define END_BLOCKS 2
#define DECIMALS 4

struct archive {
    struct rs_out *out;
    struct rs_packer *packer;
    int64_t changed_seconds;
    struct rs_out member; /* the content of the next one */
};

/* Gives whether it fits. */
static bool put_octal(char *field, size_t size, uint64_t value)
{
    for (size_t digit = size - 1; digit-- > 0; value >>= OCTAL_BITS) {
        field[digit] = (char)('0' + value % (1 << OCTAL_BITS));
    }
    return value == 0;
}

static void put_zeros(struct archive *archive, size_t count)
{
    static const char zeros[END_BLOCKS * RS_TAR_BLOCK];
    rs_packer_write(archive->packer, zeros, count);
}

static void end_member(struct archive *archive, const char *name)
{
    struct rs_out *member = &archive->member;
    struct rs_tar_head head = {.type = RS_TAR_FILE, .magic = RS_TAR_MAGIC, .version = {'0', '0'}};
    rs_text_copy(head.name, sizeof head.name, name);
    put_octal(head.mode, sizeof head.mode, FILE_MODE);
    put_octal(head.owner, sizeof head.owner, 0);
    put_octal(head.group, sizeof head.group, 0);
    put_octal(head.changed, sizeof head.changed, archive->changed_seconds);
    int error = put_octal(head.size, sizeof head.size, member->length) ? member->error : EFBIG;
    put_octal(head.checksum, sizeof head.checksum, rs_tar_checksum(&head));
    archive->out->error = archive->out->error != 0 ? archive->out->error : error;
    rs_packer_write(archive->packer, (const char *)&head, sizeof head);
    rs_packer_write(archive->packer, member->data, member->length);
    put_zeros(archive, rs_tar_padding(member->length));
    member->length = 0;
}

const char *rs_show_bundle(const struct rs_bundle *bundle)
{
    const struct rs_coverage *whole = &bundle->diagnosis->coverage;
    const struct rs_job *stretch = bundle->stretch;
    if ((int64_t)stretch->op_count >= whole->ops) {
        return rs_intern_format("all %s operation%s", rs_show_count(whole->ops).text, rs_plural(whole->ops));
    }
    return rs_intern_format("%s of the %s operations of a run of %s", rs_show_count((int64_t)stretch->op_count).text,
                            rs_show_count(whole->ops).text, rs_show_duration(whole->span_ns).text);
}

static void put_manifest(struct rs_out *out, const struct rs_bundle *bundle)
{
    struct rs_json_writer json = {.out = out};
    rs_json_begin_object(&json, NULL);
    rs_json_put_int(&json, "bundle", RS_BUNDLE_VERSION);
    rs_json_put_string(&json, "written_by", "rankscope " RS_VERSION);
    rs_json_put_string(&json, "holds", rs_show_bundle(bundle));
    if (bundle->stretch->ranks.count > 0) {
        rs_json_put_string(&json, "source", bundle->stretch->ranks.items[0]->source);
    }
    rs_json_put_int(&json, "hang_after_ns", bundle->options->hang_after_ns);
    rs_json_put_decimal(&json, "min_loss", bundle->options->min_loss, DECIMALS);
    rs_json_begin_array(&json, "doubts");
    RS_VEC_FOR (note, &bundle->stretch->notes) {
        if (note->kind == RS_NOTE_DOUBT) {
            rs_json_put_string(&json, NULL, note->text);
        }
    }
    rs_json_end_array(&json);
    rs_json_end_object(&json);
    rs_put_char(out, '\n');
}

static void add_records(struct archive *archive, const struct rs_job *job)
{
    for (size_t slot = 0; slot < job->ranks.count && archive->out->error == 0; slot++) {
        rs_put_rsc_file(&archive->member, job, slot);
        end_member(archive, rs_intern_format(RS_BUNDLE_RECORDS "%s", rs_rsc_file_name(job, slot)));
    }
}

void rs_write_bundle(struct rs_out *out, const struct rs_bundle *bundle)
{
    struct archive archive = {out, rs_packer_new(out, RS_COMPRESSION_GZIP),
                              RS_MAX(bundle->stretch->last_ns, 0) / RS_SECOND};
    put_manifest(&archive.member, bundle);
    end_member(&archive, RS_BUNDLE_MANIFEST);
    rs_put_verdict_text(&archive.member, bundle->diagnosis, (struct rs_verdict_style){0});
    end_member(&archive, RS_BUNDLE_FOLDER "verdict.txt");
    rs_put_verdict_json(&archive.member, bundle->diagnosis);
    end_member(&archive, RS_BUNDLE_FOLDER "verdict.json");
    add_records(&archive, bundle->stretch);
    put_zeros(&archive, END_BLOCKS * RS_TAR_BLOCK);
    rs_packer_finish(archive.packer);
    rs_out_free(&archive.member);
}
