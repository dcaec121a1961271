// One frame catches and rethrows; the frame above it catches and throws something else.
#include <cstdio>
#include <stdexcept>

[[gnu::noipa]] int store(int size) {
    if (size > 10)
        throw std::runtime_error("disk full");
    return size;
}

[[gnu::noipa]] int undo(int size) {
    return -size;
}

[[gnu::noipa]] int commit(int size) {
    try {
        return store(size);
    } catch (...) {
        std::printf("undo %d\n", undo(size));
        throw;
    }
}

[[gnu::noipa]] int save(int size) {
    try {
        return commit(size);
    } catch (const std::runtime_error &) {
        throw std::length_error("too large");
    }
}

int main() {
    try {
        save(11);
    } catch (const std::exception &error) {
        std::printf("caught %s\n", error.what());
    }
    std::printf("%d\n", save(4));
}
