/* Chooses the command, and turns its outcome into an exit status and one line for a person. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/thread.h"
#include "cli/commands/backup.h"
#include "cli/commands/bridge.h"
#include "cli/commands/definitions.h"
#include "cli/commands/definitions_folder.h"
#include "cli/commands/dlq.h"
#include "cli/commands/limit.h"
#include "cli/commands/messages.h"
#include "cli/commands/migrate.h"
#include "cli/commands/move.h"
#include "cli/commands/permission.h"
#include "cli/commands/policy.h"
#include "cli/commands/promote.h"
#include "cli/commands/repair.h"
#include "cli/commands/status.h"
#include "cli/commands/uninstall.h"
#include "cli/commands/user.h"
#include "cli/commands/vhost.h"
#include "cli/settings/option_sources.h"
#include "cli/settings/serve_flags.h"
#include "cli/settings/variables.h"
#include "server/server.h"

static const struct command *const subjects[] = {
    status_commands,     message_commands, dlq_commands,        user_commands,
    vhost_commands,      limit_commands,   permission_commands, policy_commands,
    definition_commands, migrate_commands, bridge_commands,     backup_commands,
    repair_commands,     promote_commands, move_commands,       uninstall_commands};

static int fail(int status, const struct problem *problem)
{
    log_fatal(problem);
    return status;
}

static bool asks_for_help(int count, char *const *words)
{
    for (int i = 0; i < count && strcmp(words[i], "--") != 0; i++)
        if (strcmp(words[i], "--help") == 0 || strcmp(words[i], "-h") == 0)
            return true;
    return false;
}

/* What follows `word` in the command's name, or NULL if the name does not begin with that word. */
static const char *name_after(const struct command *command, const char *word)
{
    size_t length = strcspn(command->name, " ");
    if (strlen(word) != length || strncmp(command->name, word, length) != 0)
        return NULL;
    return command->name + length + (command->name[length] == ' ');
}

/* With NULL, lists them all. */
static int print_commands(const char *first_word)
{
    for (size_t i = 0; i < COUNT_OF(subjects); i++)
        for (const struct command *command = subjects[i]; command->name; command++)
            if (!first_word || name_after(command, first_word))
                printf("  %s%s%s\n      %s\n", command->name, *command->operands ? " " : "",
                       command->operands, command->summary);
    return EXIT_SUCCESS;
}

static int print_serve_help(void)
{
    puts("serve runs the server until SIGTERM or Ctrl-C. A flag such as --log-level is also the\n"
         "variable PGQUE_AMQP_LOG_LEVEL, and the key log-level in the --config file. Flags beat\n"
         "variables, which beat the file.");
    serve_flags_print(stdout);
    return EXIT_SUCCESS;
}

static int print_help(void)
{
    puts("pgque-amqp: an AMQP 0-9-1 server whose durable queues are PgQue queues in PostgreSQL\n"
         "\n"
         "Usage: pgque-amqp serve [FLAG VALUE | FLAG=VALUE]...\n"
         "       pgque-amqp COMMAND [--url URL] [--help]\n"
         "       pgque-amqp --help | --version\n"
         "\n"
         "Commands:");
    print_commands(NULL);
    putchar('\n');
    return print_serve_help();
}

static bool read_definitions(struct options *options, struct problem *problem)
{
    if (!options->definitions_path)
        return true;
    options->server.definitions = definitions_read_all(options->definitions_path, problem);
    return options->server.definitions != NULL;
}

static bool serve(const struct server_settings *settings, struct problem *problem)
{
    if (!server_check(settings, problem))
        return false;
    variables_warn_of_unknown();
    if (settings->first_user.is_left_out && first_user_is_chosen(&settings->first_user))
        log_warning("with --load-definitions no default user or vhost is created; give "
                    "--default-pass, or list them in the definitions");
    return server_run(settings, problem);
}

static int run_serve(int count, char *const *arguments)
{
    if (asks_for_help(count, arguments))
        return print_serve_help();
    struct options options;
    struct problem problem = {0};
    int status = EXIT_SUCCESS;
    bool is_parsed = options_read(&options, count, arguments, &problem);
    log_set_level(options.log_level);
    log_set_json(options.logs_json);
    if (!is_parsed || !read_definitions(&options, &problem))
        status = fail(EXIT_USAGE, &problem);
    else if (!serve(&options.server, &problem))
        status = fail(EXIT_FAILURE, &problem);
    options_free(&options);
    threads_exit_if_abandoned(status);
    return status;
}

static int refuse_command(const char *command, bool is_subject)
{
    struct problem problem;
    if (!*command || *command == '-')
        problem_set(&problem, "no command given; run pgque-amqp serve, or see pgque-amqp --help");
    else if (is_subject)
        problem_set(&problem, "%s needs one of its actions next; see pgque-amqp %s --help", command,
                    command);
    else
        problem_set(&problem, "unknown command %.*s; see pgque-amqp --help",
                    argument_name_length(command), command);
    return fail(EXIT_USAGE, &problem);
}

static int run_command(const struct command *command, int count, char *const *words)
{
    if (asks_for_help(count, words)) {
        command_print_help(command);
        return EXIT_SUCCESS;
    }
    struct problem problem;
    if (!variables_read_command_files(&problem))
        return fail(EXIT_USAGE, &problem);
    int status = command_run(command, count, words);
    threads_exit_if_abandoned(status);
    return status;
}

/* `words` are those that follow `first`. */
static int choose_command(const char *first, int count, char *const *words)
{
    bool is_subject = false;
    for (size_t i = 0; i < COUNT_OF(subjects); i++) {
        for (const struct command *command = subjects[i]; command->name; command++) {
            const char *action = name_after(command, first);
            if (!action)
                continue;
            if (!*action)
                return run_command(command, count, words);
            if (count > 0 && strcmp(action, words[0]) == 0)
                return run_command(command, count - 1, words + 1);
            is_subject = true;
        }
    }
    if (is_subject && asks_for_help(count, words))
        return print_commands(first);
    return refuse_command(first, is_subject);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return refuse_command("", false);
    if (strcmp(argv[1], "serve") == 0)
        return run_serve(argc - 2, argv + 2);
    if (asks_for_help(1, argv + 1) || strcmp(argv[1], "help") == 0)
        return print_help();
    if (strcmp(argv[1], "--version") == 0) {
        puts("pgque-amqp " PGQUE_AMQP_VERSION);
        return EXIT_SUCCESS;
    }
    return choose_command(argv[1], argc - 2, argv + 2);
}
