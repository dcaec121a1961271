// A library that is loaded at run time and called at once.
#include <dlfcn.h>
#include <stdio.h>

__attribute__((noipa)) int use_plugin(const char *path, int n) {
    int (*run)(int) = dlsym(dlopen(path, RTLD_NOW), "plugin_run");
    return run(n) + 1;
}

int main(void) {
    printf("%d\n", use_plugin("./libplugin.so", 2));
}
