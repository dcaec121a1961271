// Functions that are never run: the tests plan them, in the test program's own file.
#pragma once

#define FUNCTION(name, text)                                                                       \
    __asm__(".text\n.p2align 4\n.type " #name ",@function\n" #name ":\n" text "\n.size " #name     \
            ",.-" #name "\n")
#define DESCRIBED(name, text) FUNCTION(name, ".cfi_startproc\n" text "\n.cfi_endproc")

// ---- Entries ----

FUNCTION(leaf, "lea (%rdi,%rsi),%rax; ret");
FUNCTION(endbr, "endbr64; push %rbx; pop %rbx; ret");
FUNCTION(copies, "mov %rdi,%r11; xor %edi,%edi; push %rbx; pop %rbx; ret");
FUNCTION(copies_half, "mov %edi,%r11d; xor %edi,%edi; push %rbx; pop %rbx; ret");
FUNCTION(clobbers, "imul %rsi,%rdi; push %rbx; pop %rbx; ret");
FUNCTION(drops_second, "mov %rdi,%rsi; push %rbx; pop %rbx; ret");
FUNCTION(drops_first, "mov %rsi,%rdi; push %rbx; pop %rbx; ret");
FUNCTION(may_fault, "mov (%rdi),%rax; push %rbx; pop %rbx; ret");
FUNCTION(divides, "mov $1,%eax; cqto; idiv %rsi; push %rbx; pop %rbx; ret");
FUNCTION(clobbers_float, "addsd %xmm0,%xmm0; push %rbx; pop %rbx; ret");
FUNCTION(stores_argument, "movq $0,8(%rsp); push %rbx; pop %rbx; ret");
FUNCTION(reserves, "sub $24,%rsp; call *%rdi; add $24,%rsp; ret");
FUNCTION(reserves_and_calls, "sub $24,%rsp; call reserves; add $24,%rsp; ret");
FUNCTION(long_nop, ".byte 0x0f,0x1f,0x44,0,0; lea 1(%rdi),%rax; ret");
FUNCTION(misread_vector, "vpbroadcastb %esi,%ymm16; mov %rdi,%rax; ret");
FUNCTION(locks, "lock incl (%rdi); ret");
FUNCTION(repeats, "rep stosb; ret");
FUNCTION(loops, "1: decq (%rdi); jg 1b; ret");
FUNCTION(loops_later, "xor %eax,%eax; 1: inc %rax; cmp %rdi,%rax; jl 1b; ret");
FUNCTION(shared, "mov %rdi,%rax; .Lshared: cmp $1,%rsi; je 1f; inc %rax; 1: ret");
FUNCTION(shares, "lea 1(%rdi),%rax; jmp .Lshared");

// ---- Exits ----

FUNCTION(protected, "push %rbx; sub $16,%rsp; call leaf; mov %rax,%rbx; mov 8(%rsp),%rdx;"
                    "sub %fs:0x28,%rdx; jne 1f; add $16,%rsp; mov %rbx,%rax; pop %rbx; ret;"
                    "1: call __stack_chk_fail@PLT");
FUNCTION(block_after_failure,
         "push %rbx; test %rdi,%rdi; js 3f; 1: call leaf; test %eax,%eax; jne 2f;"
         "pop %rbx; ret; 2: call __stack_chk_fail@PLT; 3: xor %edi,%edi; jmp 1b");
FUNCTION(framed, "push %rbp; mov %rsp,%rbp; sub %rdi,%rsp; call leaf; nop; leave; ret");
FUNCTION(joins, "push %rbx; test %rdi,%rdi; je 2f; call leaf; 1: pop %rbx; ret;"
                "2: mov $7,%eax; jmp 1b");
FUNCTION(constant, "push %rbx; call leaf; jmp 1f; 1: mov $-2,%rax; pop %rbx; ret");
FUNCTION(computes_late, "push %rbx; call leaf; jmp 1f; 1: add $1,%rax; pop %rbx; ret");
FUNCTION(leaves_loop, "push %rbx; 1: call leaf; test %eax,%eax; jne 1b; pop %rbx; ret");
FUNCTION(tails, "test %rdi,%rdi; js leaf; je 1f; jmp endbr; 1: jmp *8(%rdi)");
FUNCTION(switches,
         "lea 9f(%rip),%rdx; movslq (%rdx,%rdi,4),%rax; add %rdx,%rax; jmp *%rax;"
         "1: ret; 2: jmp 3f; 3: nopl (%rax); 4: ret;"
         ".pushsection .rodata; .p2align 2; 9: .long 1b-9b, 2b-9b, 4b-9b, 0; .popsection");
FUNCTION(computes_jump, "push %rbx; jmp *%rdi; jmp 1f; 1: pop %rbx; ret");
FUNCTION(lands, "push %rbx; call leaf; pop %rbx; ret; call leaf; pop %rbx; ret");
FUNCTION(falls, "cmp %rsi,%rdi; jb leaf; .p2align 4");
FUNCTION(fallen_into, "xor %eax,%eax; ret");
FUNCTION(never_returns, "push %rax; call abort@PLT");
FUNCTION(split, "push %rbx; test %rdi,%rdi; js split.cold; call leaf; pop %rbx; ret");
FUNCTION(split.cold, "call leaf; pop %rbx; ret");

// ---- Data, and code that is no function ----

FUNCTION(holds_data, "mov 1f(%rip),%eax; ret; 1: .byte 0xc3,0xc3,0xc3,0xc3");
FUNCTION(may_hold_data, "lea 1f(%rip),%rax; ret; 1: .byte 0xc3,0xc3,0xc3,0xc3");
FUNCTION(skips_data, "jmp 1f; .byte 0xb8; 1: xor %eax,%eax; xor %ecx,%ecx; ret");
FUNCTION(table_inside, "lea 1f(%rip),%rax; add (%rax),%rax; jmp *%rax; 1: .quad 0xc3; ret");
FUNCTION(calls_inside, "call 1f; ret; 1: ret");
DESCRIBED(fragment, ".cfi_def_cfa_offset 32; add $24,%rsp; ret");

// ---- Uretprobes ----

FUNCTION(closed, "push %rbx; call leaf; call strlen@PLT; pop %rbx; ret");
FUNCTION(allocates, "push %rbx; call malloc@PLT; pop %rbx; ret");
FUNCTION(recurses, "push %rbx; call recurses; pop %rbx; ret");
FUNCTION(reads_caller, "push %rbx; mov 8(%rsp),%rax; pop %rbx; ret");
FUNCTION(reads_caller_by_frame,
         "push %rbp; mov %rsp,%rbp; sub %rdi,%rsp; mov 8(%rbp),%rax; leave; ret");
FUNCTION(pops_caller, "pop %rdi; syscall; push %rdi; ret");
FUNCTION(fences, "nop; lock orq $0,(%rsp); ret");
FUNCTION(calls_reader, "push %rbx; call reads_caller; pop %rbx; ret");
FUNCTION(jumps_to_reader, "jmp reads_caller");
FUNCTION(jumps_twice, "jmp jumps_to_reader");
FUNCTION(jumps_to_dlsym, "jmp dlsym@PLT");
FUNCTION(jumps_to_puts, "jmp puts@PLT");
FUNCTION(jumps_to_library, "jmp elf_errno@PLT");
FUNCTION(walks, "push %rbp; mov %rsp,%rbp; mov (%rbp),%rax; mov 8(%rax),%rax; pop %rbp; ret");
FUNCTION(calls_walker, "push %rbx; call walks; pop %rbx; ret");
FUNCTION(loads, "push %rbx; call dlopen@PLT; pop %rbx; ret");
FUNCTION(calls_loader, "push %rbx; call loads; pop %rbx; ret");

// ---- Stack switches ----

FUNCTION(fiber_move, "push %rbx; mov %rsp,(%rdi); mov (%rsi),%rsp; pop %rbx; ret");
FUNCTION(fiber_by_register, "mov %rsp,%rax; mov %rax,(%rdi); mov (%rsi),%rax; mov %rax,%rsp; ret");
FUNCTION(fiber_exchange, "push %rbx; xchg %rsp,(%rdi); pop %rbx; ret");
FUNCTION(fiber_pop, "push (%rdi); pop %rsp; pop %r12; ret");
FUNCTION(builtin_longjmp,
         "mov 8(%rdi),%rax; mov (%rdi),%rdx; mov 16(%rdi),%rsp; mov %rdx,%rbp; jmp *%rax");
FUNCTION(guarded_longjmp,
         "mov 48(%rdi),%r8; ror $17,%r8; xor %fs:0x30,%r8; mov %r8,%rsp; jmp *%rdx");
FUNCTION(gcc_unwinder,
         "lea 8(%rbp,%rcx),%rcx; mov (%rbp),%rbp; mov %rcx,%rsp; pop %rcx; jmp *%rcx");
FUNCTION(llvm_unwinder,
         "mov 56(%rdi),%rax; sub $16,%rax; mov %rax,56(%rdi); mov 56(%rdi),%rsp; pop %rdi; ret");
FUNCTION(array_in_register,
         "push %rbx; mov %rsp,%rbx; sub %rdi,%rsp; call leaf; mov %rbx,%rsp; pop %rbx; ret");
FUNCTION(array_in_frame, "push %rbp; mov %rsp,%rbp; mov %rsp,%rax; mov %rax,-8(%rbp); call leaf;"
                         "mov -8(%rbp),%rax; mov %rax,%rsp; leave; ret");
FUNCTION(realigned,
         "lea 8(%rsp),%r10; and $-32,%rsp; push -8(%r10); push %r10; call leaf; pop %r10;"
         "lea -8(%r10),%rsp; ret");
FUNCTION(pattern_in_constant, "movabs $0xc3268b48,%rax; ret");

// ---- Results and resolvers ----

FUNCTION(result_used, "ret");
FUNCTION(result_passed_on, "ret");
FUNCTION(result_ignored, "ret");
FUNCTION(passes_result_on, "push %rbx; call result_passed_on; pop %rbx; ret");
FUNCTION(uses_results, "call result_used; test %eax,%eax; call passes_result_on; mov %rax,%rbx;"
                       "call result_ignored; xor %eax,%eax; ret");
FUNCTION(resolves,
         "lea leaf(%rip),%rax; lea endbr(%rip),%rdx; cmove %rdx,%rax; lea leaf(%rip),%rdx; ret");
FUNCTION(saves_all, "mov %rdx,-8(%rsp); mov %rsi,%rax; ret");
FUNCTION(passes_on, "push %rax; call saves_all; pop %rcx; ret");
FUNCTION(reads_some,
         "push %rcx; xor %edx,%edx; cvtsi2sd %edi,%xmm0; js 1f; addsd %xmm1,%xmm0; 1: ret");
