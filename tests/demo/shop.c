// Prints the unit price of each order. It crashes on one of them: which, and why?
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct order {
    char item[16];
    int cents;
    int count;
};

static int parse_number(const char *text) {
    return atoi(text);
}

static struct order parse_order(const char *line) {
    struct order order = {0};
    const char *cents = strchr(line, ',') + 1;
    memcpy(order.item, line, cents - line - 1);
    order.cents = parse_number(cents);
    order.count = parse_number(strchr(cents, ',') + 1);
    return order;
}

static int unit_price(const struct order *order) {
    return order->cents / order->count;
}

static void print_order(const char *line) {
    struct order order = parse_order(line);
    printf("%s: %d cents each\n", order.item, unit_price(&order));
}

int main(void) {
    setlinebuf(stdout);
    print_order("bolts,1200,40");
    print_order("washers,450,l5");
    print_order("nuts,800,20");
}
