#include "cli/commands/vhost.h"

#include "cli/console/listing.h"
#include "cli/console/secret.h"

static const struct command_flag database_flag = {
    "--database", "CONNINFO",
    "a new database for this vhost alone; - reads it from standard input"};

static bool list_vhosts(struct invocation *invocation)
{
    return invocation_list(invocation, API_PATH("vhosts"), COLUMNS("name"));
}

static bool add_with_database(struct invocation *invocation, const char *const *path,
                              const char *given)
{
    struct secret_line line;
    struct bytes conninfo = secret_read(given, "Connection string: ", &line);
    if (!conninfo.size || conninfo.size > MOST_SECRET_BYTES || !bytes_are_text(conninfo))
        return invocation_refuse(invocation, "invalid value for --database; give a connection "
                                             "string of 1 to 1000 bytes of UTF-8");
    return api_put(&invocation->api, path,
                   json_pack("{s:s%}", "database", conninfo.data, conninfo.size));
}

/* Only the server can tell whether a vhost that exists has the database that was given. */
static bool add_vhost(struct invocation *invocation)
{
    const char *const *path = API_PATH("vhosts", invocation->operands[0]);
    const char *database = invocation_flag(invocation, &database_flag);
    if (database)
        return add_with_database(invocation, path, database);
    json_t *current = api_get(&invocation->api, path);
    if (!current)
        return invocation->api.status == STATUS_NOT_FOUND &&
               api_put(&invocation->api, path, json_object());
    json_decref(current);
    return true;
}

static bool delete_vhost(struct invocation *invocation)
{
    return api_delete(&invocation->api, API_PATH("vhosts", invocation->operands[0]));
}

/* A PUT alone would create a vhost that does not exist. */
static bool set_tracing(struct invocation *invocation, bool is_on)
{
    const char *const *path = API_PATH("vhosts", invocation->operands[0]);
    json_t *current = api_get(&invocation->api, path);
    bool exists = current != NULL;
    json_decref(current);
    return exists && api_put(&invocation->api, path, json_pack("{s:b}", "tracing", is_on));
}

static bool start_tracing(struct invocation *invocation)
{
    return set_tracing(invocation, true);
}

static bool stop_tracing(struct invocation *invocation)
{
    return set_tracing(invocation, false);
}

static bool protect_vhost(struct invocation *invocation)
{
    return api_post(&invocation->api,
                    API_PATH("vhosts", invocation->operands[0], "deletion", "protection"),
                    json_object(), NULL);
}

static bool unprotect_vhost(struct invocation *invocation)
{
    return api_delete(&invocation->api,
                      API_PATH("vhosts", invocation->operands[0], "deletion", "protection"));
}

const struct command vhost_commands[] = {
    {"vhost list", "", "list vhosts", list_vhosts, {&json_flag, API_FLAGS}},
    {"vhost add", "NAME", "add a vhost, unless it exists", add_vhost, {&database_flag, API_FLAGS}},
    {"vhost delete",
     "NAME",
     "delete a vhost with its queues and messages",
     delete_vhost,
     {API_FLAGS}},
    {"vhost trace-on",
     "NAME",
     "copy its messages to amq.rabbitmq.trace",
     start_tracing,
     {API_FLAGS}},
    {"vhost trace-off", "NAME", "stop that", stop_tracing, {API_FLAGS}},
    {"vhost protect", "NAME", "protect a vhost from deletion", protect_vhost, {API_FLAGS}},
    {"vhost unprotect", "NAME", "let a vhost be deleted again", unprotect_vhost, {API_FLAGS}},
    {0},
};
