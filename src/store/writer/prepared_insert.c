#include "store/writer/prepared_insert.h"

#include <stdio.h>

#include "base/list.h"
#include "base/memory.h"

enum {
    MOST_PREPARED = 1024, /* each holds a plan in PostgreSQL's memory */
    WORTH_AFTER_INSERTS = 4,
    IDLE_MS = 5000,
    QUEUE_ID_SHIFT = 32, /* in a table's number */
};

/* How one queue inserts in one form. */
struct insert_stats {
    struct list prepared;      /* at most one for each connection */
    unsigned ordinary_inserts; /* since it last lost a prepared one */
};

struct prepared_insert {
    const struct prepared_inserts *owner;
    struct stored_queue *stored; /* NULL in a free slot */
    enum insert_form form;
    struct list in_stats;
    int64_t table; /* as _current_tables numbers it, or 0 */
    bool is_expected;
    int64_t used_at;
    char name[16];
};

struct prepared_inserts {
    struct prepared_insert *slots[MOST_PREPARED];
    size_t slot_count;
    size_t next; /* to be given away, if it is free or idle */
    struct prepared_insert *expected[MOST_PREPARED];
    size_t expected_count;
    bool are_suspended;
};

static void vacate(struct prepared_insert *prepared)
{
    if (prepared->stored)
        prepared->stored->inserts[prepared->form].ordinary_inserts = 0;
    list_remove(&prepared->in_stats);
    prepared->stored = NULL;
    prepared->is_expected = false;
}

struct prepared_inserts *prepared_inserts_create(void)
{
    return allocate_zeroed(sizeof(struct prepared_inserts));
}

void prepared_inserts_destroy(struct prepared_inserts *inserts)
{
    prepared_inserts_forget(inserts);
    for (size_t i = 0; i < inserts->slot_count; i++)
        free(inserts->slots[i]);
    free(inserts);
}

void prepared_inserts_forget(struct prepared_inserts *inserts)
{
    for (size_t i = 0; i < inserts->slot_count; i++)
        vacate(inserts->slots[i]);
    inserts->expected_count = 0;
}

void prepared_inserts_suspend(struct prepared_inserts *inserts)
{
    inserts->are_suspended = true;
}

bool prepared_inserts_are_expected(const struct prepared_inserts *inserts)
{
    return inserts->expected_count > 0;
}

void insert_stats_create(struct stored_queue *stored)
{
    stored->inserts = allocate_zeroed(INSERT_FORMS * sizeof *stored->inserts);
    for (size_t form = 0; form < INSERT_FORMS; form++)
        list_init(&stored->inserts[form].prepared);
}

void insert_stats_free(struct stored_queue *stored)
{
    assert(list_is_empty(&stored->inserts[INSERT_ONE].prepared) &&
           list_is_empty(&stored->inserts[INSERT_MANY].prepared));
    free(stored->inserts);
}

void prepared_insert_drop(struct stored_queue *stored)
{
    for (size_t form = 0; form < INSERT_FORMS; form++)
        list_for_each (prepared, &stored->inserts[form].prepared, struct prepared_insert, in_stats)
            vacate(prepared);
}

/* Or NULL. */
static struct prepared_insert *find(const struct prepared_inserts *inserts,
                                    struct insert_stats *stats)
{
    list_for_each (prepared, &stats->prepared, struct prepared_insert, in_stats)
        if (prepared->owner == inserts)
            return prepared;
    return NULL;
}

static struct prepared_insert *add_slot(struct prepared_inserts *inserts)
{
    struct prepared_insert *prepared = allocate(sizeof *prepared);
    *prepared = (struct prepared_insert){.owner = inserts};
    list_init(&prepared->in_stats);
    snprintf(prepared->name, sizeof prepared->name, "append_%zu", inserts->slot_count);
    return inserts->slots[inserts->slot_count++] = prepared;
}

/* A free slot comes first, since the plan that was left in it is then let go. Once there can be no
 * more slots, only a queue's first try looks for one. */
static struct prepared_insert *choose_slot(struct prepared_inserts *inserts, bool is_first_try)
{
    bool may_add = inserts->slot_count < MOST_PREPARED;
    for (size_t i = 0; (may_add || is_first_try) && i < inserts->slot_count; i++)
        if (!inserts->slots[i]->stored)
            return inserts->slots[i];
    return may_add ? add_slot(inserts) : inserts->slots[inserts->next++ % MOST_PREPARED];
}

/* Or NULL. */
static struct prepared_insert *take_slot(struct prepared_inserts *inserts,
                                         struct stored_queue *stored, enum insert_form form)
{
    struct insert_stats *stats = &stored->inserts[form];
    if (inserts->are_suspended || stored->is_closed ||
        ++stats->ordinary_inserts < WORTH_AFTER_INSERTS)
        return NULL;
    struct prepared_insert *prepared =
        choose_slot(inserts, stats->ordinary_inserts == WORTH_AFTER_INSERTS);
    if (prepared->stored && context_now(stored->context) - prepared->used_at < IDLE_MS)
        return NULL;
    vacate(prepared);
    prepared->stored = stored;
    prepared->form = form;
    prepared->table = 0;
    list_append(&stats->prepared, &prepared->in_stats);
    return prepared;
}

void prepared_inserts_expect(struct prepared_inserts *inserts, struct stored_queue *stored,
                             enum insert_form form)
{
    struct prepared_insert *prepared = find(inserts, &stored->inserts[form]);
    if (!prepared)
        prepared = take_slot(inserts, stored, form);
    if (!prepared || prepared->is_expected)
        return;
    prepared->is_expected = true;
    prepared->used_at = context_now(stored->context);
    inserts->expected[inserts->expected_count++] = prepared;
}

bool prepared_inserts_check(const struct prepared_inserts *inserts,
                            struct pg_connection *connection)
{
    if (!inserts->expected_count)
        return false;
    struct array names = {0}, queues = {0}, forms = {0}, queue_ids = {0}, tables = {0};
    for (size_t i = 0; i < inserts->expected_count; i++) {
        const struct prepared_insert *prepared = inserts->expected[i];
        array_add_text(&names, bytes_of_text(prepared->name));
        array_add_text(&queues, prepared->stored->name);
        array_add_integer(&forms, prepared->form == INSERT_MANY);
        array_add_integer(&queue_ids, prepared->table >> QUEUE_ID_SHIFT);
        array_add_integer(&tables, prepared->table);
    }
    struct parameters parameters = {0};
    parameter_texts(&parameters, &names);
    parameter_texts(&parameters, &queues);
    parameter_integers(&parameters, &forms);
    parameter_integers(&parameters, &queue_ids);
    parameter_integers(&parameters, &tables);
    pg_send(connection, "check_inserts", &parameters);
    return true;
}

const char *insert_statement(const struct prepared_inserts *inserts,
                             const struct stored_queue *stored, enum insert_form form)
{
    const struct prepared_insert *prepared = find(inserts, &stored->inserts[form]);
    if (prepared && prepared->is_expected)
        return prepared->name;
    return form == INSERT_MANY ? "append_many" : "append_one";
}

bool prepared_inserts_are_new(const struct prepared_inserts *inserts)
{
    size_t count = 0;
    for (size_t i = 0; i < inserts->expected_count; i++)
        count += inserts->expected[i]->table == 0;
    return 8 * count > inserts->expected_count;
}

void prepared_inserts_apply(struct prepared_inserts *inserts, const PGresult *result)
{
    struct row row = row_of(result, 0);
    struct integers tables = inserts->expected_count ? row_integers(&row) : (struct integers){0};
    for (size_t i = 0; i < inserts->expected_count; i++) {
        inserts->expected[i]->table = integer_at(tables, i);
        inserts->expected[i]->is_expected = false;
    }
    inserts->expected_count = 0;
    inserts->are_suspended = false;
}
