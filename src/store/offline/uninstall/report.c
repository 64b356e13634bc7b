#include "store/offline/uninstall/report.h"

#include "base/memory.h"
#include "base/printable.h"

struct report {
    FILE *out;
    struct blocking *session;
    struct problem *problem;
};

static void print_text(FILE *out, const char *before, const char *text)
{
    char *safe = allocate(PRINTABLE_SIZE(strlen(text)));
    printable_write(safe, bytes_of_text(text));
    fprintf(out, "%s%s", before, safe);
    free(safe);
}

/* Prints nothing if there is no row. Clears `rows`, which is NULL after a failure. */
static bool print_rows(FILE *out, const char *heading, PGresult *rows)
{
    if (!rows)
        return false;
    if (PQntuples(rows))
        fprintf(out, "%s\n", heading);
    for (int i = 0; i < PQntuples(rows); i++) {
        print_text(out, "  ", PQgetvalue(rows, i, 0));
        fputc('\n', out);
    }
    PQclear(rows);
    return true;
}

static bool print_section(const struct report *report, const char *heading, const char *statement)
{
    return print_rows(report->out, heading,
                      blocking_query(report->session, statement, NULL, report->problem));
}

/* Only the parts that say where the database is, as others may be secret. */
static void print_place(FILE *out, const char *conninfo)
{
    static const char *const shown[] = {"service", "host", "hostaddr", "port", "dbname"};
    PQconninfoOption *options = PQconninfoParse(conninfo, NULL);
    for (size_t i = 0; i < COUNT_OF(shown); i++) {
        for (const PQconninfoOption *option = options; option && option->keyword; option++) {
            if (option->val && strcmp(option->keyword, shown[i]) == 0) {
                fprintf(out, " %s", shown[i]);
                print_text(out, "=", option->val);
            }
        }
    }
    PQconninfoFree(options);
}

static bool print_own_databases(const struct report *report)
{
    PGresult *rows =
        blocking_query(report->session, "uninstall_own_databases", NULL, report->problem);
    if (!rows)
        return false;
    if (PQntuples(rows))
        fputs("Vhosts' own databases, which are left alone; uninstall or drop each yourself:\n",
              report->out);
    for (int i = 0; i < PQntuples(rows); i++) {
        print_text(report->out, "  ", PQgetvalue(rows, i, 0));
        fputc(':', report->out);
        print_place(report->out, PQgetvalue(rows, i, 1));
        fputc('\n', report->out);
    }
    PQclear(rows);
    return true;
}

static bool print_messages(const struct report *report)
{
    return blocking_run(report->session, "uninstall_count", NULL, report->problem) &&
           print_section(report, "AMQP queues that are lost:", "uninstall_lost_queues") &&
           print_section(report, "PgQue queues that the server created, which are dropped:",
                         "uninstall_dropped_queues") &&
           print_section(report,
                         "SQL subscribers that are lost with them:", "uninstall_lost_subscribers");
}

static bool print_schema(const struct report *report)
{
    return blocking_run(report->session, "uninstall_count_parameters", NULL, report->problem) &&
           print_section(report, "Lost with schema pgque_amqp:", "uninstall_lost_definitions") &&
           print_rows(report->out, "Functions that stay, but name pgque_amqp and so will fail:",
                      uninstall_callers("pgque_amqp", report->session, report->problem)) &&
           print_own_databases(report) &&
           print_section(report, "The main database:", "uninstall_catalog_notes");
}

static bool print_engine(const struct report *report, const struct uninstall_plan *plan)
{
    if (!print_section(report,
                       "PgQue queues that stay, with their other subscribers and all dead letters:",
                       "uninstall_left_queues"))
        return false;
    if (plan->adapter_use)
        print_text(report->out, "Schema pgque, the adapter over PgQ, stays: ", plan->adapter_use);
    else if (plan->has_adapter)
        fputs("Schema pgque, the adapter over PgQ, is dropped: nothing uses it", report->out);
    else
        fputs("Schema pgque, which is PgQue, stays", report->out);
    fputs(".\n", report->out);
    return print_section(report, "Afterwards:", "uninstall_engine_notes");
}

bool uninstall_report(FILE *out, const struct uninstall_plan *plan, struct blocking *session,
                      struct problem *problem)
{
    const struct report report = {out, session, problem};
    print_text(out, "Uninstalling from database ", plan->database);
    fputs(".\n", out);
    return (!plan->has_schema || !plan->has_engine || print_messages(&report)) &&
           (!plan->has_schema || print_schema(&report)) &&
           (!plan->has_engine || print_engine(&report, plan)) &&
           print_rows(out, "Others' objects that depend on what would be removed:",
                      uninstall_dependents(plan, session, problem));
}
