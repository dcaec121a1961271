// dlopen searches the RUNPATH of its caller, which it finds by its return address.
#include <stdio.h>

int load_plugin(const char *name);

int main(void) {
    printf("%d\n", load_plugin("libanswer.so"));
}
