#include "base/json_float.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>

static void add_shortest(struct buf *out, double number, bool narrow) {
    if (!isfinite(number)) {
        buf_add_text(out, isnan(number) ? "\"nan\"" : number < 0 ? "\"-inf\"" : "\"inf\"");
        return;
    }
    // %g drops trailing zeros, so starting at the digits that a normal number always holds misses
    // no shorter form.
    int digits = narrow ? FLT_DIG : DBL_DIG;
    if (fabs(number) < (narrow ? FLT_MIN : DBL_MIN))
        digits = 1;
    char text[32];
    do
        snprintf(text, sizeof text, "%.*g", digits++, number);
    while ((narrow ? strtof(text, NULL) : strtod(text, NULL)) != number &&
           digits <= DBL_DECIMAL_DIG);
    buf_add_text(out, text);
    if (!strpbrk(text, ".e"))
        buf_add_text(out, ".0");
}

void json_add_double(struct buf *out, double number) {
    add_shortest(out, number, false);
}

void json_add_float(struct buf *out, float number) {
    add_shortest(out, number, true);
}
