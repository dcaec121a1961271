// The other measure, with other types.
#include <string.h>

__attribute__((noipa)) static long measure(const char *word) {
    return (long)strlen(word) + 1;
}

long word_size(const char *word) {
    return measure(word) * 8;
}
