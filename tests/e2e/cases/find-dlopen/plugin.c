// The constructor makes a traced call before dlopen returns.
static int base;

__attribute__((noipa)) int plugin_hash(int n) {
    return n * 31;
}
__attribute__((constructor)) static void setup(void) {
    base = plugin_hash(1);
}

int plugin_run(int n) {
    return base + plugin_hash(n);
}
