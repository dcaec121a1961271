// Exceptions that are caught inside the traced function, which then returns normally.
#include <cstdio>
#include <stdexcept>

[[gnu::noipa]] int require_even(int n) {
    if (n % 2)
        throw std::domain_error("odd");
    return n;
}

[[gnu::noipa]] int half_or(int n, int fallback) {
    try {
        if (n < 0)
            throw std::range_error("negative");
        return require_even(n) / 2;
    } catch (const std::exception &) {
        return fallback;
    }
}

int main() {
    std::printf("%d\n", half_or(-4, -1));
    std::printf("%d\n", half_or(7, -2));
    std::printf("%d\n", half_or(8, -3));
}
