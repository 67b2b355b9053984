#include "base/secrets.h"
#include "unit.h"

#include <stdlib.h>
#include <string.h>

static void check(const char *text, const char *expected)
{
    char *masked = strdup(text);
    rs_mask_secrets(masked);
    assert_string_equal(masked, expected);
    free(masked);
}

static void credentials_are_masked(void **state)
{
    (void)state;
    check("GET s3://me:pw@host/a?X-Amz-Signature=abc&b=1", "GET s3://*****@host/a?X-Amz-Signature=***&b=1");
    check("{\"api_key\": \"a b\", 'PASSWORD': 'c'}", "{\"api_key\": \"***\", 'PASSWORD': '*'}");
    check("Authorization: Bearer abc.def failed", "Authorization: Bearer ******* failed");
    check("--hf-token abc HF_TOKEN=d", "--hf-token *** HF_TOKEN=*");
    check("bad hf_abcdefghijklmnop!", "bad *******************!");
    check("key wJalrXUtnFEMI7K7MDENGbPx/RfiCY+a==", "key **********************************");
    check("Command '['login', '--password', 'a b']' failed", "Command '['login', '--password', '***']' failed");
    check("login --password 'a b' -v", "login --password '***' -v");
    check("secret=b'abc'", "secret=b'***'");
    check("{\\\"token\\\": \\\"abc\\\"}", "{\\\"token\\\": \\\"****\"}");
    check("Authorization: Token abc", "Authorization: Token ***");
    check("token=", "token=");
    check("token='a", "token='*");
}

static void ordinary_messages_are_kept(void **state)
{
    (void)state;
    const char *texts[] = {
        "",
        "KeyError: 'labels' in /data/run_2024_07_01/shard-00017-of-00512.parquet",
        "Timed out waiting 1800000ms for recv operation to complete at 1766630000000001000",
        "the token count of ProcessGroupNCCLWatchdogHandler is 4096",
        "give one of --token, --user or --anonymous",
        "http://10.0.0.1:29500/path",
    };
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        check(texts[i], texts[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(credentials_are_masked),
                                       cmocka_unit_test(ordinary_messages_are_kept)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
