// A library that is loaded from the private mount.
int rate(int level) {
    return level * 25;
}
