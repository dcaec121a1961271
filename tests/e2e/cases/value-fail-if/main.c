// A negative int fills only half of rax, so the test must use the result's own width and sign.
#include <stdio.h>

__attribute__((noipa)) int open_slot(int slot) {
    return slot < 4 ? slot + 10 : -2;
}

__attribute__((noipa)) const char *slot_name(int slot) {
    return slot < 4 ? "spare" : NULL;
}

int main(void) {
    for (int slot = 1; slot < 10; slot += 8) {
        int handle = open_slot(slot);
        const char *name = slot_name(slot);
        printf("%d %s\n", handle, name ? name : "none");
    }
}
