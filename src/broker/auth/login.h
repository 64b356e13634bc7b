/* Checks who a client is. A slow hash is computed off the loop, and its verdict is remembered, so
 * that only a user's first login waits for it. Refusals are held back, the longer the more there
 * have been; an acceptance never is. */
#pragma once

#include "base/networks.h"
#include "broker/auth/user.h"

enum login_verdict { LOGIN_REFUSED, LOGIN_ACCEPTED, LOGIN_PENDING };

struct login_origin {
    struct ip ip;
    bool is_loopback;
};

/* All zero but for `done`. */
struct login {
    void (*done)(struct login *login, bool is_accepted);
    struct password_check *check;
    struct broker *broker;
    struct login_origin origin;
    int64_t began_at;
    struct timer refusal;
};

/* Whether the user exists and may come from there: `guest` from loopback only. */
bool login_is_allowed(const struct broker *broker, struct bytes name, bool from_loopback);

/* After LOGIN_PENDING, and only then, `done` is called on a later loop turn. */
enum login_verdict login_begin(struct login *login, struct broker *broker, struct bytes name,
                               struct bytes password, struct login_origin origin);

/* `done` will not be called. Harmless if nothing is pending. */
void login_cancel(struct login *login);
