/* How long refusals are held back. */
#include "broker/auth/failed_logins.h"
#include "test.h"

static struct ip ip_named(const char *text)
{
    struct networks one;
    EXPECT(networks_parse(text, &one));
    return one.list[0].ip;
}

TEST(failures_for_one_name_grow_slower_up_to_a_bound_and_are_forgotten)
{
    struct broker broker = {.clock.now = 1};
    struct ip ip = ip_named("192.0.2.1");
    const int64_t delays[] = {0, 0, 0, 200, 400, 600};
    EXPECT(!failed_logins_include(&broker, ip));
    for (size_t i = 0; i < COUNT_OF(delays); i++)
        EXPECT_NUMBER(failed_logins_add(&broker, BYTES("anna"), ip), delays[i]);
    for (int i = 0; i < 1000; i++)
        failed_logins_add(&broker, BYTES("anna"), ip);
    EXPECT_NUMBER(failed_logins_add(&broker, BYTES("anna"), ip_named("192.0.2.2")), 3000);
    EXPECT(failed_logins_include(&broker, ip));
    broker.clock.now += 400000;
    EXPECT(!failed_logins_include(&broker, ip));
    EXPECT_NUMBER(failed_logins_add(&broker, BYTES("anna"), ip), 0);
    free(broker.failed_logins);
}

TEST(failures_from_one_network_grow_slower_whatever_the_names)
{
    struct broker broker = {.clock.now = 1};
    struct ip ip = ip_named("2001:db8::");
    for (uint8_t i = 1; i <= 40; i++) {
        ip.bytes[15] = i;
        EXPECT_NUMBER(failed_logins_add(&broker, bytes_at(&i, 1), ip), greater(i - 10, 0) * 100);
    }
    free(broker.failed_logins);
}
