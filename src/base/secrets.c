#include "base/secrets.h"

#include "base/text.h"

#include <strings.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define WORD_CHARACTERS LETTERS DIGITS "_-"
#define VALUE_ENDS " \t\r\n\"',;&)}"
/* Names and numbers are shorter than this between their separators, and generated keys are longer. */
#define SHORTEST_RANDOM_KEY 20
#define SHORTEST_PREFIXED_KEY 16

/* A word that ends in one of these names the value that follows it. */
static const char *const key_endings[] = {"token",      "secret",      "password",  "passwd",        "pwd",
                                          "passphrase", "_key",        "-key",      "apikey",        "accesskey",
                                          "credential", "credentials", "signature", "authorization", "cookie"};
static const char *const schemes[] = {"Bearer ", "Basic ", "Token "};
static const char *const key_prefixes[] = {"hf_", "sk-",  "ghp_", "gho_", "ghs_",   "github_pat_", "glpat-",
                                           "xox", "AKIA", "ASIA", "AIza", "nvapi-", "eyJ"};

static char *mask(char *from, size_t length)
{
    return (char *)memset(from, '*', length) + length;
}

static bool names_a_secret(const char *word, size_t length)
{
    for (size_t i = 0; i < RS_COUNT_OF(key_endings); i++) {
        size_t ending = strlen(key_endings[i]);
        if (length >= ending && strncasecmp(word + length - ending, key_endings[i], ending) == 0) {
            return true;
        }
    }
    return false;
}

/* The length of the first of the prefixes that the text begins with, or 0. */
static size_t prefix_length(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (rs_starts_with(text, prefixes[i])) {
            return strlen(prefixes[i]);
        }
    }
    return 0;
}

static bool looks_random(const char *word, size_t length)
{
    for (size_t at = 0, run = 0; at < length; at += run + 1) {
        run = strspn(word + at, LETTERS DIGITS);
        if (run >= SHORTEST_RANDOM_KEY && strspn(word + at, LETTERS) < run && strspn(word + at, DIGITS) < run) {
            return true;
        }
    }
    return length >= SHORTEST_PREFIXED_KEY && prefix_length(word, key_prefixes, RS_COUNT_OF(key_prefixes)) > 0;
}

/* The length of the quote that the text begins with, or 0. It may be escaped, or be that of Python's bytes. */
static size_t quote_length(const char *text)
{
    size_t before = *text == 'b' ? 1 : strspn(text, "\\");
    return text[before] == '"' || text[before] == '\'' ? before + 1 : 0;
}

/* Takes what follows a key, as in `token=x`, `"token": "x y"`, `--token x` or `['--token', 'x']`. */
static char *mask_value(char *after_key, bool is_option)
{
    char *value = after_key + quote_length(after_key);
    bool is_in_list = is_option && value > after_key;
    value += strspn(value, " ");
    if (*value != '=' && *value != ':' && !is_option) {
        return after_key;
    }
    value += strspn(value, is_in_list ? "=:, " : "=: ");
    size_t quote = quote_length(value);
    if (quote > 0) {
        return mask(value + quote, strcspn(value + quote, (char[]){value[quote - 1], '\n', '\0'}));
    }
    value += prefix_length(value, schemes, RS_COUNT_OF(schemes));
    return mask(value, strcspn(value, VALUE_ENDS));
}

/* Takes a URL from after its scheme. */
static char *mask_user(char *authority)
{
    const char *at_sign = memrchr(authority, '@', strcspn(authority, "/ \t\r\n"));
    return at_sign != NULL ? mask(authority, at_sign - authority) : authority;
}

/* Gives where to go on. */
static char *mask_from_word(char *word)
{
    size_t length = strspn(word, WORD_CHARACTERS);
    char *after = word + length;
    if (rs_starts_with(after, "://")) {
        return mask_user(after + strlen("://"));
    }
    if (rs_starts_with(word, schemes[0])) {
        return mask(after + 1, strcspn(after + 1, VALUE_ENDS));
    }
    if (looks_random(word, length)) {
        /* Base64 and signed tokens go on through these characters. */
        return mask(word, strspn(word, WORD_CHARACTERS "+/.="));
    }
    return names_a_secret(word, length) ? mask_value(after, rs_starts_with(word, "--")) : after;
}

void rs_mask_secrets(char *text)
{
    while (*(text += strcspn(text, WORD_CHARACTERS)) != '\0') {
        text = mask_from_word(text);
    }
}
