// This library is linked at a base address that is not zero.
__attribute__((noipa)) static int tax(int net) {
    return net / 5;
}

int gross(int net) {
    return net + tax(net);
}
