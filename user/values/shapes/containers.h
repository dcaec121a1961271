// The layouts of the C++, Rust and Go libraries' containers and smart pointers, as their types give
// them. Vectors, slices and strings lie in one piece, and are simpler: see `struct span`.
#pragma once

#include "values/shapes/members.h"

enum container_kind {
    CONTAINER_LINKED,       // a chain of nodes: lists, and C++'s unordered containers
    CONTAINER_TREE,         // a binary tree whose nodes know their parents
    CONTAINER_GNU_DEQUE,    // blocks between two iterators
    CONTAINER_LIBCXX_DEQUE, // blocks, and the index of the first element
    CONTAINER_RING,         // VecDeque
    CONTAINER_HASHBROWN,    // Rust's HashMap and HashSet
    CONTAINER_BTREE,
    CONTAINER_GO_BUCKETS, // Go's map until 1.23
    CONTAINER_GO_SWISS,   // and since
};

// All numbers are offsets in the container, or in one of its nodes, unless they say otherwise.
struct container {
    enum container_kind kind;
    const struct type *key;   // or the element, if it is not a map
    const struct type *value; // NULL unless it is a map
    bool hashed;              // its order means nothing
    bool repeats;             // it may hold equal keys

    uint64_t count; // NO_OFFSET if it does not keep one
    uint64_t first; // the pointer to its first node, its root or its storage
    uint64_t key_offset, value_offset;
    uint64_t key_stride, value_stride; // the distances to the next, where they lie in arrays
    bool key_indirect, value_indirect; // Go keeps only a pointer to a large one

    union {
        struct {
            uint64_t next;
            uint64_t end; // the node that follows the last, within the container; or NO_OFFSET
        } linked;
        struct {
            uint64_t left, right, parent, end;
        } tree;
        struct {
            uint64_t block, block_end; // of the first iterator
            uint64_t end;              // the pointer past the last element
        } gnu_deque;
        struct {
            uint64_t head, capacity;
        } ring;
        struct {
            uint64_t height;
            uint64_t parent, parent_index, length, edges; // of a node
        } btree;
        uint64_t start;       // of libc++'s deque
        uint64_t bucket_mask; // of hashbrown's table
        uint64_t group_size;  // in bytes, of Go's bucket or group
    };
};

#define NO_OFFSET UINT64_MAX

static inline bool container_is_pointer(const struct container *container) {
    return container->kind == CONTAINER_GO_BUCKETS || container->kind == CONTAINER_GO_SWISS;
}

// False unless it is a container whose layout is known. A Go map is a pointer; its container is
// what that points at.
bool container_of_type(const struct type *type, struct container *container);

// `unique_ptr`, `shared_ptr`, `Rc` or `Arc`. DWARF describes a `Box` as a plain pointer.
struct smart_pointer {
    const struct type *target;
    uint64_t pointer;       // the offset of its address
    uint64_t target_offset; // how far past that address the target lies
};

bool smart_pointer_of_type(const struct type *type, struct smart_pointer *pointer);
// What a `Cell`, `Mutex`, `Pin` or the like holds.
bool wrapper_of_type(const struct type *type, struct found *held);

// ---- Between containers*.c ----

bool cxx_container(const struct type *type, struct container *container);
bool rust_container(const struct type *type, struct container *container);
