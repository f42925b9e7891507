#pragma once
#include <cstdint>
#include <span>
#include <string_view>

#include "core/stack.h"

namespace cudawatch {

// Journals count memory in this many slots, so a new owner leaves their layout as it is.
constexpr size_t owner_slots = 32;

// Whose code a frame is. Journals store the owners' numbers: a new one goes after the last owner, here and in the
// table in libraries.cpp.
enum class Library : uint32_t {
  program,  // the user's own code
  cublas,
  cufft,
  cudnn,
  nccl,
  cusolver,
  cusparse,
  curand,
  pytorch,
  cupy,
  jax,
  rmm,
  matlab,
  tensorflow,
  other,  // any other installed package
  tensorrt,
  cutensor,
  npp,
  nvjpeg,
  nvshmem,
  cufile,
  triton,
  // The rest only pass calls on, and never own memory.
  cuda = owner_slots,
  system,
  interpreter,
  binding,  // JCuda, cuda-python, ctypes
};

// "cuBLAS", "PyTorch", "the program".
std::string_view name_of(Library library);

// True for libraries that keep a pool of device memory by design.
bool is_framework(Library library);

// What a pool hands out: "tensor", "array", or "suballocation" for the program's own.
std::string_view item_of(Library pool);

// NVIDIA's libraries may rely on how the driver lays out their own buffers, and the user could mend nothing there.
bool is_nvidia_library(Library library);

// What gives back the memory that a library allocated, as in "call cufftDestroy on each plan".
std::string_view release_advice(Library library);

Library library_of_module(std::string_view path);
Library library_of_host_frame(const HostFrame& frame);

// For code linked or inlined into the user's module, such as static cudart and RMM's headers. Needs symbols.
Library library_of_symbol(std::string_view function, std::string_view file);

enum class FrameRole { native, host, compiled, layer_constructor };
FrameRole role_of(const HostFrame& frame);

struct OwnedFrame {
  Library library = Library::program;
  uint64_t identity = 0;  // equal for frames at the same place
  FrameRole role = FrameRole::native;
};

// Who asked for what a stack did.
struct Origin {
  uint64_t call_site = 0;                // equal for stacks with the same innermost frame in the user's code
  uint64_t call_path = 0;                // equal for stacks whose frames in the user's code are all the same
  Library owner = Library::program;      // the library that the user's code or a framework called
  Library framework = Library::program;  // the framework between the call and the user's code, if any
  bool is_callback = false;              // the thread is the driver's own
  bool has_users_code = false;
  bool has_native_user_beyond_host = false;  // as where the user's C++ calls Python
  // Between the call and the user's code.
  uint32_t host_frames = 0;
  bool is_compiled = false;  // by torch.compile
  bool builds_layer = false;
};

// `frames` are innermost first.
Origin origin_of(std::span<const OwnedFrame> frames);

}  // namespace cudawatch
