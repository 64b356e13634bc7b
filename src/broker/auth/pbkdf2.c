/* OpenSSL 3 deprecates its bare compression function, and offers no other. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "broker/auth/pbkdf2.h"

#include <assert.h>
#include <endian.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>

enum { STATE_WORDS = 8, BLOCK_WORDS = 16, BLOCK_BYTES = 128, STEPS = 80 };

/* Fewer keys are derived sooner one after the other. */
enum { FEWEST_FOR_LANES = 3 };

typedef uint64_t lanes __attribute__((vector_size(PBKDF2_LANES * sizeof(uint64_t))));

/* What a derivation carries from round to round, each a state of SHA-512: the states after HMAC's
 * two padded keys, the last round's result, and the exclusive or of all results. */
enum { INNER = 0, OUTER = 8, LAST = 16, SUM = 24, PROGRESS_WORDS = 32 };

/* What follows a state in its block: SHA-512's padding, and the length in bits. */
#define PADDING (UINT64_C(1) << 63)
#define LENGTH (UINT64_C(8) * (BLOCK_BYTES + PBKDF2_KEY))

typedef void iterate_fn(lanes *progress, uint32_t rounds);

#ifdef __x86_64__
/* FIPS 180-4, section 4.2.3. */
static const uint64_t step_constants[STEPS] = {
    0x428a2f98d728ae22, 0x7137449123ef65cd, 0xb5c0fbcfec4d3b2f, 0xe9b5dba58189dbbc,
    0x3956c25bf348b538, 0x59f111f1b605d019, 0x923f82a4af194f9b, 0xab1c5ed5da6d8118,
    0xd807aa98a3030242, 0x12835b0145706fbe, 0x243185be4ee4b28c, 0x550c7dc3d5ffb4e2,
    0x72be5d74f27b896f, 0x80deb1fe3b1696b1, 0x9bdc06a725c71235, 0xc19bf174cf692694,
    0xe49b69c19ef14ad2, 0xefbe4786384f25e3, 0x0fc19dc68b8cd5b5, 0x240ca1cc77ac9c65,
    0x2de92c6f592b0275, 0x4a7484aa6ea6e483, 0x5cb0a9dcbd41fbd4, 0x76f988da831153b5,
    0x983e5152ee66dfab, 0xa831c66d2db43210, 0xb00327c898fb213f, 0xbf597fc7beef0ee4,
    0xc6e00bf33da88fc2, 0xd5a79147930aa725, 0x06ca6351e003826f, 0x142929670a0e6e70,
    0x27b70a8546d22ffc, 0x2e1b21385c26c926, 0x4d2c6dfc5ac42aed, 0x53380d139d95b3df,
    0x650a73548baf63de, 0x766a0abb3c77b2a8, 0x81c2c92e47edaee6, 0x92722c851482353b,
    0xa2bfe8a14cf10364, 0xa81a664bbc423001, 0xc24b8b70d0f89791, 0xc76c51a30654be30,
    0xd192e819d6ef5218, 0xd69906245565a910, 0xf40e35855771202a, 0x106aa07032bbd1b8,
    0x19a4c116b8d2d0c8, 0x1e376c085141ab53, 0x2748774cdf8eeb99, 0x34b0bcb5e19b48a8,
    0x391c0cb3c5c95a63, 0x4ed8aa4ae3418acb, 0x5b9cca4f7763e373, 0x682e6ff3d6b2b8a3,
    0x748f82ee5defb2fc, 0x78a5636f43172f60, 0x84c87814a1f0ab72, 0x8cc702081a6439ec,
    0x90befffa23631e28, 0xa4506cebde82bde9, 0xbef9a3f7b2c67915, 0xc67178f2e372532b,
    0xca273eceea26619c, 0xd186b8c721c0c207, 0xeada7dd6cde0eb1e, 0xf57d4f7fee6ed178,
    0x06f067aa72176fba, 0x0a637dc5a2c898a6, 0x113f9804bef90dae, 0x1b710b35131c471b,
    0x28db77f523047d84, 0x32caab7b40c72493, 0x3c9ebe0a15c9bebc, 0x431d67c49c100d4c,
    0x4cc5d4becb3e42b6, 0x597f299cfc657e2a, 0x5fcb6fab3ad6faec, 0x6c44198c4a475817};

#define ROTATE(x, bits) ((x) >> (bits) | (x) << (64 - (bits)))

/* SHA-512's compression in each lane, which overwrites `block`. Unrolled, all indexes are constant.
 */
__attribute__((always_inline)) static inline void compress(const lanes *state, lanes *block,
                                                           lanes *out)
{
    lanes v[STATE_WORDS];
#pragma GCC unroll 8
    for (int i = 0; i < STATE_WORDS; i++)
        v[i] = state[i];
#pragma GCC unroll 80
    for (int i = 0; i < STEPS; i++) {
        lanes early = block[(i + 1) & 15];
        lanes late = block[(i + 14) & 15];
        if (i >= BLOCK_WORDS)
            block[i & 15] += (ROTATE(early, 1) ^ ROTATE(early, 8) ^ early >> 7) +
                             block[(i + 9) & 15] +
                             (ROTATE(late, 19) ^ ROTATE(late, 61) ^ late >> 6);
        lanes a = v[-i & 7];
        lanes b = v[(1 - i) & 7];
        lanes e = v[(4 - i) & 7];
        lanes g = v[(6 - i) & 7];
        lanes choice = g ^ (e & (v[(5 - i) & 7] ^ g));
        lanes majority = b ^ ((a ^ b) & (b ^ v[(2 - i) & 7]));
        lanes sum = v[(7 - i) & 7] + step_constants[i] + block[i & 15] + choice +
                    (ROTATE(e, 14) ^ ROTATE(e, 18) ^ ROTATE(e, 41));
        v[(3 - i) & 7] += sum;
        v[(7 - i) & 7] = sum + majority + (ROTATE(a, 28) ^ ROTATE(a, 34) ^ ROTATE(a, 39));
    }
#pragma GCC unroll 8
    for (int i = 0; i < STATE_WORDS; i++)
        out[i] = state[i] + v[i];
}

__attribute__((always_inline)) static inline void iterate_lanes(lanes *progress, uint32_t rounds)
{
    for (uint64_t half = 0; half < 2 * (uint64_t)rounds; half++) {
        lanes block[BLOCK_WORDS] = {0};
#pragma GCC unroll 8
        for (int i = 0; i < STATE_WORDS; i++)
            block[i] = progress[LAST + i];
        block[STATE_WORDS] += PADDING;
        block[BLOCK_WORDS - 1] += LENGTH;
        compress(progress + (half & 1 ? OUTER : INNER), block, progress + LAST);
        for (int i = 0; half & 1 && i < STATE_WORDS; i++)
            progress[SUM + i] ^= progress[LAST + i];
    }
}

__attribute__((target("avx512f"))) static void iterate_avx512(lanes *progress, uint32_t rounds)
{
    iterate_lanes(progress, rounds);
}

__attribute__((target("avx2"))) static void iterate_avx2(lanes *progress, uint32_t rounds)
{
    iterate_lanes(progress, rounds);
}
#endif

/* NULL if this processor gains nothing from lanes. */
static iterate_fn *iteration_in_lanes(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
        return iterate_avx512;
    if (__builtin_cpu_supports("avx2"))
        return iterate_avx2;
#endif
    return NULL;
}

static void absorb_key(const uint64_t *key, uint8_t pad, uint64_t *state)
{
    uint64_t block[BLOCK_WORDS];
    for (size_t i = 0; i < BLOCK_WORDS; i++)
        block[i] = key[i] ^ pad * UINT64_C(0x0101010101010101);
    SHA512_CTX context;
    SHA512_Init(&context);
    SHA512_Transform(&context, (const uint8_t *)block);
    memcpy(state, context.h, sizeof context.h);
    OPENSSL_cleanse(block, sizeof block);
    OPENSSL_cleanse(&context, sizeof context);
}

/* Does the first round. */
static void begin(const struct derivation *derivation, uint64_t *progress)
{
    struct bytes password = derivation->password;
    uint64_t key[BLOCK_WORDS] = {0};
    if (password.size <= BLOCK_BYTES)
        memcpy(key, password.size ? password.data : (const uint8_t *)"", password.size);
    else if (!EVP_Digest(password.data, password.size, (uint8_t *)key, NULL, EVP_sha512(), NULL))
        abort();
    absorb_key(key, 0x36, progress + INNER);
    absorb_key(key, 0x5c, progress + OUTER);
    uint8_t first[PBKDF2_SALT + 4];
    memcpy(first, derivation->salt, PBKDF2_SALT);
    write_u32(first + PBKDF2_SALT, 1);
    if (!HMAC(EVP_sha512(), key, sizeof key, first, sizeof first, (uint8_t *)(progress + LAST),
              NULL))
        abort();
    for (size_t i = 0; i < STATE_WORDS; i++)
        progress[SUM + i] = progress[LAST + i] = be64toh(progress[LAST + i]);
    OPENSSL_cleanse(key, sizeof key);
}

static void set_key_word(struct derivation *derivation, size_t place, uint64_t word)
{
    word = htobe64(word);
    memcpy(derivation->key + place * sizeof word, &word, sizeof word);
}

/* Hashes the last result from the state at `key`. */
static void hash_last(uint64_t *progress, size_t key)
{
    uint64_t block[BLOCK_WORDS] = {[STATE_WORDS] = htobe64(PADDING),
                                   [BLOCK_WORDS - 1] = htobe64(LENGTH)};
    for (size_t i = 0; i < STATE_WORDS; i++)
        block[i] = htobe64(progress[LAST + i]);
    SHA512_CTX context;
    memcpy(context.h, progress + key, sizeof context.h);
    SHA512_Transform(&context, (const uint8_t *)block);
    memcpy(progress + LAST, context.h, sizeof context.h);
}

static void derive_alone(struct derivation *derivation)
{
    uint64_t progress[PROGRESS_WORDS];
    begin(derivation, progress);
    for (uint32_t round = 1; round < derivation->rounds; round++) {
        hash_last(progress, INNER);
        hash_last(progress, OUTER);
        for (size_t i = 0; i < STATE_WORDS; i++)
            progress[SUM + i] ^= progress[LAST + i];
    }
    for (size_t i = 0; i < STATE_WORDS; i++)
        set_key_word(derivation, i, progress[SUM + i]);
    OPENSSL_cleanse(progress, sizeof progress);
}

/* The least number of rounds above `done` at which one of them ends, or 0. */
static uint32_t next_end(const struct derivation *derivations, size_t count, uint32_t done)
{
    uint32_t end = 0;
    for (size_t i = 0; i < count; i++)
        if (derivations[i].rounds > done && (!end || derivations[i].rounds < end))
            end = derivations[i].rounds;
    return end;
}

static void derive_in_lanes(struct derivation *derivations, size_t count, iterate_fn *iterate)
{
    _Alignas(sizeof(lanes)) lanes progress[PROGRESS_WORDS] = {0};
    uint64_t one[PROGRESS_WORDS];
    for (size_t lane = 0; lane < count; lane++) {
        begin(&derivations[lane], one);
        for (size_t i = 0; i < PROGRESS_WORDS; i++)
            progress[i][lane] = one[i];
    }
    for (uint32_t done = 1, end = next_end(derivations, count, 0); end;
         done = end, end = next_end(derivations, count, done)) {
        iterate(progress, end - done);
        for (size_t lane = 0; lane < count; lane++)
            for (size_t i = 0; derivations[lane].rounds == end && i < STATE_WORDS; i++)
                set_key_word(&derivations[lane], i, progress[SUM + i][lane]);
    }
    OPENSSL_cleanse(one, sizeof one);
    OPENSSL_cleanse(progress, sizeof progress);
}

void pbkdf2_derive(struct derivation *derivations, size_t count)
{
    assert(count <= PBKDF2_LANES);
    iterate_fn *iterate = count >= FEWEST_FOR_LANES ? iteration_in_lanes() : NULL;
    if (iterate)
        derive_in_lanes(derivations, count, iterate);
    else
        for (size_t i = 0; i < count; i++)
            derive_alone(&derivations[i]);
}
