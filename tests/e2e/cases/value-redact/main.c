// Secrets arrive as a parameter and as members of a struct.
#include <stdio.h>
#include <string.h>

struct account {
    const char *user, *password;
    long api_key;
    int uid;
};

__attribute__((noipa)) int log_in(const char *user, const char *password) {
    return strcmp(user, password) != 0;
}

__attribute__((noipa)) int owner(const struct account *account) {
    return account->uid;
}

int main(void) {
    struct account account = {"ada", "open-sesame", 8675309, 1000};
    printf("%d\n", log_in(account.user, account.password));
    printf("%d\n", owner(&account));
}
