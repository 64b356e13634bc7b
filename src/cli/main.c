/* Chooses the command, and turns its outcome into an exit status and one line for a person. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "cli/options.h"
#include "cli/serve.h"

enum { EXIT_USAGE = 2 };

static int fail(int status, const struct problem *problem)
{
    fprintf(stderr, "pgque-amqp: %s\n", problem->text);
    return status;
}

static bool asks_for_help(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static int print_help(void)
{
    puts("pgque-amqp: an AMQP 0-9-1 server whose durable queues are PgQue queues in PostgreSQL\n"
         "\n"
         "Usage: pgque-amqp serve [FLAG VALUE | FLAG=VALUE]...\n"
         "       pgque-amqp --help | --version\n"
         "\n"
         "serve runs the server until SIGTERM or Ctrl-C. Its flags:");
    options_print_help(stdout);
    return EXIT_SUCCESS;
}

/* The ports open last, when the server is ready. Trying them first reports a taken one at once,
 * and before a database has been created. */
static bool ports_are_available(const struct options *options, struct problem *problem)
{
    return (!options->listen.port || address_is_available(&options->listen, "--listen", problem)) &&
           (!options->tls_listen.port ||
            address_is_available(&options->tls_listen, "--tls-listen", problem)) &&
           (!options->http.port || address_is_available(&options->http, "--http", problem));
}

static int run_serve(int count, char *const *arguments)
{
    for (int i = 0; i < count; i++)
        if (asks_for_help(arguments[i]))
            return print_help();
    struct options options;
    struct problem problem = {0};
    if (!options_parse(&options, count, arguments, &problem))
        return fail(EXIT_USAGE, &problem);
    log_set_level(options.log_level);
    if (!ports_are_available(&options, &problem) || !serve(&options, &problem))
        return fail(EXIT_FAILURE, &problem);
    return EXIT_SUCCESS;
}

static bool is_unsupported_command(const char *command)
{
    static const char *const names[] = {"check", "import", "export", "status", "dlq", "bridge"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(command, names[i]) == 0)
            return true;
    return false;
}

static int refuse_command(const char *command)
{
    struct problem problem;
    if (!*command || *command == '-')
        problem_set(&problem, "no command given; run pgque-amqp serve, or see pgque-amqp --help");
    else if (is_unsupported_command(command))
        problem_set(&problem, "%s is not supported in this version; the only command is serve",
                    command);
    else
        problem_set(&problem, "unknown command %.*s; see pgque-amqp --help",
                    options_name_length(command), command);
    return fail(EXIT_USAGE, &problem);
}

int main(int argc, char **argv)
{
    const char *command = argc > 1 ? argv[1] : "";
    if (strcmp(command, "serve") == 0)
        return run_serve(argc - 2, argv + 2);
    if (asks_for_help(command) || strcmp(command, "help") == 0)
        return print_help();
    if (strcmp(command, "--version") == 0) {
        puts("pgque-amqp " PGQUE_AMQP_VERSION);
        return EXIT_SUCCESS;
    }
    return refuse_command(command);
}
