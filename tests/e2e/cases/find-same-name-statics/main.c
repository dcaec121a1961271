// Two files each have a static function named measure.
#include <stdio.h>

long word_size(const char *word);

__attribute__((noipa)) static int measure(int width, int height) {
    return width * height;
}

int main(void) {
    printf("%d\n", measure(-3, 4));
    printf("%ld\n", word_size("four"));
}
