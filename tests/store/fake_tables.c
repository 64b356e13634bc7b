#include "store/fake_tables.h"
#include "store/pgque/sequence.h"

#include <stdio.h>

#include "base/memory.h"
#include "base/ring.h"
#include "base/timer.h"
#include "fixture.h"
#include "store/fake_results.h"

enum { ARRAY_HEADER_SIZE = 20, SEQUENCE_OID = 7, COLUMN_BODY = 3, COLUMN_ENVELOPE = 4 };

enum { TABLE_OID = 8, OID_SIZE = 4, ROW_ID_SIZE = 6 };
enum { DELAYED_DUE, DELAYED_ID, DELAYED_VHOST, DELAYED_EXCHANGE, DELAYED_COLUMNS = 6 };
enum { MOST_DELAYED = 8 };

/* Its id is its place among all events, from 1. */
struct event {
    int64_t txid;
    struct bytes queue;
    struct bytes body;
    struct bytes envelope;
};

/* As `delay` has it. */
struct delayed_row {
    struct bytes columns[DELAYED_COLUMNS];
};

static struct {
    struct ring events;
    int64_t next_txid;
    int64_t txid;        /* of the open transaction, or 0 */
    struct buffer marks; /* each between spaces */
    char mode[16];
    struct range_set claimed;
    int64_t group_txid; /* the group has handed out all before this; 0 with no group */
    const char *verdict;
    struct buffer bodies;
    struct delayed_row delayed[MOST_DELAYED]; /* in order of due time */
    size_t delayed_count;
    struct range_set aborted;
} tables;

typedef void statement_fn(const struct bytes *values, struct fake_result *result);

static struct event *event_at(int64_t id)
{
    return RING_AT(&tables.events, (size_t)id - 1, struct event);
}

static int64_t last_id(void)
{
    return (int64_t)tables.events.count;
}

static int64_t take_txid(void)
{
    return tables.txid = tables.txid ? tables.txid : tables.next_txid;
}

static int64_t add_event(struct bytes queue, struct bytes body, struct bytes envelope)
{
    struct event event = {take_txid(), bytes_copy(queue), bytes_copy(body), bytes_copy(envelope)};
    *RING_PUSH(&tables.events, struct event) = event;
    return last_id();
}

static int64_t number(struct bytes value)
{
    return (int64_t)read_u64(value.data);
}

static size_t array_length(struct bytes array)
{
    return read_u32(array.data + 12);
}

static struct bytes array_item(struct bytes array, size_t index)
{
    const uint8_t *at = array.data + ARRAY_HEADER_SIZE;
    for (; index; index--)
        at += 4 + read_u32(at);
    return bytes_at(at + 4, read_u32(at));
}

static bool is_in(struct bytes set_text, int64_t txid)
{
    struct range_set set = {0};
    set_from_text(&set, (const char *)set_text.data);
    bool is_member = range_set_contains(&set, txid);
    range_set_free(&set);
    return is_member;
}

static void set_text(char *to, size_t size, struct bytes text)
{
    snprintf(to, size, "%.*s", PRINT_BYTES(text));
}

/* Whether the event is in the queue and the transactions that a read's first values name. */
static bool is_named(const struct bytes *values, int64_t id)
{
    return bytes_equal(values[0], event_at(id)->queue) && is_in(values[1], event_at(id)->txid);
}

static void add_mark(struct bytes mark)
{
    buffer_add(&tables.marks, BYTES(" "));
    buffer_add(&tables.marks, mark);
    buffer_add(&tables.marks, BYTES(" "));
}

static bool has_mark(struct bytes mark)
{
    char *word = format_text(" %.*s ", PRINT_BYTES(mark));
    bool is_found =
        tables.marks.size && memmem(tables.marks.data, tables.marks.size, word, strlen(word));
    free(word);
    return is_found;
}

static void nothing(const struct bytes *values, struct fake_result *result)
{
    (void)values;
    (void)result;
}

static void null_row(const struct bytes *values, struct fake_result *result)
{
    (void)values;
    for (int i = 0; i < PQnfields(result->result); i++)
        result_add_bytes(result, NO_BYTES);
}

static void writes(const struct bytes *values, struct fake_result *result)
{
    (void)values;
    result_add_integer(result, take_txid());
}

/* No table is ever rotated. */
static void check_inserts(const struct bytes *values, struct fake_result *result)
{
    struct array numbers = {0};
    for (size_t i = 0; i < array_length(values[0]); i++)
        array_add_integer(&numbers, TABLE_OID);
    result_add_integers(result, &numbers);
}

static void begin_side_lane(const struct bytes *values, struct fake_result *result)
{
    result_add_integer(result, true);
    writes(values, result);
    result_add_integer(result, LOCK_CAPACITY);
}

static void own_txid(const struct bytes *values, struct fake_result *result)
{
    (void)values;
    result_add_integer(result, tables.txid);
}

static void create_queue(const struct bytes *values, struct fake_result *result)
{
    bool is_own = bytes_are(values[4], "own");
    set_text(tables.mode, sizeof tables.mode, values[4]);
    tables.group_txid = bytes_are(values[4], "shared") ? take_txid() : 0;
    result_add_bytes(result, values[1]);
    result_add_set(result, RANGE_SET_OF(is_own ? take_txid() : RANGE_OPEN, RANGE_OPEN));
    result_add_bytes(result, BYTES("{}"));
    result_add_bytes(result, BYTES("[]"));
    result_add_bytes(result, NO_BYTES);
    result_add_bytes(result, values[4]);
    result_add_bytes(result, BYTES("{}"));
    result_add_bytes(result, NO_BYTES);
    result_add_integer(result, false);
}

/* An array starts with its number of dimensions, and no text that a test sends with a NUL. */
static bool is_array(struct bytes value)
{
    return value.size >= ARRAY_HEADER_SIZE && read_u32(value.data) == 1;
}

static size_t column_length(struct bytes column)
{
    return is_array(column) ? array_length(column) : 1;
}

static struct bytes column_item(struct bytes column, size_t index)
{
    return is_array(column) ? array_item(column, index) : column;
}

static void append(const struct bytes *values, struct fake_result *result)
{
    struct array ids = {0};
    for (size_t i = 0; i < column_length(values[COLUMN_BODY]); i++)
        array_add_integer(&ids, add_event(values[0], column_item(values[COLUMN_BODY], i),
                                          column_item(values[COLUMN_ENVELOPE], i)));
    if (column_length(values[7]) && column_item(values[7], 0).size)
        add_mark(column_item(values[7], 0));
    result_add_integers(result, &ids);
}

static void move(const struct bytes *values, struct fake_result *result)
{
    for (size_t i = 0; i < array_length(values[3]); i++) {
        struct event event = *event_at(number(array_item(values[3], i)));
        if (array_item(values[5], i).size == 0)
            add_event(event.queue, event.body, event.envelope);
    }
    add_mark(values[6]);
    writes(values, result);
}

static void save(const struct bytes *values, struct fake_result *result)
{
    struct range_set claimed_since_save = {0};
    set_from_text(&claimed_since_save, (const char *)values[8].data);
    range_set_remove_all(&tables.claimed, &claimed_since_save);
    range_set_free(&claimed_since_save);
    writes(values, result);
}

/* A tick's id is the first transaction that it does not show. */
static void start_tick(const struct bytes *values, struct fake_result *result)
{
    (void)values;
    result_add_set(result, RANGE_SET_OF(0, tables.next_txid));
    result_add_integer(result, tables.next_txid);
}

static void change_mode(struct bytes mode, int64_t start)
{
    if (bytes_are(mode, "own"))
        range_set_add(&tables.claimed, tables.group_txid ? tables.group_txid : take_txid(),
                      RANGE_OPEN);
    if (bytes_are(mode, "own"))
        tables.group_txid = 0;
    else if (bytes_are(mode, "shared") && !tables.group_txid)
        tables.group_txid = start;
    set_text(tables.mode, sizeof tables.mode, mode);
}

static void apply_mode(const struct bytes *values, struct fake_result *result)
{
    if (!bytes_are(values[1], tables.mode))
        change_mode(values[1], number(values[2]));
    int64_t unclaimed = 0;
    for (int64_t id = 1; tables.group_txid && id <= last_id(); id++)
        unclaimed += event_at(id)->txid >= tables.group_txid && event_at(id)->txid < take_txid();
    if (unclaimed && number(values[3]) && bytes_are(values[1], "shared")) {
        range_set_add(&tables.claimed, tables.group_txid, take_txid());
        tables.group_txid = take_txid();
        unclaimed = 0;
    }
    result_add_integer(result, false);
    result_add_integer(result, unclaimed);
    result_add_bytes(result, BYTES("{}"));
    result_add_set(result, &tables.claimed);
    result_add_integer(result, false);
}

static void resume(const struct bytes *values, struct fake_result *result)
{
    result_add_bytes(result, bytes_of_text(tables.verdict));
    result_add_integer(result, take_txid());
    result_add_integer(result, values[2].size && has_mark(values[3]));
    result_add_integer(result, range_set_contains(&tables.aborted, number(values[6])));
}

static void snapshot(const struct bytes *values, struct fake_result *result)
{
    (void)values;
    result_add_set(result, RANGE_SET_OF(0, tables.next_txid));
    result_add_integer(result, tables.next_txid);
    result_add_integer(result, tables.next_txid);
    result_add_integers(result, &(struct array){0});
    result_add_integer(result, fixture_time() * 1000);
    result_add_integers(result, &(struct array){0});
}

static void add_array_of(struct fake_result *result, const int64_t *numbers, size_t count)
{
    struct array array = {0};
    for (size_t i = 0; i < count; i++)
        array_add_integer(&array, numbers[i]);
    result_add_integers(result, &array);
}

static void last_ids(const struct bytes *values, struct fake_result *result)
{
    const int64_t columns[] = {last_id(), SEQUENCE_OID, SIGNAL_IMPOSSIBLE};
    for (size_t column = 0; column < COUNT_OF(columns); column++) {
        struct array array = {0};
        for (size_t i = 0; i < array_length(values[0]); i++)
            array_add_integer(&array, columns[column]);
        result_add_integers(result, &array);
    }
}

static int64_t due_time(size_t row)
{
    return number(tables.delayed[row].columns[DELAYED_DUE]);
}

/* Or `delayed_count`. */
static size_t find_delayed(struct bytes id)
{
    size_t row = 0;
    while (row < tables.delayed_count && !bytes_equal(tables.delayed[row].columns[DELAYED_ID], id))
        row++;
    return row;
}

static void delete_delayed(size_t row)
{
    if (row == tables.delayed_count)
        return;
    for (size_t i = 0; i < DELAYED_COLUMNS; i++)
        bytes_free(tables.delayed[row].columns[i]);
    for (tables.delayed_count--; row < tables.delayed_count; row++)
        tables.delayed[row] = tables.delayed[row + 1];
}

static void delay(const struct bytes *values, struct fake_result *result)
{
    for (size_t item = 0; item < array_length(values[DELAYED_ID]); item++) {
        delete_delayed(find_delayed(array_item(values[DELAYED_ID], item)));
        assert(tables.delayed_count < MOST_DELAYED);
        size_t row = tables.delayed_count++;
        for (; row && due_time(row - 1) > number(array_item(values[DELAYED_DUE], item)); row--)
            tables.delayed[row] = tables.delayed[row - 1];
        for (size_t i = 0; i < DELAYED_COLUMNS; i++)
            tables.delayed[row].columns[i] = bytes_copy(array_item(values[i], item));
    }
    writes(values, result);
}

static void next_due(const struct bytes *values, struct fake_result *result)
{
    size_t row = 0;
    while (row < tables.delayed_count && due_time(row) <= number(values[1]))
        row++;
    result_add_integer(result, row < tables.delayed_count ? due_time(row) : INT64_MAX);
}

/* An array with no items has no dimension either. */
static bool array_has(struct bytes array, struct bytes item)
{
    for (size_t i = 0; array.size > ARRAY_HEADER_SIZE && i < array_length(array); i++)
        if (bytes_equal(array_item(array, i), item))
            return true;
    return false;
}

static void due_messages(const struct bytes *values, struct fake_result *result)
{
    for (size_t row = 0; row < tables.delayed_count; row++) {
        const struct bytes *columns = tables.delayed[row].columns;
        if (due_time(row) < number(values[4]) || due_time(row) > number(values[5]) ||
            array_has(values[1], columns[DELAYED_EXCHANGE]) != (number(values[2]) != 0))
            continue;
        uint8_t receipt[2 * sizeof(int64_t)];
        bytes_put(bytes_put(receipt, columns[DELAYED_DUE]), columns[DELAYED_ID]);
        result_add_bytes(result, columns[DELAYED_EXCHANGE]);
        result_add_bytes(result, bytes_at(receipt, sizeof receipt));
        for (size_t i = DELAYED_VHOST; i < DELAYED_COLUMNS; i++)
            result_add_bytes(result, columns[i]);
    }
}

static void release(const struct bytes *values, struct fake_result *result)
{
    for (size_t item = 0; item < array_length(values[1]); item++)
        delete_delayed(find_delayed(array_item(values[1], item)));
    writes(values, result);
}

static void hand_overs(const struct bytes *values, struct fake_result *result)
{
    (void)values;
    result_add_integer(result, 1);
    result_add_integer(result, true);
    result_add_bytes(result, NO_BYTES);
    result_add_integer(result, false);
}

struct found {
    int64_t events, bytes, first_id, last_id;
};

static int64_t level_of(int64_t id)
{
    return event_at(id)->body.size && event_at(id)->body.data[0] == '!';
}

static struct found find(const struct bytes *values, int64_t after_id, int64_t level)
{
    struct found found = {0};
    for (int64_t id = greater(after_id, 0) + 1; id <= last_id(); id++)
        if (is_named(values, id) && level_of(id) == level)
            found = (struct found){found.events + 1, found.bytes + (int64_t)event_at(id)->body.size,
                                   found.first_id ? found.first_id : id, id};
    return found;
}

static void count(const struct bytes *values, struct fake_result *result)
{
    for (int64_t level = 0; level <= 1; level++) {
        struct found found = find(values, 0, level);
        const int64_t row[] = {level, found.events, found.bytes, found.first_id, found.last_id};
        for (size_t i = 0; found.events && i < COUNT_OF(row); i++)
            result_add_integer(result, row[i]);
    }
}

static void plan(const struct bytes *values, struct fake_result *result)
{
    struct found found = find(values, number(values[4]), number(values[5]));
    const int64_t page[] = {found.last_id, found.events, found.bytes, 0, 0, 0};
    result_add_bytes(result, values[1]);
    result_add_integer(result, 0);
    add_array_of(result, page, found.events ? COUNT_OF(page) : 0);
}

/* A table's oid, and a ctid whose block is the id. */
static void write_address(uint8_t *to, int64_t id)
{
    write_u16(write_u32(write_u32(to, TABLE_OID), (uint32_t)id), 1);
}

static void add_location(struct buffer *locations, int64_t id)
{
    write_u64(buffer_extend(locations, sizeof id), (uint64_t)event_at(id)->txid);
    write_u64(buffer_extend(locations, sizeof id), (uint64_t)id);
    write_address(buffer_extend(locations, OID_SIZE + ROW_ID_SIZE), id);
    buffer_add_u32(locations, (uint32_t)event_at(id)->body.size);
}

static void locate_levels(const struct bytes *values, struct fake_result *result)
{
    for (size_t i = 0; i < array_length(values[2]); i++) {
        int64_t level = number(array_item(values[2], i));
        struct buffer locations = {0};
        for (int64_t id = 1; id <= last_id(); id++)
            if (is_named(values, id) && level_of(id) == level)
                add_location(&locations, id);
        if (locations.size) {
            result_add_integer(result, level);
            result_add_bytes(result, buffer_bytes(&locations));
        }
        buffer_free(&locations);
    }
}

static void add_columns(struct fake_result *result, int64_t id)
{
    result_add_integer(result, event_at(id)->txid);
    result_add_integer(result, id);
    result_add_integer(result, 0);
    result_add_bytes(result, BYTES("type"));
    result_add_bytes(result, event_at(id)->body);
    result_add_bytes(result, event_at(id)->envelope);
    result_add_integer(result, 0);
}

static void add_columns_and_address(struct fake_result *result, int64_t id)
{
    uint8_t address[OID_SIZE + ROW_ID_SIZE];
    write_address(address, id);
    add_columns(result, id);
    result_add_bytes(result, bytes_at(address, OID_SIZE));
    result_add_bytes(result, bytes_at(address + OID_SIZE, ROW_ID_SIZE));
}

static void small_read(const struct bytes *values, struct fake_result *result)
{
    for (int64_t id = 1; id <= last_id(); id++) {
        if (!is_named(values, id))
            continue;
        result_add_integer(result, true);
        add_columns(result, id);
    }
}

static void read_pages(const struct bytes *values, struct fake_result *result)
{
    for (int64_t id = greater(number(values[2]), 0) + 1; id <= number(values[3]); id++)
        if (is_named(values, id) && level_of(id) == number(values[4]))
            add_columns_and_address(result, id);
}

static void fetch(const struct bytes *values, struct fake_result *result)
{
    for (int64_t id = 1; id <= last_id(); id++)
        if (is_named(values, id))
            add_columns_and_address(result, id);
}

static bool is_append(const struct fake_statement *statement)
{
    return strncmp(statement->name, "append_", strlen("append_")) == 0;
}

PGresult *tables_run(const struct fake_statement *statement)
{
    static const struct {
        const char *name;
        int columns;
        statement_fn *run;
    } statements[] = {
        {"append", 1, append},
        {"create_binding", 1, writes},
        {"create_exchange", 1, writes},
        {"begin", 1, nothing},
        {"begin_side_lane", 3, begin_side_lane},
        {"commit", 1, nothing},
        {"rollback", 1, nothing},
        {"begin_appends", 1, writes},
        {"check_inserts", 1, check_inserts},
        {"own_txid", 1, own_txid},
        {"create_queue", 9, create_queue},
        {"delay", 1, delay},
        {"release", 1, release},
        {"delete_queue", 1, writes},
        {"save", 1, save},
        {"save_folded", 1, save},
        {"save_changes", 1, save},
        {"move", 1, move},
        {"apply_mode", 5, apply_mode},
        {"start_tick", 2, start_tick},
        {"resume", 4, resume},
        {"stop", 1, writes},
        {"horizon", 2, null_row},
        {"snapshot", 6, snapshot},
        {"last_ids", 3, last_ids},
        {"count", 5, count},
        {"small_read", 8, small_read},
        {"plan", 3, plan},
        {"locate_levels", 2, locate_levels},
        {"read", 9, read_pages},
        {"fetch", 9, fetch},
        {"next_due", 1, next_due},
        {"due_messages", 6, due_messages},
        {"hand_overs", 4, hand_overs},
        {"tick", 1, null_row},
        {"tick_others", 1, null_row},
        {"tick_idle", 1, nothing},
        {"watch_scheduler", 4, null_row},
        {"extra_maint", 2, nothing},
        {"subscribed", 1, nothing},
        {"advance", 1, null_row},
        {"tasks", 2, nothing},
    };
    const char *name = is_append(statement) ? "append" : statement->name;
    for (size_t i = 0; i < COUNT_OF(statements); i++) {
        if (strcmp(name, statements[i].name) != 0)
            continue;
        struct fake_result result = result_create(statements[i].columns);
        statements[i].run(statement->values, &result);
        return result.result;
    }
    fprintf(stderr, "fake_tables.c lacks the statement %s\n", name);
    abort();
}

void tables_resume(int64_t txid)
{
    tables.txid = txid;
}

int64_t tables_pause(void)
{
    int64_t txid = tables.txid;
    tables.next_txid += txid == tables.next_txid;
    tables.txid = 0;
    return txid;
}

void tables_note_aborted(int64_t txid)
{
    if (txid)
        range_set_add(&tables.aborted, txid, txid + 1);
}

size_t statement_events(const struct fake_statement *statement)
{
    return is_append(statement) ? column_length(statement->values[COLUMN_BODY]) : 0;
}

bool statement_inserts(const struct fake_statement *statement, const char *body)
{
    for (size_t i = 0; i < statement_events(statement); i++)
        if (bytes_are(column_item(statement->values[COLUMN_BODY], i), body))
            return true;
    return false;
}

bool statement_fails(const struct fake_statement *statement)
{
    return strcmp(statement->name, "release") == 0 &&
           find_delayed(array_item(statement->values[1], 0)) == tables.delayed_count &&
           !number(array_item(statement->values[2], 0));
}

void sql_send(const char *body)
{
    add_event(BYTES("orders"), bytes_of_text(body), NO_BYTES);
    tables_pause();
}

void sql_cancel_delayed(void)
{
    while (tables.delayed_count)
        delete_delayed(0);
}

const char *stored_bodies(const char *queue)
{
    tables.bodies.size = 0;
    for (int64_t id = 1; id <= last_id(); id++) {
        struct bytes body = event_at(id)->body;
        if (!bytes_are(event_at(id)->queue, queue))
            continue;
        buffer_add(&tables.bodies, tables.bodies.size ? BYTES(" ") : NO_BYTES);
        buffer_add(&tables.bodies, bytes_at(body.data, strcspn((const char *)body.data, "_")));
    }
    buffer_add(&tables.bodies, BYTES("\0"));
    return (const char *)tables.bodies.data;
}

const char *stored_mode(void)
{
    return tables.mode;
}

void tables_set_verdict(const char *verdict)
{
    tables.verdict = verdict;
}

void tables_init(void)
{
    memset(&tables, 0, sizeof tables);
    tables.next_txid = FIRST_TXID + 1;
    tables.verdict = "resumed";
}

void tables_free(void)
{
    for (int64_t id = 1; id <= last_id(); id++) {
        bytes_free(event_at(id)->queue);
        bytes_free(event_at(id)->body);
        bytes_free(event_at(id)->envelope);
    }
    sql_cancel_delayed();
    ring_free(&tables.events);
    range_set_free(&tables.claimed);
    range_set_free(&tables.aborted);
    buffer_free(&tables.bodies);
    buffer_free(&tables.marks);
}
