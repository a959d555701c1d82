/*
 * privileges.h
 *		May the caller see all that the source returns?
 */
#ifndef CACHETHRU_PRIVILEGES_H
#define CACHETHRU_PRIVILEGES_H

#include "lookup/reader.h"

extern const char *privileges_explain(Reader *reader);

#endif
