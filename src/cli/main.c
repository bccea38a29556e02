/* The `frit` program: finds the subcommand, reads the flags that all of them take, and prints the help. */
#include "cli/command.h"

#include <stdio.h>

static const frit_command *const commands[] = {&frit_check_command};

static bool is_help(const char *argument) {
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static void print_overview(FILE *out) {
    (void)fputs("Frit compiles and runs StableHLO programs.\n\n"
                "usage: frit COMMAND [OPTION...] [ARGUMENT...]\n"
                "       frit --help | --version\n\n"
                "commands:\n",
                out);
    for (size_t i = 0; i < FRIT_COUNT(commands); i++)
        (void)fprintf(out, "  %-9s%s\n", commands[i]->name, commands[i]->summary);
    (void)fputs("\n`frit COMMAND --help` gives a command's options, and examples.\n", out);
}

static void print_help(const frit_command *command) {
    printf("%s\n\nusage: frit %s [OPTION...] %s\n\n%s\noptions:\n", command->summary, command->name, command->operands,
           command->details);
    for (const frit_option_info *option = frit_option_table; option->name; option++)
        printf("  --%s VALUE, or %s\n      %s\n      Takes %s. Default: %s.\n", option->name, option->variable,
               option->help, option->values, option->default_value);
}

static int misuse(frit_status error, const frit_command *command) {
    frit_report(error);
    (void)fprintf(stderr, "Try `frit %s%s--help`.\n", command ? command->name : "", command ? " " : "");
    return FRIT_EXIT_MISUSE;
}

/* `--name=value` or `--name value`. Leaves `*argument` at the last one that it used. */
static frit_status read_flag(char ***argument, frit_options *options) {
    const char *flag = **argument;
    if (flag[1] != '-')
        return frit_errorf(FRIT_INVALID_ARGUMENT, "there is no option %s", flag);
    frit_str name = {flag + 2, strcspn(flag + 2, "=")};
    const char *value = name.data[name.size] ? name.data + name.size + 1 : (*argument)[1] ? *++*argument : "";
    return frit_options_set(options, name, frit_str_of(value));
}

/* `arguments` ends with NULL. The operands among them are moved to its front. */
static int run_command(const frit_command *command, char **arguments) {
    frit_invocation invocation = {.operands = arguments};
    frit_status error = frit_options_from_environment(&invocation.options);
    bool takes_flags = true;
    for (char **argument = arguments; !error && *argument; argument++) {
        if (!takes_flags || (*argument)[0] != '-' || !(*argument)[1]) {
            arguments[invocation.operand_count++] = *argument;
        } else if (strcmp(*argument, "--") == 0) {
            takes_flags = false;
        } else if (is_help(*argument)) {
            print_help(command);
            return FRIT_EXIT_SUCCESS;
        } else {
            error = read_flag(&argument, &invocation.options);
        }
    }
    if (!error && invocation.operand_count < command->least_operands)
        error = frit_errorf(FRIT_INVALID_ARGUMENT, "%s needs %s", command->name, command->operands);
    return error ? misuse(error, command) : command->run(&invocation);
}

static int dispatch(int count, char **arguments) {
    if (count < 2) {
        print_overview(stderr);
        return FRIT_EXIT_MISUSE;
    }
    if (is_help(arguments[1])) {
        print_overview(stdout);
        return FRIT_EXIT_SUCCESS;
    }
    if (strcmp(arguments[1], "--version") == 0) {
        puts("frit " FRIT_VERSION);
        return FRIT_EXIT_SUCCESS;
    }
    for (size_t i = 0; i < FRIT_COUNT(commands); i++)
        if (strcmp(arguments[1], commands[i]->name) == 0)
            return run_command(commands[i], arguments + 2);
    return misuse(frit_errorf(FRIT_INVALID_ARGUMENT, "there is no command '%s'", arguments[1]), NULL);
}

int main(int count, char **arguments) {
    int status = dispatch(count, arguments);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    frit_report(frit_errorf(FRIT_UNAVAILABLE, "cannot write to standard output"));
    return FRIT_EXIT_FAILURE;
}
