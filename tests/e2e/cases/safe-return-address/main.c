// A traced function looks up its own return address to learn who called it.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

__attribute__((noipa)) const char *caller_name(void) {
    Dl_info info;
    if (!dladdr(__builtin_return_address(0), &info) || !info.dli_sname)
        return "unknown";
    return info.dli_sname;
}

__attribute__((noipa)) int audit(int event) {
    return printf("%d from %s\n", event, caller_name()) - 1;
}

int main(void) {
    audit(1);
    printf("2 from %s\n", caller_name());
}
