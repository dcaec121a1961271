// Classes on both sides of the C++ ABI's rule for hidden references.
#include <memory>
#include <string>
#include <vector>

#define KEEP __attribute__((noinline))

volatile int sink;

namespace shop {

struct Defaulted {
    int a;
    static int shared;
    Defaulted() : a(1) {
    }
    Defaulted(const Defaulted &) = default;
    ~Defaulted() = default;
};
struct MoveOnly {
    int a;
    MoveOnly() = default;
    MoveOnly(MoveOnly &&) = default;
};
struct Converts {
    int a;
    Converts() = default;
    template <class T> Converts(const T &) {
    }
};
struct Destroys {
    int a;
    ~Destroys() {
        sink++;
    }
};
struct Copies {
    int a;
    Copies() = default;
    Copies(const Copies &other) : a(other.a) {
    }
};
struct Holds {
    Destroys items[2];
};
struct Pinned {
    int a;
    Pinned() = default;
    Pinned(const Pinned &) = delete;
};
struct Node {
    std::vector<Node> children;
    int a;
};

KEEP int in_registers(Defaulted a, MoveOnly b, Converts c) {
    return a.a + b.a + c.a;
}
KEEP int by_reference(Destroys a, Copies b, Holds c, Pinned d, Node e, std::string f) {
    return a.a + b.a + c.items[0].a + d.a + e.a + f.size();
}
KEEP int ignores(int before, std::unique_ptr<int>, Defaulted kept, long after) {
    return before + kept.a + after;
}
template <class... Rest> KEEP long packed(int first, Rest... rest) {
    return (first + ... + rest);
}

struct Base {
    int base;
};
struct Derived : virtual Base {
    int own;
    KEEP Derived(int value) : own(value) {
    }
};

// Its vtable, and so its description, is in the other unit.
struct Shape {
    virtual ~Shape();
    int sides;
};
KEEP int sides_of(const Shape *shape) {
    return shape->sides;
}

} // namespace shop

int main(int count, char **) {
    using namespace shop;
    Derived derived(count);
    return in_registers({}, {}, {}) + by_reference({}, {}, {}, {}, {}, "text") +
           ignores(1, {}, {}, 2) + packed(count, 2.0f, 'c') + sides_of(nullptr);
}
