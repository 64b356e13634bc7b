#include "store/catalog/install.h"

#include <openssl/sha.h>

#include "base/memory.h"
#include "store/pg/statements.h"

#define ADAPTER_VERSION "0.2.0 (pgque-amqp adapter 2 over PgQ)"

enum { OLDEST_POSTGRES = 140000 };

static bool run_scripts(struct blocking *session, const struct embedded_file *files,
                        struct problem *problem)
{
    char *spare_others = statement_text("spare_running_servers");
    bool is_fine = blocking_script(session, spare_others, problem);
    free(spare_others);
    for (; is_fine && files->name; files++)
        is_fine = blocking_script(session, files->text, problem);
    return is_fine && blocking_script(session, "set local lock_timeout = 0", problem);
}

struct findings {
    bool has_pgque;
    bool has_schema;
};

static bool check_database(struct row row, struct findings *findings, struct problem *problem)
{
    int64_t version = row_integer(&row);
    const char *encoding = row_text(&row);
    bool is_read_only = row_boolean(&row);
    const char *role = row_text(&row);
    const char *database = row_text(&row);
    bool may_create = row_boolean(&row);
    findings->has_pgque = row_boolean(&row);
    bool has_pgq = row_boolean(&row);
    findings->has_schema = row_boolean(&row);
    bool is_admin = row_boolean(&row);
    const char *admin_role = row_text(&row);

    if (version < OLDEST_POSTGRES)
        return problem_set(problem, "PostgreSQL %d is too old; use 14 or later",
                           (int)(version / 10000));
    if (strcmp(encoding, "UTF8") != 0 && strcmp(encoding, "SQL_ASCII") != 0)
        return problem_set(problem,
                           "database %s has the encoding %s, which cannot hold every message; use "
                           "one created with ENCODING 'UTF8'",
                           database, encoding);
    if (is_read_only)
        return problem_set(problem, "database %s is read-only; point --database at the primary",
                           database);
    if (!findings->has_pgque && !has_pgq)
        return problem_set(problem,
                           "database %s has no queue engine; install PgQue 0.2 into it (psql -1 -f "
                           "sql/pgque.sql, from https://github.com/NikolayS/PgQue), or with PgQ 3 "
                           "run CREATE EXTENSION pgq",
                           database);
    may_create |= findings->has_schema && findings->has_pgque;
    if (is_admin && may_create)
        return true;
    char *grant_admin = format_text("; as the role that installed the engine, run GRANT %s TO %s",
                                    admin_role, role);
    char *grant_create = format_text(
        "; as the database's owner, run GRANT CREATE ON DATABASE %s TO %s", database, role);
    problem_set(problem, "role %s lacks rights%s%s", role, is_admin ? "" : grant_admin,
                may_create ? "" : grant_create);
    free(grant_admin);
    free(grant_create);
    return false;
}

static bool inspect(struct blocking *session, struct findings *findings, struct problem *problem)
{
    PGresult *result = blocking_query(session, "inspect", NULL, problem);
    bool is_fit = result && check_database(row_of(result, 0), findings, problem);
    PQclear(result);
    return is_fit;
}

static bool install_engine(struct blocking *session, bool has_pgque, struct problem *problem)
{
    if (!has_pgque)
        return run_scripts(session, embedded_adapter, problem);
    PGresult *result = blocking_query(session, "engine_version", NULL, problem);
    if (!result)
        return problem_set(problem,
                           "schema pgque has no usable pgque.version(); install PgQue 0.2");
    const char *version = PQgetvalue(result, 0, 0);
    bool is_ready = true;
    /* We read the engine's tables, so a later major version is as unknown as an earlier one. */
    if (strstr(version, "pgque-amqp adapter"))
        is_ready = strverscmp(version, ADAPTER_VERSION) >= 0 ||
                   run_scripts(session, embedded_adapter, problem);
    else if (strverscmp(version, "0.2") < 0 || strverscmp(version, "1") >= 0)
        is_ready = problem_set(problem, "PgQue %s is not supported; install PgQue 0.2", version);
    PQclear(result);
    return is_ready;
}

static void digest_functions(uint8_t digest[SHA256_DIGEST_LENGTH])
{
    struct buffer all = {0};
    for (const struct embedded_file *file = embedded_functions; file->name; file++)
        buffer_add(&all, bytes_at(file->text, file->size));
    SHA256(all.data, all.size, digest);
    buffer_free(&all);
}

int64_t latest_schema_version(void)
{
    int64_t latest = 0;
    while (embedded_migrations[latest].name)
        latest++;
    return latest;
}

bool check_schema_version(int64_t version, int64_t least_version, struct problem *problem)
{
    int latest = (int)latest_schema_version();
    if (version == SCHEMA_BEING_REMOVED)
        return problem_set(problem, "schema pgque_amqp is partly removed; run pgque-amqp uninstall "
                                    "again to finish that");
    if (version > latest)
        return problem_set(problem,
                           "schema pgque_amqp has version %d, which is newer than this server's "
                           "%d; upgrade pgque-amqp",
                           (int)version, latest);
    return least_version <= latest ||
           problem_set(problem,
                       "a newer release is changing schema pgque_amqp, and needs servers of "
                       "version %d or later, while this one has %d; upgrade pgque-amqp",
                       (int)least_version, latest);
}

static bool install_schema(struct blocking *session, bool has_schema, struct problem *problem)
{
    int64_t latest = latest_schema_version();
    uint8_t digest[SHA256_DIGEST_LENGTH];
    digest_functions(digest);
    int64_t version = 0;
    session->has_created_schema = !has_schema;
    if (has_schema) {
        PGresult *result = blocking_query(session, "schema_state", NULL, problem);
        if (!result)
            return false;
        struct row row = row_of(result, 0);
        version = row_integer(&row);
        bool is_current = bytes_equal(row_bytes(&row), bytes_at(digest, sizeof digest));
        session->has_met_newer_schema = !check_schema_version(version, row_integer(&row), problem);
        PQclear(result);
        if (session->has_met_newer_schema)
            return false;
        if (version == latest && is_current)
            return true;
    }
    if (!run_scripts(session, embedded_migrations + version, problem) ||
        !run_scripts(session, embedded_functions, problem))
        return false;
    struct parameters parameters = {0};
    parameter_integer(&parameters, latest);
    parameter_bytes(&parameters, bytes_at(digest, sizeof digest));
    return blocking_run(session, "set_schema_state", &parameters, problem);
}

bool install(struct blocking *session, struct problem *problem)
{
    struct findings findings;
    /* What is installed may change while we wait for the lock, so look again under it. */
    return inspect(session, &findings, problem) &&
           (PQtransactionStatus(session->connection) == PQTRANS_INTRANS ||
            blocking_script(session, "begin", problem)) &&
           blocking_run(session, "take_lock", NULL, problem) &&
           inspect(session, &findings, problem) &&
           install_engine(session, findings.has_pgque, problem) &&
           install_schema(session, findings.has_schema, problem);
}

bool check_servable(struct blocking *session, struct problem *problem)
{
    return blocking_run(session, "check_moves", NULL, problem) &&
           blocking_run(session, "check_copy", NULL, problem) &&
           blocking_run(session, "check_lock_table", NULL, problem);
}

bool check_unused(struct blocking *session, struct problem *problem)
{
    struct findings findings;
    return inspect(session, &findings, problem) &&
           (!findings.has_schema ||
            problem_set(problem,
                        "that database has a schema pgque_amqp already; give the vhost a new one"));
}
