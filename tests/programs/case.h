// A case is a small program with one bug: `PROGRAM NAME` runs it, and `PROGRAM NAME fixed` its corrected twin.
// The `//!` lines above it say what cudawatch must report; docs/testing.md lists them.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

#include "tests/sim/simulator.h"

constexpr size_t KiB = 1024, MiB = 1024 * KiB, GiB = 1024 * MiB;

using CaseFunction = void (*)(bool fixed);

inline std::map<std::string, CaseFunction>& all_cases() {
  static std::map<std::string, CaseFunction> cases;
  return cases;
}

#define CASE(name)                                                           \
  static void name(bool);                                                    \
  static const bool name##_listed = all_cases().emplace(#name, name).second; \
  static void name([[maybe_unused]] bool fixed)

// The word after the case's name, and the program's own path.
inline const char* case_argument = "";
inline const char* program_path = "";

inline long case_number() { return std::atol(case_argument); }

// A case states what CUDA returns. That holds the simulator to the GPU, and cudawatch to doing no harm.
inline bool holds(long long got, long long expected, const char* what, const char* file, int line) {
  if (got != expected)
    std::fprintf(stderr, "%s:%d: unexpected: %s is %lld, not %lld\n", file, line, what, got, expected);
  return got == expected;
}

// Carries on after a mismatch, so that one run on a GPU shows them all.
#define EXPECT(value, expected) holds((long long)(value), (long long)(expected), #value, __FILE__, __LINE__)
#define OK(call) holds((long long)(call), 0, #call, __FILE__, __LINE__)
