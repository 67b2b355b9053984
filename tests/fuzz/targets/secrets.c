/* The target of the masker of credentials, which takes the messages of exceptions inside the job. */
#include "base/secrets.h"
#include "../target.h"
#include "base/vec.h"

#define PASSWORD "hunter2"

static void check_only_masks(const char *original, const char *masked)
{
    RS_FUZZ_CHECK(strlen(masked) == strlen(original));
    for (size_t i = 0; original[i] != '\0'; i++) {
        RS_FUZZ_CHECK(masked[i] == original[i] || masked[i] == '*');
    }
}

/* Whatever comes on the lines before and after a password, such as an open quote, must not uncover it. */
static void check_between(const char *text)
{
    char *lines = rs_format("%s\npassword=" PASSWORD "\n%s", text, text);
    rs_mask_secrets(lines);
    RS_FUZZ_CHECK(strspn(lines + strlen(text) + strlen("\npassword="), "*") == strlen(PASSWORD));
    free(lines);
}

void rs_fuzz_secrets(char *data, size_t size RS_UNUSED)
{
    char *masked = rs_format("%s", data);
    rs_mask_secrets(masked);
    check_only_masks(data, masked);
    check_between(data);
    free(masked);
}
