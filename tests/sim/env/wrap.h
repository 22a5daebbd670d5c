/* For a function that CMakeLists.txt gives to the linker's --wrap: calls from other files go to
 * wrap_NAME, which may call real_NAME. */
#pragma once

#define SIM_WRAP(name)                                     \
    __typeof__(name) real_##name __asm__("__real_" #name); \
    __typeof__(name) wrap_##name __asm__("__wrap_" #name)
