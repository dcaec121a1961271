// The callee changes everything it was given; a late read would show the new values.
#include <stdio.h>
#include <string.h>

struct account {
    long balance;
    char state[8];
};

__attribute__((noipa)) char *settle(struct account *account, char *note, int fee) {
    fee *= 2;
    account->balance -= fee;
    strcpy(account->state, "closed");
    return strcpy(note, "after");
}

int main(void) {
    struct account account = {100, "open"};
    char note[] = "before";
    puts(settle(&account, note, 15));
    printf("%ld %s\n", account.balance, account.state);
}
