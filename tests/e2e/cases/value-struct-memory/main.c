// A struct of more than 16 bytes is copied to the stack; its neighbours keep consecutive registers.
#include <stdio.h>

struct order {
    long id;
    double price;
    int count;
    char code[8];
};

__attribute__((noipa)) long bill(int discount, struct order order, int postage) {
    return order.price * order.count - discount + postage;
}

int main(void) {
    printf("%ld\n", bill(5, (struct order){9001, 12.5, 4, "AB-12"}, 3));
}
