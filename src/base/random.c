#include "base/random.h"

#include <openssl/rand.h>

#include "base/log.h"
#include "base/memory.h"

void random_fill(void *out, size_t size)
{
    if (RAND_bytes(out, (int)size) != 1) {
        log_error("the system gives no random bytes");
        abort();
    }
}

struct bytes random_name(const char *prefix)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    char suffix[RANDOM_NAME_SUFFIX + 1] = {0};
    random_fill(suffix, sizeof suffix - 1);
    for (size_t i = 0; i < sizeof suffix - 1; i++)
        suffix[i] = alphabet[suffix[i] & 63];
    return bytes_of_text(format_text("%s%s", prefix, suffix));
}
