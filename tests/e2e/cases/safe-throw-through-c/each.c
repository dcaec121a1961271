// A C function that knows nothing of exceptions.
int sum_each(int count, int (*visit)(int)) {
    int total = 0;
    for (int i = 0; i < count; i++)
        total += visit(i);
    return total;
}
