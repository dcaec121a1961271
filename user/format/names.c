#include "format/names.h"

const char *const record_kind_names[RECORD_KIND_COUNT] = {[RECORD_UNKNOWN] = "",
#define KIND(kind, name) [kind] = (name),
                                                          RECORD_KINDS(KIND)
#undef KIND
};
