#include "cli/commands/status.h"

#include "cli/console/listing.h"

#define SERVER_COLUMNS COLUMNS("name", "running", "uptime", "mem_used", "mem_limit", "mem_alarm")
#define QUEUE_COLUMNS                                                                              \
    COLUMNS("vhost", "name", "mode", "ready", "unacked", "consumers", "dead_letters",              \
            "table_bytes", "blocked_by", "oldest_seconds")
#define SUBSCRIBER_COLUMNS COLUMNS("vhost", "queue", "name", "pending_events", "lag_seconds")

static json_t *rows_of(const json_t *items, const char *const *columns)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < json_array_size(items); i++) {
        json_t *row = json_object();
        for (const char *const *column = columns; *column; column++) {
            json_t *value = json_object_get(json_array_get(items, i), *column);
            json_object_set(row, *column, value ? value : json_null());
        }
        json_array_append_new(rows, row);
    }
    return rows;
}

/* The caller frees it. */
static char *key_of(const json_t *queue)
{
    json_t *pair =
        json_pack("[O?, O?]", json_object_get(queue, "vhost"), json_object_get(queue, "name"));
    char *key = json_dumps(pair, JSON_COMPACT);
    json_decref(pair);
    return key;
}

/* Adds to each queue what PostgreSQL reports of it. */
static void join(json_t *queues, const json_t *reports)
{
    json_t *by_key = json_object();
    for (size_t i = 0; i < json_array_size(reports); i++) {
        char *key = key_of(json_array_get(reports, i));
        json_object_set(by_key, key, json_array_get(reports, i));
        free(key);
    }
    for (size_t i = 0; i < json_array_size(queues); i++) {
        json_t *queue = json_array_get(queues, i);
        char *key = key_of(queue);
        json_object_update(queue, json_object_get(by_key, key));
        free(key);
        json_object_set(queue, "ready", json_object_get(queue, "messages_ready"));
        json_object_set(queue, "unacked", json_object_get(queue, "messages_unacknowledged"));
        const json_t *age = json_object_get(queue, "oldest_ready_age_seconds");
        if (json_is_number(age))
            json_object_set_new(queue, "oldest_seconds",
                                json_integer((json_int_t)json_number_value(age)));
        json_object_set(queue, "blocked_by",
                        json_object_get(json_object_get(queue, "rotation_blocked_by"), "cause"));
    }
    json_decref(by_key);
}

static json_t *subscriber_rows(const json_t *reports)
{
    json_t *all = json_array();
    for (size_t i = 0; i < json_array_size(reports); i++) {
        const json_t *report = json_array_get(reports, i);
        json_t *own = json_object_get(report, "subscribers");
        for (size_t k = 0; k < json_array_size(own); k++) {
            json_object_set(json_array_get(own, k), "vhost", json_object_get(report, "vhost"));
            json_object_set(json_array_get(own, k), "queue", json_object_get(report, "name"));
        }
        json_array_extend(all, own);
    }
    json_t *rows = rows_of(all, SUBSCRIBER_COLUMNS);
    json_decref(all);
    return rows;
}

static void print_section(const json_t *status, const char *name, const char *const *columns)
{
    const json_t *rows = json_object_get(status, name);
    if (!rows)
        return;
    printf("%s: %zu\n", name, json_array_size(rows));
    if (json_array_size(rows))
        listing_print_table(rows, columns);
}

static void print_status(const struct invocation *invocation, const json_t *status)
{
    if (invocation_flag(invocation, &json_flag)) {
        listing_print_json(status);
        return;
    }
    print_section(status, "servers", SERVER_COLUMNS);
    if (json_object_get(status, "servers"))
        putchar('\n');
    print_section(status, "queues", QUEUE_COLUMNS);
    putchar('\n');
    print_section(status, "subscribers", SUBSCRIBER_COLUMNS);
}

static bool show_status(struct invocation *invocation)
{
    struct api_client *api = &invocation->api;
    const char *vhost = invocation_flag(invocation, &vhost_filter_flag);
    json_t *queues = api_query(api, API_PATH("queues", vhost),
                               "?columns=vhost,name,messages_ready,messages_unacknowledged,"
                               "consumers,oldest_ready_age_seconds");
    json_t *reports = queues ? api_get(api, API_PATH("pgque", "queues", vhost)) : NULL;
    json_t *nodes = reports ? api_get(api, API_PATH("nodes")) : NULL;
    /* Only monitoring users see the servers. */
    bool succeeded = nodes || (reports && api->status == STATUS_UNAUTHORIZED);
    if (succeeded) {
        join(queues, reports);
        json_t *status = json_pack(
            "{s:o*, s:o, s:o}", "servers", nodes ? rows_of(nodes, SERVER_COLUMNS) : NULL, "queues",
            rows_of(queues, QUEUE_COLUMNS), "subscribers", subscriber_rows(reports));
        print_status(invocation, status);
        json_decref(status);
    }
    json_decref(nodes);
    json_decref(reports);
    json_decref(queues);
    return succeeded;
}

const struct command status_commands[] = {
    {"status",
     "",
     "show the servers, the queues and the SQL subscribers",
     show_status,
     {&vhost_filter_flag, &json_flag, API_FLAGS}},
    {0},
};
