// Small JSON documents are built with cJSON. These add what it can't take as it is.
#pragma once

#include <cjson/cJSON.h>

#include "base/buf.h"
#include "base/vec.h"

DEFINE_GUARD(cJSON *, cJSON_Delete)

// Text from a traced program, which may not be UTF-8. NULL gives `null`.
cJSON *document_text(const char *text);
cJSON *document_texts(struct strings texts);
// A time on the wall clock, as the record writes it.
cJSON *document_time(uint64_t wall);

// Appends the document on one line.
void document_add(struct buf *out, const cJSON *document);
