#ifndef FRIT_BACKENDS_CPU_JIT_PAGES_H
#define FRIT_BACKENDS_CPU_JIT_PAGES_H

/* From now on, code that is dropped gives back its memory but not its addresses, since perf has one name for each. */
void frit_never_reuse_code_addresses(void);

#endif
