#include "store/writer/key_batch.h"

#include "base/memory.h"
#include "base/random.h"

/* The checks of one statement. */
struct scope {
    struct map_node node;
    struct buffer name;
    const struct change *first; /* of the changes that they are from */
    struct key_check **checks;
    size_t count;
    size_t capacity;
    struct array tokens;
};

/* Unlike any other of any server. A ticket is not: they start anew when a vhost comes back. */
static int64_t new_token(void)
{
    static uint64_t last;
    while (!last)
        random_fill(&last, sizeof last);
    return (int64_t)++last;
}

void key_batch_add(struct key_batch *batch, const struct change *change)
{
    if (!change->checks->token)
        change->checks->token = new_token();
    batch->has_checks = true;
    for (size_t i = 0; i < change->checks->count; i++)
        if (change->checks->items[i].action != KEY_NOT_FOR_STORE)
            change->checks->items[i].verdict = KEY_UNDECIDED;
}

static struct bytes kind_of(const struct key_check *check)
{
    return bytes_of_text(!check->queue ? "exchange" : check->key.is_message_id ? "id" : "header");
}

static void name_scope(struct buffer *name, const struct change *change,
                       const struct key_check *check)
{
    const size_t sizes[] = {(size_t)check->key.kept, change->checks->vhost.size, check->name.size};
    name->size = 0;
    buffer_add(name, bytes_at(sizes, sizeof sizes));
    buffer_add(name, change->checks->vhost);
    buffer_add(name, check->name);
    buffer_add(name, kind_of(check));
}

static void add_check(struct key_batch *batch, struct buffer *name, const struct change *change,
                      struct key_check *check)
{
    name_scope(name, change, check);
    struct scope *scope = MAP_FIND(&batch->scopes, buffer_bytes(name), struct scope);
    if (!scope) {
        scope = allocate_zeroed(sizeof *scope);
        scope->first = change;
        buffer_add(&scope->name, buffer_bytes(name));
        map_add(&batch->scopes, &scope->node, buffer_bytes(&scope->name));
    }
    scope->checks =
        grow_array(scope->checks, &scope->capacity, scope->count + 1, sizeof(struct key_check *));
    scope->checks[scope->count++] = check;
    array_add_integer(&scope->tokens, change->checks->token);
}

static void send_scope(struct scope *scope, struct pg_connection *connection)
{
    uint8_t *actions = allocate(scope->count);
    uint8_t *keys = allocate(scope->count * KEY_SIZE);
    struct array ttls = {0};
    for (size_t i = 0; i < scope->count; i++) {
        actions[i] = (uint8_t)scope->checks[i]->action;
        memcpy(keys + i * KEY_SIZE, scope->checks[i]->key.digest, KEY_SIZE);
        array_add_integer(&ttls, scope->checks[i]->key.ttl);
    }
    struct parameters parameters = {0};
    parameter_bytes(&parameters, scope->first->checks->vhost);
    parameter_bytes(&parameters, scope->checks[0]->name);
    parameter_bytes(&parameters, kind_of(scope->checks[0]));
    parameter_integer(&parameters, scope->checks[0]->key.kept);
    parameter_owned(&parameters, actions, scope->count);
    parameter_owned(&parameters, keys, scope->count * KEY_SIZE);
    parameter_integers(&parameters, &scope->tokens);
    parameter_integers(&parameters, &ttls);
    pg_send(connection, "check_keys", &parameters);
}

static bool is_next(const struct key_check *check)
{
    return check->action != KEY_NOT_FOR_STORE && check->verdict == KEY_UNDECIDED &&
           key_check_passes(check->parent) && !key_check_awaits_store(check->parent);
}

bool key_batch_gather(struct key_batch *batch, const struct change *changes)
{
    struct buffer name = {0};
    for (const struct change *change = changes; change; change = change->next)
        for (size_t i = 0; change->checks && i < change->checks->count; i++)
            if (is_next(&change->checks->items[i]))
                add_check(batch, &name, change, &change->checks->items[i]);
    buffer_free(&name);
    return map_count(&batch->scopes) > 0;
}

size_t key_batch_send(struct key_batch *batch, struct pg_connection *connection)
{
    map_for_each (scope, &batch->scopes, struct scope)
        send_scope(scope, connection);
    return map_count(&batch->scopes);
}

void key_batch_apply(struct key_batch *batch, PGresult *const *end)
{
    PGresult *const *results = end - map_count(&batch->scopes);
    map_for_each (scope, &batch->scopes, struct scope) {
        struct row row = row_of(*results++, 0);
        struct integers duplicates = row_integers(&row);
        for (size_t i = 0; i < scope->count; i++)
            scope->checks[i]->verdict = KEY_NEW;
        for (size_t i = 0; i < duplicates.count; i++)
            scope->checks[integer_at(duplicates, i)]->verdict = KEY_DUPLICATE;
    }
    key_batch_free(batch);
}

bool key_batch_has(const struct key_batch *batch, size_t index, const struct change *change)
{
    map_for_each (scope, &batch->scopes, struct scope)
        if (index-- == 0)
            return scope->first == change;
    return false;
}

void key_batch_free(struct key_batch *batch)
{
    map_for_each (scope, &batch->scopes, struct scope) {
        map_remove(&batch->scopes, &scope->node);
        buffer_free(&scope->name);
        free(scope->checks);
        free(scope);
    }
}
