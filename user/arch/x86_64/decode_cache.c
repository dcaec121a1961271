// Zydis is slow, and nearly every instruction of a program is an earlier one with other numbers in
// it. So each thread remembers instructions by their head: the bytes before any displacement or
// immediate. No head is the start of another, so equal bytes are a match whatever follows them.
#include <pthread.h>
#include <string.h>

#include "arch/instruction.h"
#include "arch/x86_64/decode.h"
#include "base/order.h"

enum {
    CACHE_BITS = 12,
    WORD = sizeof(uint64_t),
    READABLE = ZYDIS_MAX_INSTRUCTION_LENGTH + WORD, // so that a word can be read at any offset
};

struct cache {
    uint8_t shortest_heads[1 << 16]; // by the first two bytes; 0 if none has been seen
    struct cached_instruction {
        uint64_t head;
        struct instruction_form form;
        struct instruction instruction; // as it is when its number is 0
    } entries[1 << CACHE_BITS];
};

// Allocated on first use: as thread-local data it would come out of every thread's stack.
static _Thread_local struct cache *cache;
static pthread_key_t cache_key;

static void create_key(void) {
    pthread_key_create(&cache_key, free);
}

static void create_cache(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    cache = NEW(struct cache);
    pthread_setspecific(cache_key, cache);
}

static uint64_t first_bytes(const char *bytes, unsigned count) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word & UINT64_MAX >> (64 - 8 * count);
}

static struct cached_instruction *entry_for(uint64_t head) {
    return &cache->entries[head * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS)];
}

// What the instruction's number adds to the displacement of its operand.
static uint64_t read_number(const struct instruction_form *form, const char *bytes) {
    if (!form->number_size)
        return 0;
    uint64_t number = first_bytes(bytes + form->head_length, form->number_size);
    uint64_t sign = form->is_unsigned ? 0 : UINT64_C(1) << (8 * form->number_size - 1);
    number = (number ^ sign) - sign;
    return form->negated ? -number : number;
}

static void displace(struct instruction *instruction, uint64_t by) {
    instruction->operand.displacement = (int64_t)((uint64_t)instruction->operand.displacement + by);
}

static const struct cached_instruction *find(const char *bytes) {
    unsigned length = cache->shortest_heads[first_bytes(bytes, 2)];
    for (; length && length <= WORD; length++) {
        uint64_t head = first_bytes(bytes, length);
        const struct cached_instruction *entry = entry_for(head);
        if (entry->head == head && entry->form.head_length == length)
            return entry;
    }
    return NULL;
}

static void remember(const char *bytes, struct instruction_form form,
                     const struct instruction *instruction) {
    uint8_t *shortest = &cache->shortest_heads[first_bytes(bytes, 2)];
    *shortest = *shortest ? MIN(*shortest, form.head_length) : form.head_length;
    uint64_t head = first_bytes(bytes, form.head_length);
    struct cached_instruction *entry = entry_for(head);
    *entry = (struct cached_instruction){head, form, *instruction};
    displace(&entry->instruction, -read_number(&form, bytes));
}

void instruction_decode(struct slice bytes, uint64_t address, struct instruction *instruction) {
    if (!cache)
        create_cache();
    char padded[READABLE];
    const char *start = bytes.data;
    if (bytes.length < READABLE) {
        memset(padded, 0, sizeof padded);
        start = bytes.length ? memcpy(padded, bytes.data, bytes.length) : padded;
    }
    const struct cached_instruction *entry = find(start);
    if (entry && entry->instruction.length <= bytes.length) {
        *instruction = entry->instruction;
        instruction->address = address;
        displace(instruction, read_number(&entry->form, start));
        return;
    }
    // A mapped file can change meanwhile, and what is remembered must agree with its key.
    if (start != padded)
        memcpy(padded, start, sizeof padded);
    struct instruction_form form = instruction_decode_afresh(
        (struct slice){padded, MIN(bytes.length, sizeof padded)}, address, instruction);
    if (form.head_length && form.head_length <= WORD)
        remember(padded, form, instruction);
}
