// Floating-point numbers as JSON: the shortest decimal that reads back the same, always with a
// point or an exponent; or "nan", "inf", "-inf" as strings.
#pragma once

#include "base/buf.h"

void json_add_double(struct buf *out, double number);
void json_add_float(struct buf *out, float number);
