#pragma once
// Finding the functions that ours stand in for. It may take the loader's lock, so hold none of ours.
#include <string_view>

namespace cudawatch {

using Dlsym = void* (*)(void* handle, const char* name);
Dlsym real_dlsym();

// The C library's function of that name, or another preloaded library's. It is looked up once.
void* next_function(void*& cached, const char* name);

// From libcuda.so.1, if the program has loaded it.
void* driver_symbol(const char* name);

// What a call by symbol would have reached without us: another tool's wrapper, or one of the loaded copies of the
// library whose name starts with `library`. `caller` may be null.
void* next_symbol(const char* name, std::string_view library, const void* caller);

// Whether dlsym(RTLD_DEFAULT) would have found the name for that caller without us.
bool is_visible_to(const char* name, const void* caller);

}  // namespace cudawatch
