// Any bytes in a string must leave the record one line of valid JSON in valid UTF-8.
#include <stdio.h>
#include <string.h>

__attribute__((noipa)) size_t measure(const char *text) {
    return strlen(text);
}

int main(void) {
    const char *texts[] = {
        "say \"hi\" to C:\\dir",
        "one\ntwo\r\n\tthree\033[0m",
        "caf\u00e9 \u65e5\u672c \U0001F600",
        "line\u2028break",
        "bad \xff\xfe and cut \xe6\x97",
        "",
    };
    for (int i = 0; i < 6; i++)
        printf("%zu\n", measure(texts[i]));
}
