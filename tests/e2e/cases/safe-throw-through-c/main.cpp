// A C++ callback throws through a traced C function.
#include <cstdio>
#include <stdexcept>

extern "C" int sum_each(int count, int (*visit)(int));

[[gnu::noipa]] int element(int index) {
    if (index == 2)
        throw std::out_of_range("past the end");
    return index + 10;
}

int main() {
    try {
        sum_each(5, element);
    } catch (const std::exception &error) {
        std::printf("caught %s\n", error.what());
    }
    std::printf("%d\n", sum_each(2, element));
}
