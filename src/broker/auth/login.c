#include "broker/auth/login.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "base/random.h"
#include "base/worker.h"
#include "broker/auth/failed_logins.h"

enum { SLOW_HASH_MS = 400 }; /* more than one takes */

/* However fast a hash is, the server tries no more than four wrong passwords a second. */
enum { GUESS_MS = 250 };

_Static_assert((int)JOBS_IN_BATCH <= (int)PBKDF2_LANES, "a batch is hashed in one go");

struct password_check {
    struct job job;
    struct broker *broker;
    struct login *login; /* NULL once cancelled */
    struct bytes name;
    struct password_trial trial;
};

bool login_is_allowed(const struct broker *broker, struct bytes name, bool from_loopback)
{
    return user_find(broker, name) && (from_loopback || !bytes_are(name, "guest"));
}

static struct checked_password fingerprint(struct bytes password)
{
    static uint8_t key[32];
    static bool has_key;
    if (!has_key)
        random_fill(key, sizeof key);
    has_key = true;
    struct checked_password checked;
    checked.is_set =
        HMAC(EVP_sha256(), key, sizeof key, password.data, password.size, checked.digest, NULL);
    return checked;
}

static bool is_same(const struct checked_password *a, const struct checked_password *b)
{
    return a->is_set && b->is_set && CRYPTO_memcmp(a->digest, b->digest, sizeof a->digest) == 0;
}

static enum login_verdict judge_at_once(const struct user *user, struct bytes password)
{
    if (!user || !user->password_hash.size || !password.size)
        return LOGIN_REFUSED;
    if (!hashing_is_slow(user->hashing))
        return password_matches(user->hashing, user->password_hash, password) ? LOGIN_ACCEPTED
                                                                              : LOGIN_REFUSED;
    struct checked_password given = fingerprint(password);
    if (is_same(&given, &user->right))
        return LOGIN_ACCEPTED;
    /* A new guess costs a hash even when the right password is known. Guesses run one at a time, so
     * more connections get no more answers. */
    return is_same(&given, &user->wrong) ? LOGIN_REFUSED : LOGIN_PENDING;
}

static void on_refusal_due(struct timer *timer)
{
    struct login *login = CONTAINER_OF(timer, struct login, refusal);
    login->done(login, false);
}

/* Counts a failure. Its time runs from the login's start and covers a slow hash, so it does not
 * show whether there was a user with one to check. */
static enum login_verdict hold_refusal(struct login *login, struct bytes name)
{
    struct broker *broker = login->broker;
    int64_t due = login->began_at + (broker->has_slow_hashes ? SLOW_HASH_MS : 0) +
                  failed_logins_add(broker, name, login->origin.ip);
    if (due <= broker->clock.now)
        return LOGIN_REFUSED;
    login->refusal.fire = on_refusal_due;
    timer_set(&broker->clock, &login->refusal, due);
    return LOGIN_PENDING;
}

/* Guesses at one user's password delay neither other users nor that user at another address. */
static enum job_rank rank_of(const struct login *login, const struct user *user)
{
    if (user->right.is_set)
        return JOB_LAST; /* the password is known to be wrong */
    return user->wrong.is_set && failed_logins_include(login->broker, login->origin.ip)
               ? JOB_ORDINARY
               : JOB_URGENT;
}

static bool has_fallen(const struct password_check *check, const struct user *user)
{
    return check->job.rank != JOB_BATCHED && rank_of(check->login, user) > check->job.rank;
}

/* A check that went before may have made this one needless, or lowered its rank. */
static bool begins(struct job *job)
{
    struct password_check *check = CONTAINER_OF(job, struct password_check, job);
    const struct user *user = user_find(check->broker, check->name);
    if (!check->login || judge_at_once(user, check->trial.password) != LOGIN_PENDING ||
        has_fallen(check, user))
        return false;
    bytes_free(check->trial.hash);
    check->trial.hash = bytes_copy(user->password_hash);
    return true;
}

static void work(struct job *const *jobs, size_t count)
{
    struct password_trial *trials[JOBS_IN_BATCH] = {0};
    for (size_t i = 0; i < count; i++)
        trials[i] = &CONTAINER_OF(jobs[i], struct password_check, job)->trial;
    passwords_try(trials, count);
    for (size_t i = 0; i < count; i++)
        jobs[i]->spacing_ms = trials[i]->matches ? 0 : GUESS_MS;
}

static void check_free(struct password_check *check)
{
    bytes_free(check->name);
    bytes_free(check->trial.hash);
    password_free(check->trial.password);
    free(check);
}

static void done(struct job *job)
{
    struct password_check *check = CONTAINER_OF(job, struct password_check, job);
    clock_refresh(&check->broker->clock);
    struct user *user = user_find(check->broker, check->name);
    if (job->has_run && user && bytes_equal(user->password_hash, check->trial.hash))
        *(check->trial.matches ? &user->right : &user->wrong) = fingerprint(check->trial.password);
    enum login_verdict verdict = judge_at_once(user, check->trial.password);
    /* The password has changed meanwhile, or the check's rank has fallen. */
    if (check->login && verdict == LOGIN_PENDING && (job->has_run || has_fallen(check, user))) {
        job->rank = rank_of(check->login, user);
        worker_submit(check->broker->worker, job);
        return;
    }
    struct login *login = check->login;
    if (login) {
        login->check = NULL;
        if (verdict == LOGIN_ACCEPTED || hold_refusal(login, check->name) == LOGIN_REFUSED)
            login->done(login, verdict == LOGIN_ACCEPTED);
    }
    check_free(check);
}

/* Only a user's first check runs beside others, which gives a guesser one try for each user. */
static void submit_check(struct login *login, struct user *user, struct bytes password)
{
    enum job_rank rank = user->has_had_check ? rank_of(login, user) : JOB_BATCHED;
    user->has_had_check = true;
    login->check = allocate(sizeof *login->check);
    *login->check = (struct password_check){
        .job = {.rank = rank, .begins = begins, .work = work, .done = done},
        .broker = login->broker,
        .login = login,
        .name = bytes_copy(user->name),
        .trial.password = bytes_copy(password),
    };
    worker_submit(login->broker->worker, &login->check->job);
}

enum login_verdict login_begin(struct login *login, struct broker *broker, struct bytes name,
                               struct bytes password, struct login_origin origin)
{
    login->broker = broker;
    login->origin = origin;
    login->began_at = broker->clock.now;
    struct user *user =
        login_is_allowed(broker, name, origin.is_loopback) ? user_find(broker, name) : NULL;
    enum login_verdict verdict = judge_at_once(user, password);
    if (verdict == LOGIN_PENDING)
        submit_check(login, user, password);
    return verdict == LOGIN_REFUSED ? hold_refusal(login, name) : verdict;
}

void login_cancel(struct login *login)
{
    struct password_check *check = login->check;
    login->check = NULL;
    if (timer_is_set(&login->refusal))
        timer_cancel(&login->broker->clock, &login->refusal);
    if (!check)
        return;
    /* Or hanging up would keep a guesser's record clean. */
    failed_logins_add(check->broker, check->name, login->origin.ip);
    check->login = NULL;
    if (!worker_withdraw(&check->job))
        return;
    struct user *user = user_find(check->broker, check->name);
    if (user && check->job.rank == JOB_BATCHED)
        user->has_had_check = false;
    check_free(check);
}
