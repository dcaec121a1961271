// One name with two versions, each its own function.
__attribute__((symver("fee@V1"))) int old_fee(int amount) {
    return amount / 10;
}
__attribute__((symver("fee@@V2"))) int new_fee(int amount) {
    return amount / 20 + 1;
}
