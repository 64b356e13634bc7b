/* Our PBKDF2 against OpenSSL's. */
#include <openssl/evp.h>

#include "broker/auth/password.h"
#include "test.h"

static bool agrees_with_openssl(const struct derivation *derivation)
{
    uint8_t key[PBKDF2_KEY];
    return EXPECT(PKCS5_PBKDF2_HMAC((const char *)derivation->password.data,
                                    (int)derivation->password.size, derivation->salt, PBKDF2_SALT,
                                    (int)derivation->rounds, EVP_sha512(), sizeof key, key)) &&
           EXPECT_BYTES(bytes_at(derivation->key, sizeof key), bytes_at(key, sizeof key));
}

TEST(keys_are_openssls_for_any_length_rounds_and_number_at_once)
{
    unsigned seed = 1;
    uint8_t noise[600];
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (uint8_t)draw(&seed, 256);
    for (size_t length = 0; length < 270; length++) {
        for (size_t count = 1; count <= PBKDF2_LANES; count++) {
            struct derivation derivations[PBKDF2_LANES];
            for (size_t i = 0; i < count; i++)
                derivations[i] =
                    (struct derivation){.password = bytes_at(noise + draw(&seed, 300), length + i),
                                        .salt = noise + draw(&seed, 300),
                                        .rounds = 1 + draw(&seed, 6)};
            pbkdf2_derive(derivations, count);
            for (size_t i = 0; i < count; i++)
                if (!agrees_with_openssl(&derivations[i]))
                    return;
        }
    }
}

TEST(passwords_tried_together_each_get_their_own_verdict)
{
    uint8_t hash[4 + PBKDF2_SALT + PBKDF2_KEY] = {0, 0, 1, 0, 's'};
    EXPECT(PKCS5_PBKDF2_HMAC("right", 5, hash + 4, PBKDF2_SALT, 256, EVP_sha512(), PBKDF2_KEY,
                             hash + 4 + PBKDF2_SALT));
    struct bytes whole = bytes_at(hash, sizeof hash);
    struct password_trial trials[] = {
        {whole, bytes_of_text("wrong"), true},
        {bytes_at(hash, sizeof hash - 1), bytes_of_text("right"), true},
        {whole, bytes_of_text("right"), false},
        {whole, bytes_of_text("righ"), true}};
    passwords_try((struct password_trial *[]){trials, trials + 1, trials + 2, trials + 3},
                  COUNT_OF(trials));
    for (size_t i = 0; i < COUNT_OF(trials); i++)
        EXPECT_NUMBER(trials[i].matches, i == 2);
}
