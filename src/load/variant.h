/*
 * variant.h
 *		Digests of the role and settings that a result depends on.
 */
#ifndef CACHETHRU_VARIANT_H
#define CACHETHRU_VARIANT_H

#include "lookup/reader.h"

extern void variant_init(Reader *reader);
extern List *variant_setting_names(const Reader *reader);
extern uint64 variant_of_rows(Reader *reader);
extern uint64 variant_of_json(Reader *reader);
extern uint64 variant_of_usual_settings(void);

#endif
