#include "broker/user.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include "base/buffer.h"

enum { SALT_SIZE = 4 };

struct user *user_create(struct broker *broker, struct bytes name, struct bytes password_hash)
{
    struct user *user = allocate_zeroed(sizeof *user);
    user->name = bytes_copy(name);
    user->password_hash = bytes_copy(password_hash);
    map_add(&broker->users, &user->node, user->name);
    return user;
}

void user_destroy(struct broker *broker, struct user *user)
{
    map_remove(&broker->users, &user->node);
    bytes_free(user->name);
    bytes_free(user->password_hash);
    free(user);
}

static bool password_matches(struct bytes hash, struct bytes password)
{
    if (hash.size != SALT_SIZE + SHA256_DIGEST_LENGTH)
        return false;
    struct buffer salted = {0};
    buffer_add(&salted, bytes_at(hash.data, SALT_SIZE));
    buffer_add(&salted, password);
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256(salted.data, salted.size, digest);
    OPENSSL_cleanse(salted.data, salted.size);
    buffer_free(&salted);
    return CRYPTO_memcmp(digest, hash.data + SALT_SIZE, sizeof digest) == 0;
}

struct user *user_authenticate(struct broker *broker, struct bytes name, struct bytes password,
                               bool from_loopback)
{
    struct user *user = MAP_FIND(&broker->users, name, struct user);
    if (!user || (bytes_are(name, "guest") && !from_loopback))
        return NULL;
    return password_matches(user->password_hash, password) ? user : NULL;
}
