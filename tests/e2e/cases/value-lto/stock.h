struct stock {
    const char *name;
    int count;
};

int take(struct stock *stock, int wanted, double waste);
