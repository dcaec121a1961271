// The newer build: the same name at another offset, with other types.
double discount(double price) {
    return price * 0.9;
}
double quote(double price) {
    return discount(price) + 1;
}

int main(void) {
    return quote(1) < 0;
}
