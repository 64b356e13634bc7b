/* Password hashes: ours, which is slow on purpose, and the three that RabbitMQ makes. */
#pragma once

#include "base/bytes.h"
#include "broker/auth/pbkdf2.h"

#define OWN_HASHING "pgque_amqp_pbkdf2_sha512"

struct hashing;

/* By the name that definitions give it, or NULL. */
const struct hashing *hashing_named(struct bytes name);
bool hashing_is_slow(const struct hashing *hashing);

bool password_hash_is_valid(const struct hashing *hashing, struct bytes hash);

/* Compares in constant time. False for a hash that is not valid. Safe on any thread. */
bool password_matches(const struct hashing *hashing, struct bytes hash, struct bytes password);

struct password_trial {
    struct bytes hash; /* of OWN_HASHING */
    struct bytes password;
    bool matches;
};

/* As password_matches, for up to PBKDF2_LANES in little more than the time of one. */
void passwords_try(struct password_trial *const *trials, size_t count);

/* With OWN_HASHING and a new salt. Slow, and safe on any thread. Release it with bytes_free. */
struct bytes password_hash(struct bytes password);

/* Overwrites and releases a copy. */
void password_free(struct bytes password);
