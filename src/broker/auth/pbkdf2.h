/* PBKDF2-HMAC-SHA512 with a key of one block. OpenSSL's copies two contexts in each round, and
 * derives one key at a time. This does a round's two compressions and no more, and for several
 * passwords at once where the processor has wide vectors. */
#pragma once

#include "base/bytes.h"

enum { PBKDF2_SALT = 16, PBKDF2_KEY = 64, PBKDF2_LANES = 8 };

struct derivation {
    struct bytes password;
    const uint8_t *salt;
    uint32_t rounds; /* at least 1 */
    uint8_t key[PBKDF2_KEY];
};

/* Sets each `key`, of at most PBKDF2_LANES. Safe on any thread. */
void pbkdf2_derive(struct derivation *derivations, size_t count);
