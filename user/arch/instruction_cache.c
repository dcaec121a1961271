#include "arch/instruction.h"

#include <string.h>

enum {
    CACHE_BITS = 13,
};

// No instruction is the start of another, so equal bytes are a match whatever follows them, and a
// wrong guess at the length is only a miss.
struct instruction_cache {
    uint8_t likely_lengths[1 << CACHE_BITS]; // by the first three bytes
    struct cached_instruction {
        uint64_t bytes;
        struct instruction instruction;
    } entries[1 << CACHE_BITS];
};

struct instruction_cache *instruction_cache_create(void) {
    return NEW(struct instruction_cache);
}

static uint64_t first_bytes(uint64_t word, unsigned count) {
    return count < sizeof word ? word & ((UINT64_C(1) << 8 * count) - 1) : word;
}

static size_t cache_slot(uint64_t bytes) {
    return bytes * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS);
}

void instruction_decode_cached(struct instruction_cache *cache, struct slice bytes,
                               uint64_t address, struct instruction *instruction) {
    uint64_t word;
    if (bytes.length < sizeof word) {
        instruction_decode(bytes, address, instruction);
        return;
    }
    memcpy(&word, bytes.data, sizeof word);
    uint8_t *length = &cache->likely_lengths[cache_slot(first_bytes(word, 3))];
    uint64_t key = first_bytes(word, *length);
    const struct cached_instruction *entry = &cache->entries[cache_slot(key)];
    if (*length && entry->instruction.length == *length && entry->bytes == key) {
        *instruction = entry->instruction;
        instruction->address = address;
        return;
    }
    instruction_decode(bytes, address, instruction);
    if (instruction->length > sizeof word || instruction->implausible)
        return;
    *length = instruction->length;
    key = first_bytes(word, *length);
    cache->entries[cache_slot(key)] = (struct cached_instruction){key, *instruction};
}
