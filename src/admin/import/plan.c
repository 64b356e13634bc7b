#include "admin/import/plan.h"

#include "base/random.h"

/* They are not protected from deletion until the import has succeeded. */
static json_t *new_vhosts(const struct review *review)
{
    json_t *replaced = json_object();
    index_add_all(replaced, review->replaced);
    json_t *added = json_array();
    const json_t *vhosts = items_of(review->to_put, KIND_VHOST);
    for (size_t i = 0; i < json_array_size(vhosts); i++) {
        if (index_find(replaced, KIND_VHOST, json_array_get(vhosts, i)))
            continue;
        json_t *vhost = json_copy(json_array_get(vhosts, i));
        json_object_set_new(vhost, "protected_from_deletion", json_false());
        json_array_append_new(added, vhost);
    }
    json_decref(replaced);
    return added;
}

static json_t *auto_delete_exchanges(const json_t *existing)
{
    json_t *found = json_array();
    const json_t *exchanges = items_of(existing, KIND_EXCHANGE);
    for (size_t i = 0; i < json_array_size(exchanges); i++)
        if (json_is_true(json_object_get(json_array_get(exchanges, i), "auto_delete")))
            json_array_append(found, json_array_get(exchanges, i));
    return found;
}

json_t *plan_create(const struct review *review, const json_t *existing, json_t *skipped)
{
    struct bytes id = random_name("");
    json_t *plan =
        json_pack("{s:o, s:O, s:o, s:o, s:O*, s:{}}", "id", json_from_bytes(id), "to_put",
                  review->to_put, "new_vhosts", new_vhosts(review), "auto_delete",
                  auto_delete_exchanges(existing), "skipped", skipped, "made");
    bytes_free(id);
    return plan;
}

json_t *plan_removal(const struct call *call)
{
    return json_pack("{s:{s:[{s:O}]}}", "delete", "imports", "id",
                     json_object_get(call->body, "id"));
}

bool plan_is_pending(const struct call *call)
{
    const json_t *pending = configuration_list(call->broker, "imports");
    for (size_t i = 0; i < json_array_size(pending); i++)
        if (bytes_equal(json_bytes(json_array_get(pending, i), "id"), json_bytes(call->body, "id")))
            return true;
    return false;
}
