#include "base/buffer.h"
#include "federation/binding_set.h"
#include "test.h"

static void write_change(void *context, const struct binding_change *change)
{
    buffer_add(context, change->binds ? BYTES("+") : BYTES("-"));
    buffer_add(context, change->key);
}

static void expect_changes(struct binding_set *set, const char *wanted)
{
    struct buffer changes = {0};
    while (binding_set_send(set, write_change, &changes))
        continue;
    EXPECT_BYTES(buffer_bytes(&changes), bytes_of_text(wanted));
    buffer_free(&changes);
}

TEST(a_repeat_binds_again_only_what_is_still_wanted)
{
    struct binding_set set;
    binding_set_init(&set);
    binding_set_count(&set, BYTES("a"), NO_BYTES, 1);
    binding_set_count(&set, BYTES("b"), NO_BYTES, 1);
    expect_changes(&set, "+b+a");
    binding_set_repeat(&set);
    binding_set_count(&set, BYTES("b"), NO_BYTES, -1);
    binding_set_count(&set, BYTES("c"), NO_BYTES, 1);
    expect_changes(&set, "+c+a-b");
    expect_changes(&set, "");
    binding_set_clear(&set);
}
