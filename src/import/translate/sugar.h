/* The larger translations of frit_sugar_translations. */
#ifndef FRIT_IMPORT_TRANSLATE_SUGAR_H
#define FRIT_IMPORT_TRANSLATE_SUGAR_H

#include "import/translate/translator.h"

void frit_translate_einsum(frit_site *site);
void frit_translate_map(frit_site *site);
void frit_translate_rng(frit_site *site);
void frit_translate_norm_inference(frit_site *site);
void frit_translate_norm_training(frit_site *site);
void frit_translate_norm_gradient(frit_site *site);

#endif
