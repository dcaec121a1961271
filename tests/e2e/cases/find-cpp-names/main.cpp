// Overloads, a method and a template's instances, selected by the names that people write.
#include <cstdio>

namespace geo {
[[gnu::noipa]] int area(int side) {
    return side * side;
}
[[gnu::noipa]] int area(int width, int height) {
    return width * height;
}

template <typename T> [[gnu::noipa]] T larger(T a, T b) {
    return a < b ? b : a;
}

struct Box {
    int side;
    [[gnu::noipa]] int volume(int depth) const {
        return area(side) * depth;
    }
};
} // namespace geo

namespace farm {
[[gnu::noipa]] int area(int fields) {
    return fields * 100;
}
} // namespace farm

int main() {
    std::printf("%d\n", geo::area(2, 5));
    std::printf("%d\n", geo::Box{3}.volume(4));
    std::printf("%d\n", geo::larger(-1, -2));
    std::printf("%lu\n", geo::larger(1UL, 1UL << 40));
    std::printf("%d\n", farm::area(7));
}
