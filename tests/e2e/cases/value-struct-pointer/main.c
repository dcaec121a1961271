// A pointer to a struct shows the members: strings are read, other pointers stay addresses.
#include <stdio.h>

struct point {
    int x, y;
};

struct user {
    const char *name;
    struct point home;
    short scores[3];
    char team[8];
    struct user *next;
};

__attribute__((noipa)) struct user *following(struct user *user) {
    return user ? user->next : NULL;
}

int main(void) {
    struct user ada = {"ada", {3, -4}, {90, 85, 77}, "core", NULL};
    struct user bob = {NULL, {0, 1}, {1, 2, 3}, "", &ada};
    int steps = 0;
    for (struct user *user = &bob; user; user = following(user))
        steps++;
    printf("%d %d\n", steps, following(NULL) == NULL);
}
