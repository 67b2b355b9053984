/* Inflates a gzip file with ISA-L and throws the content away: the floor for reading a gzipped trace. */
#include <isa-l/igzip_lib.h>
#include <stdio.h>

#define PACKED_BYTES (128 * 1024)
#define PLAIN_BYTES (1024 * 1024)

int main(int count, char **arguments)
{
    static struct inflate_state state;
    static uint8_t packed[PACKED_BYTES];
    static uint8_t plain[PLAIN_BYTES];
    FILE *file = count == 2 ? fopen(arguments[1], "rb") : NULL;
    if (file == NULL) {
        fputs("usage: inflate FILE.gz\n", stderr);
        return 2;
    }
    isal_inflate_init(&state);
    state.crc_flag = ISAL_GZIP;
    do {
        if (state.avail_in == 0) {
            state.next_in = packed;
            state.avail_in = (uint32_t)fread(packed, 1, sizeof packed, file);
        }
        state.next_out = plain;
        state.avail_out = sizeof plain;
    } while (isal_inflate(&state) == ISAL_DECOMP_OK && state.block_state != ISAL_BLOCK_FINISH &&
             (state.avail_out < sizeof plain || !feof(file)));
    fclose(file);
    return state.block_state != ISAL_BLOCK_FINISH;
}
