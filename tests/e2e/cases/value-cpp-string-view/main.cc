// A string_view ends where its length says, in the middle of a longer text.
#include <cstdio>
#include <string_view>

[[gnu::noipa]] std::string_view before(std::string_view text, char stop) {
    return text.substr(0, text.find(stop));
}

int main() {
    std::string_view line = "key=value; other=thing";
    std::printf("%zu\n", before(line.substr(0, 9), '=').size());
}
