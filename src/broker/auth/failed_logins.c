#include "broker/auth/failed_logins.h"

#include "base/memory.h"
#include "base/random.h"

enum {
    SLOTS = 8192,
    FORGET_ONE_MS = 10000,
    LONGEST_DELAY_MS = 3000, /* well within the time that clients allow for a handshake */
    V6_NETWORK_BYTES = 8,    /* one host may use a whole /64 */
};

struct rule {
    int64_t free_failures;
    int64_t step_ms;
};

static const struct rule for_names = {3, 200};
static const struct rule for_addresses = {10, 100}; /* many clients may share one */

/* Each slot has the time at which all its failures are forgotten. */
struct failed_logins {
    uint64_t key[2];
    int64_t by_name[SLOTS];
    int64_t by_address[SLOTS];
};

static struct failed_logins *table_of(struct broker *broker)
{
    if (!broker->failed_logins) {
        broker->failed_logins = allocate_zeroed(sizeof *broker->failed_logins);
        random_fill(broker->failed_logins->key, sizeof broker->failed_logins->key);
    }
    return broker->failed_logins;
}

static int64_t *slot_of_address(struct failed_logins *table, struct ip ip)
{
    struct bytes network = bytes_at(ip.bytes, ip_is_v4(ip) ? sizeof ip.bytes : V6_NETWORK_BYTES);
    return &table->by_address[hash_bytes(table->key, network) % SLOTS];
}

static int64_t add(int64_t *slot, const struct rule *rule, int64_t now)
{
    int64_t most = rule->free_failures + LONGEST_DELAY_MS / rule->step_ms;
    *slot = lesser(greater(*slot, now) + FORGET_ONE_MS, now + most * FORGET_ONE_MS);
    int64_t count = (*slot - now + FORGET_ONE_MS - 1) / FORGET_ONE_MS;
    return greater(count - rule->free_failures, 0) * rule->step_ms;
}

int64_t failed_logins_add(struct broker *broker, struct bytes name, struct ip ip)
{
    struct failed_logins *table = table_of(broker);
    int64_t now = broker->clock.now;
    return greater(add(&table->by_name[hash_bytes(table->key, name) % SLOTS], &for_names, now),
                   add(slot_of_address(table, ip), &for_addresses, now));
}

bool failed_logins_include(struct broker *broker, struct ip ip)
{
    return *slot_of_address(table_of(broker), ip) > broker->clock.now;
}
