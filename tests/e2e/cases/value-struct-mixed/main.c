// Each half of a small struct goes to an XMM register if it is all floating, else to an integer
// register.
#include <stdio.h>

struct sample {
    int id;
    float level;
};
struct reading {
    double value;
    long time;
};
struct vec {
    float x, y, z;
};

__attribute__((noipa)) double weigh(struct sample s, double by) {
    return s.id + s.level * by;
}

__attribute__((noipa)) double age(struct reading r, long now, double rate) {
    return r.value + (now - r.time) * rate;
}

__attribute__((noipa)) float total(struct vec v, float bias) {
    return v.x + v.y + v.z + bias;
}

int main(void) {
    printf("%g\n", weigh((struct sample){7, 1.5f}, 3.0));
    printf("%g\n", age((struct reading){20.25, 100}, 110, 0.5));
    printf("%g\n", total((struct vec){1.5f, -2.25f, 8.0f}, 0.5f));
}
