#include "store/pg/connect.h"

#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "store/pg/blocking.h"
#include "store/pg/statements.h"

enum { SETTINGS_MS = 10000 };

static void on_notice(void *context, const PGresult *notice)
{
    (void)context;
    const char *text = PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);
    const char *state = PQresultErrorField(notice, PG_DIAG_SQLSTATE);
    const char *severity = PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED);
    if (text && severity && strcmp(severity, "INFO") == 0) /* our SQL's reports of progress */
        log_info("%s", text);
    else
        log_write(state && strncmp(state, "00", 2) != 0 ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG,
                  "PostgreSQL says: %s", text ? text : "");
}

struct pg_address pg_address_of(const PGconn *connection)
{
    struct pg_address address = {0};
    if (connection) {
        snprintf(address.host, sizeof address.host, "%s", PQhost(connection));
        snprintf(address.hostaddr, sizeof address.hostaddr, "%s", PQhostaddr(connection));
        snprintf(address.port, sizeof address.port, "%s", PQport(connection));
    }
    return address;
}

/* libpq looks at its environment last, so the user's conninfo and service file both win. */
void pg_set_defaults(void)
{
    setenv("PGCONNECT_TIMEOUT", "10", false);
    setenv("PGTARGETSESSIONATTRS", "primary", false);
}

bool pg_check_conninfo(const char *conninfo, const char *setting, struct problem *problem)
{
    PQconninfoOption *parsed = PQconninfoParse(conninfo, NULL);
    bool is_valid = parsed != NULL;
    PQconninfoFree(parsed);
    return is_valid || problem_set(problem,
                                   "%s is no connection string; it must be libpq's \"host=HOST "
                                   "dbname=NAME\" or postgresql://HOST/NAME",
                                   setting);
}

/* The user's conninfo overrides what comes before it. libpq skips what is NULL or empty. */
static PGconn *open_session(const char *conninfo, const char *application_name,
                            const char *session_attrs, const struct pg_address *at)
{
    const char *const options[][2] = {
        {"keepalives_idle", "10"},
        {"keepalives_interval", "5"},
        {"keepalives_count", "3"},
        {"tcp_user_timeout", "30000"},
        {"target_session_attrs", session_attrs},
        {"dbname", conninfo},
        {"client_encoding", "UTF8"},
        {"fallback_application_name", application_name},
        {"host", at->host},
        {"hostaddr", at->hostaddr},
        {"port", at->port},
    };
    const char *keys[COUNT_OF(options) + 1] = {0};
    const char *values[COUNT_OF(options) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        keys[i] = options[i][0];
        values[i] = options[i][1];
    }
    return PQconnectdbParams(keys, values, true);
}

/* A primary that is read-only by default may be an old one that was fenced off, so it is taken only
 * if no host is writable. */
static PGconn *open_primary(const char *conninfo, const char *application_name)
{
    static const struct pg_address listed;
    PGconn *first = open_session(conninfo, application_name, NULL, &listed);
    const char *read_only = PQparameterStatus(first, "default_transaction_read_only");
    if (!read_only || strcmp(read_only, "on") != 0)
        return first;
    PGconn *writable = open_session(conninfo, application_name, "read-write", &listed);
    bool is_found = PQstatus(writable) == CONNECTION_OK;
    PQfinish(is_found ? first : writable);
    return is_found ? writable : first;
}

bool pg_apply_settings(PGconn *connection, struct problem *problem)
{
    struct blocking session = {connection, .timeout_ms = SETTINGS_MS};
    char *script = statement_text("settings");
    PGresult *result = PQsendQuery(connection, script) ? blocking_result(&session) : NULL;
    free(script);
    const char *text = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    bool is_applied = PQresultStatus(result) == PGRES_COMMAND_OK;
    if (session.has_met_silence)
        problem_set(problem, "it does not answer");
    else if (!is_applied)
        problem_set(problem, "%s", text ? text : PQerrorMessage(connection));
    PQclear(result);
    return is_applied;
}

PGconn *pg_connect(const char *conninfo, const char *application_name,
                   const struct pg_address *known, struct problem *problem)
{
    PGconn *connection =
        *known->host ? open_session(conninfo, application_name, NULL, known) : NULL;
    if (PQstatus(connection) != CONNECTION_OK) {
        PQfinish(connection);
        connection = open_primary(conninfo, application_name);
    }
    PQsetNoticeReceiver(connection, on_notice, NULL);
    if (PQstatus(connection) == CONNECTION_OK)
        return connection;
    problem_set(problem, "%s", PQerrorMessage(connection));
    PQfinish(connection);
    return NULL;
}

/* PostgreSQL makes its socket, but not the directory. */
static bool lacks_socket_directory(const char *cause)
{
    const char *const start = "on socket \"";
    const char *path = strstr(cause, start);
    if (!path || strstr(cause, "server at ") || strstr(path + 1, start))
        return false;
    path += strlen(start);
    char *copy = format_text("%.*s", (int)strcspn(path, "\""), path);
    bool is_missing = *copy == '/' && access(dirname(copy), F_OK) != 0;
    free(copy);
    return is_missing;
}

/* libpq gives no code for a failure to connect, and its ping takes a refused certificate for a
 * silent host. Its own words are English, as we set no locale. PostgreSQL's may not be. */
bool pg_is_away(const char *conninfo, const char *cause)
{
    static const char *const signs[] = {"Is the server running",
                                        "could not translate host name",
                                        "timeout expired",
                                        "server closed the connection",
                                        "Connection reset",
                                        "SSL SYSCALL error",
                                        "due to administrator command"};
    if (strstr(cause, "the database system is"))
        return true;
    /* That is an answer, which counts for more than the silence of a host listed before. */
    bool is_refused =
        (strstr(cause, "failed: FATAL") && !strstr(cause, "terminating connection")) ||
        strstr(cause, "Permission denied") || lacks_socket_directory(cause);
    for (size_t i = 0; !is_refused && i < COUNT_OF(signs); i++)
        if (strstr(cause, signs[i]))
            return true;
    const char *const keys[] = {"dbname", NULL};
    return strstr(cause, "connection to server") &&
           PQpingParams(keys, (const char *const[]){conninfo, NULL}, true) == PQPING_REJECT;
}

void parameters_to_configure(struct parameters *parameters, const char *lock_timeout,
                             struct backend former)
{
    parameter_bytes(parameters, bytes_of_text(lock_timeout));
    parameter_integer(parameters, former.pid);
    parameter_integer(parameters, former.start);
}
