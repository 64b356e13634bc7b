/* What a session has learned of the keys of one publish or transaction, which a length limit would
 * refuse: transfer/duplicates.h. */
#pragma once

#include "base/map.h"
#include "broker/key_check.h"

/* All zero is nothing. */
struct known_keys {
    bool is_asked;
    size_t open_questions;
    struct map duplicates;
    unsigned trial; /* a key that is not `for_good` counts until this changes */
};

bool known_keys_have(const struct known_keys *known, const struct key_check *check);
void known_keys_add(struct known_keys *known, const struct key_check *check, bool for_good);
void known_keys_clear(struct known_keys *known);
