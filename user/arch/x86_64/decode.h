// What the files of this folder share of the decoder.
#pragma once

#include <Zydis/Zydis.h>
#include <stdint.h>

// The `enum cpu_register` of which `reg` is the whole or a part, or CPU_NO_REGISTER.
uint8_t general_register(ZydisRegister reg);
