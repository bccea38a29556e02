/* The `frit` program: finds the subcommand, reads its flags, and prints the help. */
#include "base/spelling.h"
#include "cli/command.h"
#include "report/trace.h"

#include <signal.h>
#include <stdio.h>

enum { LONGEST_FLAG = 64, MOST_FLAGS = 64 };

static const frit_command *const commands[] = {&frit_run_command,     &frit_compile_command, &frit_bench_command,
                                               &frit_explain_command, &frit_check_command,   &frit_doctor_command};

/* A switch has no value. */
static const struct {
    const char *name, *value;
} flags[FRIT_FLAG_COUNT] = {[FRIT_FLAG_OUTPUT] = {"output", "FILE"},
                            [FRIT_FLAG_RANDOM] = {"random", NULL},
                            [FRIT_FLAG_RUNS] = {"runs", "N"},
                            [FRIT_FLAG_SECONDS] = {"seconds", "S"},
                            [FRIT_FLAG_NO_RUN] = {"no-run", NULL},
                            [FRIT_FLAG_CORES] = {"cores", "N"},
                            [FRIT_FLAG_BANDWIDTH] = {"bandwidth", "GB/S"},
                            [FRIT_FLAG_NAME] = {"name", "NAME"},
                            [FRIT_FLAG_ISA] = {"isa", "ISA,..."},
                            [FRIT_FLAG_SHAPE] = {"shape", "SYMBOL=N,..."},
                            [FRIT_FLAG_RUNTIME] = {"runtime", "FILE"},
                            [FRIT_FLAG_JSON] = {"json", NULL}};

typedef struct flag_name {
    char text[LONGEST_FLAG];
} flag_name;

/* An option's name has underscores, and its flag dashes. */
static flag_name as_flag(frit_str name) {
    flag_name flag;
    (void)snprintf(flag.text, sizeof flag.text, "%.*s", FRIT_STR_ARG(name));
    for (char *underscore; (underscore = strchr(flag.text, '_'));)
        *underscore = '-';
    return flag;
}

static bool is_switch(const frit_option_info *option) {
    return strcmp(option->values, "0 or 1") == 0;
}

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
    (void)fputs("\nexamples:\n"
                "  frit doctor\n"
                "  frit run step.mlir weights.npz batch.npy -o results.npz\n"
                "  frit explain step.mlir -o step.html\n\n"
                "`frit COMMAND --help` gives a command's options, and more examples.\n",
                out);
}

static void print_help(const frit_command *command) {
    printf("%s\n\nusage: frit %s [OPTION...] %s\n\n%s\nexamples:\n%s\noptions:\n", command->summary, command->name,
           command->operands, command->details, command->examples);
    for (int flag = 0; flag < FRIT_FLAG_COUNT; flag++)
        if (command->flags[flag])
            printf("  %s--%s%s%s\n      %s\n", flag == FRIT_FLAG_OUTPUT ? "-o FILE, " : "", flags[flag].name,
                   flags[flag].value ? " " : "", flags[flag].value ? flags[flag].value : "", command->flags[flag]);
    printf("\noptions of every command:\n");
    for (const frit_option_info *option = frit_option_table; option->name; option++)
        printf("  --%s %s, or %s\n      %s\n      Takes %s. Default: %s.\n", as_flag(frit_str_of(option->name)).text,
               is_switch(option) ? "[VALUE]" : "VALUE", option->variable, option->help, option->values,
               option->default_value);
}

static int misuse(frit_status error, const frit_command *command) {
    frit_print_error(error);
    (void)fprintf(stderr, "Try `frit %s%s--help`.\n", command ? command->name : "", command ? " " : "");
    return FRIT_EXIT_MISUSE;
}

static frit_status no_such_flag(const frit_command *command, const char *typed) {
    flag_name option_flags[MOST_FLAGS];
    const char *known[FRIT_FLAG_COUNT + MOST_FLAGS];
    int count = 0;
    for (; count < FRIT_FLAG_COUNT; count++)
        known[count] = command->flags[count] ? flags[count].name : NULL;
    for (int i = 0; frit_option_table[i].name && i < MOST_FLAGS; i++) {
        option_flags[i] = as_flag(frit_str_of(frit_option_table[i].name));
        known[count++] = option_flags[i].text;
    }
    const char *name = typed + strspn(typed, "-");
    const char *closest = frit_closest_word((frit_str){name, strcspn(name, "=")}, known, count);
    return frit_errorf(FRIT_INVALID_ARGUMENT, "%s has no option %.*s%s%s%s", command->name, (int)strcspn(typed, "="),
                       typed, closest ? "; did you mean --" : "", closest ? closest : "", closest ? "?" : "");
}

/* `--name=value`, `--name value`, `-o value` or `-ovalue`. Leaves `*argument` at the last one that it used. */
static frit_status read_flag(const frit_command *command, char ***argument, frit_invocation *invocation) {
    const char *typed = **argument, *next = (*argument)[1];
    bool is_short = typed[1] != '-';
    size_t size = is_short ? 2 : strcspn(typed, "=");
    flag_name name =
        as_flag(!is_short ? (frit_str){typed + 2, size - 2} : frit_str_of(typed[1] == 'o' ? "output" : ""));
    const char *value = typed[size] ? typed + size + (typed[size] == '=') : NULL;

    int flag = 0;
    while (flag < FRIT_FLAG_COUNT && !(command->flags[flag] && strcmp(name.text, flags[flag].name) == 0))
        flag++;
    const frit_option_info *option = frit_option_table;
    while (option->name && strcmp(name.text, as_flag(frit_str_of(option->name)).text) != 0)
        option++;
    if (flag == FRIT_FLAG_COUNT && !option->name)
        return no_such_flag(command, typed);

    if (flag < FRIT_FLAG_COUNT && !flags[flag].value) {
        invocation->flags[flag] = "";
        return value ? frit_errorf(FRIT_INVALID_ARGUMENT, "--%s takes no value", name.text) : NULL;
    }
    if (!value && option->name && is_switch(option) && !(next && (strcmp(next, "0") == 0 || strcmp(next, "1") == 0)))
        value = "1";
    else if (!value && next && strncmp(next, "--", 2) != 0)
        value = *++*argument;
    if (!value || !*value)
        return frit_errorf(FRIT_INVALID_ARGUMENT, "%.*s needs a value", (int)size, typed);
    if (flag == FRIT_FLAG_COUNT)
        return frit_set_option(&invocation->options, frit_str_of(option->name), frit_str_of(value));
    if (flag == FRIT_FLAG_SHAPE && invocation->flags[flag])
        return frit_errorf(FRIT_INVALID_ARGUMENT,
                           "give --shape once, with spaces between the symbols: 'rows=1,8 steps=4'");
    invocation->flags[flag] = value;
    return NULL;
}

static frit_status check_usage(const frit_command *command, const frit_invocation *invocation) {
    if (invocation->operand_count < command->least_operands)
        return frit_errorf(FRIT_INVALID_ARGUMENT, "%s needs %s", command->name, command->operands);
    if (invocation->operand_count > command->most_operands)
        return frit_errorf(FRIT_INVALID_ARGUMENT, "%s has no use for '%s'", command->name,
                           invocation->operands[command->most_operands]);
    int dashes = 0;
    for (int i = 0; i < invocation->operand_count; i++)
        dashes += strcmp(invocation->operands[i], "-") == 0;
    if (dashes > 1)
        return frit_errorf(FRIT_INVALID_ARGUMENT, "only one file can be standard input");
    if (invocation->flags[FRIT_FLAG_JSON] && frit_outputs_to_stdout(invocation))
        return frit_errorf(FRIT_INVALID_ARGUMENT, "--json and `-o -` would both write to standard output");
    return command->check_usage ? command->check_usage(invocation) : NULL;
}

typedef struct execution {
    const frit_command *command;
    const frit_invocation *invocation;
    int status;
} execution;

static void execute(void *context) {
    execution *e = context;
    if (e->invocation->options.profile)
        frit_spare_inputs(e->invocation, e->invocation->options.profile, "--profile");
    e->status = e->command->run(e->invocation);
    if (e->invocation->options.profile && !e->command->diagnoses && e->status == FRIT_EXIT_SUCCESS)
        frit_require(frit_trace_status());
}

/* `arguments` ends with NULL. The operands among them are moved to its front. */
static int run_command(const frit_command *command, char **arguments, frit_invocation *invocation) {
    for (char **argument = arguments; *argument && strcmp(*argument, "--") != 0; argument++)
        if (is_help(*argument)) {
            print_help(command);
            return FRIT_EXIT_SUCCESS;
        }
    invocation->options_error = frit_options_from_environment(&invocation->options);
    frit_status error = command->diagnoses ? NULL : frit_status_copy(invocation->options_error);
    bool takes_flags = true;
    for (char **argument = arguments; !error && *argument; argument++) {
        if (!takes_flags || (*argument)[0] != '-' || !(*argument)[1])
            arguments[invocation->operand_count++] = *argument;
        else if (strcmp(*argument, "--") == 0)
            takes_flags = false;
        else
            error = read_flag(command, &argument, invocation);
    }
    if (error || (error = check_usage(command, invocation)))
        return misuse(error, command);
    execution e = {command, invocation, FRIT_EXIT_FAILURE};
    if ((error = frit_catch(execute, &e)))
        frit_print_error(error);
    return error ? FRIT_EXIT_FAILURE : e.status;
}

static int dispatch(int count, char **arguments, frit_invocation *invocation) {
    if (count < 2) {
        print_overview(stderr);
        return FRIT_EXIT_MISUSE;
    }
    bool asks_for_help = strcmp(arguments[1], "help") == 0;
    if (is_help(arguments[1]) || (asks_for_help && count == 2)) {
        print_overview(stdout);
        return FRIT_EXIT_SUCCESS;
    }
    if (strcmp(arguments[1], "--version") == 0) {
        puts("frit " FRIT_VERSION);
        return FRIT_EXIT_SUCCESS;
    }
    const char *names[FRIT_COUNT(commands)], *wanted = arguments[1 + asks_for_help];
    for (size_t i = 0; i < FRIT_COUNT(commands); i++) {
        names[i] = commands[i]->name;
        if (strcmp(wanted, names[i]) == 0)
            return run_command(commands[i], asks_for_help ? (char *[]){"--help", NULL} : arguments + 2, invocation);
    }
    const char *closest = frit_closest_word(frit_str_of(wanted), names, FRIT_COUNT(names));
    return misuse(frit_errorf(FRIT_INVALID_ARGUMENT, "there is no command '%s'%s%s%s", wanted,
                              closest ? "; did you mean '" : "", closest ? closest : "", closest ? "'?" : ""),
                  NULL);
}

int main(int count, char **arguments) {
    frit_arena arena = frit_arena_begin(frit_system_allocator());
    frit_invocation invocation = {.arena = &arena, .operands = arguments + (count < 2 ? 0 : 2)};
    (void)signal(SIGXFSZ, SIG_IGN); /* A file that grows past its limit is then an error like any other. */
    int status = dispatch(count, arguments, &invocation);
    frit_arena_end(&arena);
    frit_status_free(invocation.options_error);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        frit_print_error(frit_errorf(FRIT_UNAVAILABLE, "cannot write to standard output"));
        status = FRIT_EXIT_FAILURE;
    }
    if (frit_was_interrupted()) /* Dying of the signal is what stops a shell's loop too. */
        (void)raise(SIGINT);
    return status;
}
