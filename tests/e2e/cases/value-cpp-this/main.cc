// `this` is a pointer to a class like any other, and comes before the declared parameters.
#include <cstdio>

namespace bank {
struct Payment {
    int cents;
    bool refund;
};

class Account {
  public:
    Account(int id, long balance) : id(id), balance(balance) {
    }
    [[gnu::noipa]] long apply(const Payment &payment, int times) {
        return balance += (payment.refund ? -payment.cents : payment.cents) * times;
    }
    [[gnu::noipa]] static int fee(int cents) {
        return cents / rate;
    }

  private:
    static const int rate = 50;
    int id;
    long balance;
};
} // namespace bank

int main() {
    bank::Account account(7, 1000);
    std::printf("%ld\n", account.apply({250, true}, 3));
    std::printf("%d\n", bank::Account::fee(250));
}
