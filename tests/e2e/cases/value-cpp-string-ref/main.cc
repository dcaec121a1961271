// A short std::string keeps its characters inside the object, a long one on the heap.
#include <cstdio>
#include <string>

[[gnu::noipa]] std::size_t measure(const std::string &text, int extra) {
    return text.size() + extra;
}

int main() {
    std::printf("%zu\n", measure("short", 1));
    std::printf("%zu\n", measure("long enough to need a block of its own", 2));
    std::printf("%zu\n", measure("", 3));
}
