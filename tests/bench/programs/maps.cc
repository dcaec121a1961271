// maps COUNT: calls each of two functions COUNT times with a map of 100 entries. One is traced.
#include <chrono>
#include <cstdio>
#include <map>
#include <string>
#include <unordered_map>

__attribute__((noipa)) int ordered(const std::map<std::string, int> &map) {
    return map.size();
}

__attribute__((noipa)) int hashed(const std::unordered_map<std::string, int> &map) {
    return map.size();
}

int main(int, char **argv) {
    std::map<std::string, int> tree;
    for (int i = 0; i < 100; i++)
        tree["key " + std::to_string(i)] = i;
    std::unordered_map<std::string, int> table(tree.begin(), tree.end());
    int count = std::stoi(argv[1]);
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < count; i++) {
        ordered(tree);
        hashed(table);
    }
    std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
    fprintf(stderr, "ns a call: %.1f\n", taken.count() / count);
}
