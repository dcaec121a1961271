// An exception passes through three traced frames and is caught above them.
#include <cstdio>
#include <stdexcept>

[[gnu::noipa]] int digit(int code) {
    if (code < '0' || code > '9')
        throw std::invalid_argument("bad digit");
    return code - '0';
}

[[gnu::noipa]] int field(int code) {
    return digit(code) + 10;
}
[[gnu::noipa]] int record(int code) {
    return field(code) + 100;
}

int main() {
    for (int code : {'x', '7'}) {
        try {
            std::printf("%d\n", record(code));
        } catch (const std::exception &error) {
            std::printf("caught %s\n", error.what());
        }
    }
}
