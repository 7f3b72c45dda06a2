#include "base/command_line.h"

#include "base/array.h"
#include "base/text.h"

#include <string.h>
#include <sys/param.h>

#define NAME_CHARACTERS LETTERS DIGITS "_-."

enum {
    STARS = 3
};

/* Where a secret is. It is empty if there is none. */
struct secret {
    const char *start;
    size_t length;
};

static bool names_secret(const char *name, size_t length)
{
    static const char *const endings[] = {
        "password",   "passwd",     "passphrase", "-pass",      "_pass",        "requirepass",
        "storepass",  "keypass",    "_pwd",       "secret",     "token",        "apikey",
        "api-key",    "api_key",    "accesskey",  "access-key", "access_key",   "secretkey",
        "secret-key", "secret_key", "cookie",     "credential", "authorization"};
    for (size_t i = 0; i < LENGTH_OF(endings); i++) {
        size_t size = strlen(endings[i]);
        if (size <= length && !strncasecmp(name + length - size, endings[i], size))
            return !text_starts_with(name, "--no-");
    }
    return false;
}

/* A word may be a shell's script, or a title that a server gave itself, with many values in it. */
static struct secret value_at(const char *value, bool fills_word)
{
    if (fills_word)
        return (struct secret){value, strlen(value)};
    if (*value == '"' || *value == '\'')
        return (struct secret){value + 1, strchrnul(value + 1, *value) - value - 1};
    return (struct secret){value, strcspn(value, WHITE_SPACE)};
}

/* "://USER:PASSWORD@HOST" */
static struct secret password_in_url(const char *user)
{
    size_t length = strcspn(user, "/" WHITE_SPACE);
    const char *end = memrchr(user, '@', length);
    const char *colon = end ? memchr(user, ':', end - user) : NULL;
    return colon ? (struct secret){colon + 1, end - colon - 1} : (struct secret){0};
}

static struct secret secret_after(const char *name, size_t length, bool starts_word,
                                  const char *end)
{
    const char *next = name + length;
    if (text_starts_with(next, "://"))
        return password_in_url(next + strlen("://"));
    if (next == end || !names_secret(name, length))
        return (struct secret){0};
    if (*next == '=')
        return value_at(next + 1, starts_word);
    if (next[0] == ':' && next[1] == ' ') /* a header of HTTP */
        return (struct secret){next + 2, strcspn(next + 2, "\"'")};
    if (*name == '-' && (!*next || *next == ' ') && next[1] != '-')
        return value_at(next + 1, !*next);
    return (struct secret){0};
}

size_t command_line_hide_secrets(char *words, size_t size)
{
    words[size] = '\0';
    char *to = words;
    bool starts_word = true;
    for (const char *at = words, *end = words + size; at < end;) {
        size_t length = strspn(at, NAME_CHARACTERS);
        struct secret secret = secret_after(at, length, starts_word, end);
        size_t kept = secret.length ? (size_t)(secret.start - at) : MAX(length, 1);
        starts_word = !*at;
        memmove(to, at, kept);
        memset(to + kept, '*', MIN(secret.length, STARS));
        to += kept + MIN(secret.length, STARS);
        at += kept + secret.length;
    }
    *to = '\0';
    return to - words;
}

size_t command_line_join(char *words, size_t size)
{
    size = command_line_hide_secrets(words, size);
    while (size && !words[size - 1])
        size--;
    for (size_t i = 0; i < size; i++)
        words[i] = (char)(words[i] ?: ' ');
    return size;
}
