#include "broker/auth/password.h"

#include <assert.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <string.h>

#include "base/memory.h"
#include "base/random.h"

/* RabbitMQ's hash is 4 bytes of salt, then the digest of salt and password. Ours is the number of
 * rounds in 4 bytes, 16 bytes of salt, then the key that PBKDF2 derives. */
enum {
    RABBITMQ_PREFIX = 4,
    OWN_PREFIX = 4 + PBKDF2_SALT,
    ROUNDS = 210000,
    MOST_ROUNDS = 10 * ROUNDS,
};

struct hashing {
    const char *name;
    const EVP_MD *(*digest)(void);
    size_t prefix;
};

static const struct hashing hashings[] = {
    {OWN_HASHING, EVP_sha512, OWN_PREFIX},
    {"rabbit_password_hashing_sha256", EVP_sha256, RABBITMQ_PREFIX},
    {"rabbit_password_hashing_sha512", EVP_sha512, RABBITMQ_PREFIX},
    {"rabbit_password_hashing_md5", EVP_md5, RABBITMQ_PREFIX},
};

const struct hashing *hashing_named(struct bytes name)
{
    for (size_t i = 0; i < COUNT_OF(hashings); i++)
        if (bytes_are(name, hashings[i].name))
            return &hashings[i];
    return NULL;
}

bool hashing_is_slow(const struct hashing *hashing)
{
    return hashing == &hashings[0];
}

static size_t digest_size(const struct hashing *hashing)
{
    return (size_t)EVP_MD_get_size(hashing->digest());
}

bool password_hash_is_valid(const struct hashing *hashing, struct bytes hash)
{
    return hash.size == hashing->prefix + digest_size(hashing) &&
           (!hashing_is_slow(hashing) || read_u32(hash.data) - 1 < MOST_ROUNDS);
}

static struct derivation derivation_of(const uint8_t *prefix, struct bytes password)
{
    return (struct derivation){
        .password = password, .salt = prefix + 4, .rounds = read_u32(prefix)};
}

static bool derive(const struct hashing *hashing, const uint8_t *prefix, struct bytes password,
                   uint8_t *out)
{
    if (hashing_is_slow(hashing)) {
        struct derivation derivation = derivation_of(prefix, password);
        pbkdf2_derive(&derivation, 1);
        memcpy(out, derivation.key, PBKDF2_KEY);
        return true;
    }
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool is_derived = EVP_DigestInit(context, hashing->digest()) &&
                      EVP_DigestUpdate(context, prefix, hashing->prefix) &&
                      EVP_DigestUpdate(context, password.data, password.size) &&
                      EVP_DigestFinal(context, out, NULL);
    EVP_MD_CTX_free(context);
    return is_derived;
}

bool password_matches(const struct hashing *hashing, struct bytes hash, struct bytes password)
{
    uint8_t digest[EVP_MAX_MD_SIZE];
    return password_hash_is_valid(hashing, hash) && derive(hashing, hash.data, password, digest) &&
           CRYPTO_memcmp(digest, hash.data + hashing->prefix, digest_size(hashing)) == 0;
}

void passwords_try(struct password_trial *const *trials, size_t count)
{
    assert(count <= PBKDF2_LANES);
    struct derivation derivations[PBKDF2_LANES];
    struct password_trial *valid[PBKDF2_LANES];
    size_t valid_count = 0;
    for (size_t i = 0; i < count; i++) {
        trials[i]->matches = false;
        if (!password_hash_is_valid(&hashings[0], trials[i]->hash))
            continue;
        derivations[valid_count] = derivation_of(trials[i]->hash.data, trials[i]->password);
        valid[valid_count++] = trials[i];
    }
    if (valid_count)
        pbkdf2_derive(derivations, valid_count);
    for (size_t i = 0; i < valid_count; i++)
        valid[i]->matches =
            CRYPTO_memcmp(derivations[i].key, valid[i]->hash.data + OWN_PREFIX, PBKDF2_KEY) == 0;
}

struct bytes password_hash(struct bytes password)
{
    uint8_t hash[OWN_PREFIX + EVP_MAX_MD_SIZE];
    random_fill(write_u32(hash, ROUNDS), PBKDF2_SALT);
    if (!derive(&hashings[0], hash, password, hash + OWN_PREFIX))
        abort();
    return bytes_copy(bytes_at(hash, OWN_PREFIX + digest_size(&hashings[0])));
}

void password_free(struct bytes password)
{
    OPENSSL_cleanse((void *)password.data, password.size);
    bytes_free(password);
}
