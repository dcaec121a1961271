#include "store/location.h"

#include <string.h>

bool is_run_id(const char *text) {
    static const char decimal[] = "0123456789";
    return strspn(text, decimal) == 8 && text[8] == 'T' && strspn(text + 9, decimal) == 6 &&
           text[15] == 'Z' && text[16] == '-' && strspn(text + 17, "0123456789abcdef") == 8 &&
           !text[RUN_ID_LENGTH];
}
