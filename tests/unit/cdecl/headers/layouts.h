// Types that the C parser must lay out as the compiler does.
#include <dirent.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/stat.h>

struct bits {
    unsigned a : 3;
    int b : 9;
    char c;
    long d : 40;
    int : 0;
    _Bool e : 1;
    short : 7, f : 12;
};

struct __attribute__((packed)) packed_bits {
    char a;
    unsigned b : 27;
    uint64_t c : 50;
    int d;
};

#pragma pack(push, 2)
struct pragma_packed {
    char a;
    long b;
    int c : 20, d : 20;
};
#pragma pack(pop)

struct aligned {
    char a;
    int b __attribute__((aligned(32)));
    _Alignas(double) char c;
    long double d;
    float _Complex e;
    __int128 f;
};

struct nested {
    union {
        struct {
            char a, b;
        };
        double c;
    };
    short grid[2][sizeof(struct bits) / 4 + (1 ? 1 : 9)];
    int (*table[3])(void);
    float lanes __attribute__((vector_size(16)));
    char rest[];
};

enum negative {
    LOWEST = -2147483647 - 1,
    AFTER,
    LETTERS = 'a' << 8 | '\n',
    ESCAPE = '\377'
};
enum high_bit {
    ALL = ~0U,
    HALF = ALL / 2,
    BYTE = (unsigned char)-1,
    TRUTH = -1 < 0U
};
enum wide {
    LARGE = 1L << 40,
    LARGER
};
enum __attribute__((packed)) small {
    FEW = 200
};

typedef struct later later;
int takes_later(const later *item, enum small size) __asm__("renamed");
struct later {
    int id;
};

static inline int has_body(int x) {
    return ({ x; }) + sizeof "}";
}
extern __typeof__(has_body(1)) not_understood(void);
int after_those(const char *text, int (*)(int));
