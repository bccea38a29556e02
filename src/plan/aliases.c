/* Chooses which results take the memory of donated parameters. */
#include "plan/plan.h"

/* Gives the parameter to the first result of its size, from `first` up to `end`, that has none yet. */
static void donate(const frit_function *main, int *aliases, int parameter, int first, int end) {
    int64_t bytes = frit_type_bytes(main->nodes[parameter]->type);
    for (int i = first; bytes && i < end; i++)
        if (aliases[i] < 0 && frit_type_bytes(main->results[i]->type) == bytes) {
            aliases[i] = parameter;
            return;
        }
}

const int *frit_choose_aliases(frit_arena *arena, const frit_module *module) {
    const frit_function *main = module->main;
    const frit_parameter_info *parameters = module->parameters;
    int *aliases = FRIT_ARRAY(arena, int, main->result_count);
    for (int i = 0; i < main->result_count; i++)
        aliases[i] = -1;
    for (int k = 0; parameters && k < main->parameter_count; k++)
        if (parameters[k].donated && parameters[k].alias >= 0 && parameters[k].alias < main->result_count)
            donate(main, aliases, k, parameters[k].alias, parameters[k].alias + 1);
    for (int k = 0; parameters && k < main->parameter_count; k++)
        if (parameters[k].donated && parameters[k].alias < 0)
            donate(main, aliases, k, 0, main->result_count);
    return aliases;
}
