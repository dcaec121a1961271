// Before each call of `traced`, prints its argument as JSON. An "unordered" array may come in any
// order.
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>
#if __has_include(<expected>)
#include <expected>
#endif

using std::string;

struct Point {
    short x;
    string name;
    bool operator<(const Point &other) const {
        return x < other.x;
    }
};

struct alignas(32) Aligned {
    char c;
};

template <class T> constexpr bool is_map = requires {
    typename T::mapped_type;
};
template <class T> constexpr bool is_hashed = requires {
    typename T::hasher;
};
template <class T> constexpr bool is_pointer = requires {
    typename T::element_type;
};
template <class T> constexpr bool is_plain = std::is_arithmetic_v<T> || std::is_same_v<T, string>;

template <class T> string json(const T &v) {
    if constexpr (std::is_arithmetic_v<T>) {
        return std::to_string(v);
    } else if constexpr (std::is_same_v<T, string>) {
        return '"' + v + '"';
    } else if constexpr (std::is_same_v<T, Point>) {
        return "{\"x\":" + json(v.x) + ",\"name\":" + json(v.name) + "}";
    } else if constexpr (std::is_same_v<T, Aligned>) {
        return "{\"c\":" + json(v.c) + "}";
    } else if constexpr (std::is_same_v<T, std::monostate>) {
        return "null";
    } else if constexpr (requires { v.error(); }) {
        return v ? json(*v) : "{\"unexpected\":" + json(v.error()) + "}";
    } else if constexpr (requires { *v; }) {
        return v ? json(*v) : "null";
    } else if constexpr (requires { v.index(); }) {
        return std::visit([](const auto &held) { return json(held); }, v);
    } else if constexpr (requires { v.first; }) {
        return "[" + json(v.first) + "," + json(v.second) + "]";
    } else {
        string items;
        if constexpr (requires(T map) {
                          map.at(map.begin()->first);
                          requires is_plain<typename T::key_type>;
                      }) {
            for (const auto &[key, value] : v)
                items +=
                    "," + (json(key)[0] == '"' ? json(key) : json(json(key))) + ":" + json(value);
            return "{" + items.erase(0, 1) + "}";
        }
        for (const auto &item : v)
            items += "," + json(item);
        items = "[" + items.erase(0, 1) + "]";
        return is_hashed<T> ? "{\"unordered\":" + items + "}" : items;
    }
}

// Its containers have up to `size` entries.
template <class T> T sample(int size = rand() % 4) {
    T v{};
    if constexpr (std::is_arithmetic_v<T>) {
        v = T(rand() - RAND_MAX / 2);
    } else if constexpr (std::is_same_v<T, string>) {
        v = std::to_string(rand()) + string(size * 9, 'x');
    } else if constexpr (std::is_same_v<T, Point>) {
        v = {sample<short>(), sample<string>()};
    } else if constexpr (std::is_same_v<T, Aligned>) {
        v.c = sample<char>();
    } else if constexpr (is_pointer<T>) {
        v.reset(size ? new auto(sample<typename T::element_type>(size)) : nullptr);
    } else {
        for (int i = 0; i < size; i++) {
            if constexpr (is_map<T>)
                v.emplace(sample<typename T::key_type>(), sample<typename T::mapped_type>());
            else if constexpr (requires { v.pop_front(); })
                v.push_front(sample<typename T::value_type>());
            else
                v.insert(v.end(), sample<typename T::value_type>());
        }
    }
    return v;
}

template <class T> __attribute__((noinline)) void traced(T v) {
    asm volatile("" : : "r"(&v) : "memory");
}

template <class T> void pass(T value) {
    puts(json(value).c_str());
    traced<T>(static_cast<T &&>(value));
}

template <class T> void sizes(int largest) {
    for (int size : {0, 1, 2, 9, largest})
        pass<const T &>(sample<T>(size));
}

int main() {
    sizes<std::map<string, int>>(300);
    sizes<std::map<char, char>>(50);
    sizes<std::map<Point, std::unique_ptr<Point>>>(20);
    sizes<std::map<int, Aligned>>(20);
    sizes<std::multimap<char, long>>(200);
    sizes<std::set<int>>(1000);
    sizes<std::unordered_map<string, std::vector<short>>>(100);
    sizes<std::unordered_map<int, std::set<string>>>(20);
    sizes<std::unordered_set<short>>(100);
    sizes<std::list<std::shared_ptr<string>>>(30);
    sizes<std::forward_list<int>>(30);
    sizes<std::deque<int>>(2500);
    sizes<std::deque<Point>>(250);
    pass(sample<std::map<string, int>>(5));
    pass(sample<std::shared_ptr<std::list<std::shared_ptr<string>>>>(3));
    pass(sample<std::unique_ptr<long>>(1));
    pass<const int &>(-7);
    pass<const char &>('a');
    pass(std::optional(sample<std::set<int>>(3)));
    using Either = std::variant<std::monostate, int, string, Point, std::set<int>>;
    for (Either v :
         {Either(), Either(3), Either("text"), Either(sample<Point>()), Either(std::set{1, 2})})
        pass(v);
    pass(std::variant<int, float>(4));
#ifdef __cpp_lib_expected
    pass(std::expected<string, int>("fine"));
    pass(std::expected<string, int>(std::unexpected(5)));
    pass(std::expected<int, Point>(std::unexpected(sample<Point>())));
#endif
}
