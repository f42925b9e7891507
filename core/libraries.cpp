#include "core/libraries.h"

#include "core/hash.h"
#include "core/text.h"

namespace cudawatch {
namespace {

enum class Role { plain, nvidia, framework };

struct LibraryInfo {
  Library library;
  std::string_view name;  // a framework's enters a topic, and so is frozen
  Role role = Role::plain;
  std::string_view release = "call the library's own destroy or shutdown function on what this call made";
};

constexpr LibraryInfo libraries[] = {
    {Library::program, "the program"},
    {Library::cublas, "cuBLAS", Role::nvidia, "call cublasDestroy on each handle"},
    {Library::cufft, "cuFFT", Role::nvidia, "call cufftDestroy on each plan"},
    {Library::cudnn, "cuDNN", Role::nvidia, "call cudnnDestroy on each handle"},
    {Library::nccl, "NCCL", Role::nvidia, "call ncclCommDestroy on each communicator"},
    {Library::cusolver, "cuSOLVER", Role::nvidia, "call cusolverDnDestroy or cusolverSpDestroy on each handle"},
    {Library::cusparse, "cuSPARSE", Role::nvidia, "call cusparseDestroy on each handle"},
    {Library::curand, "cuRAND", Role::nvidia, "call curandDestroyGenerator on each generator"},
    {Library::pytorch, "PyTorch", Role::framework},
    {Library::cupy, "CuPy", Role::framework},
    {Library::jax, "JAX", Role::framework},
    {Library::rmm, "RMM", Role::framework},
    {Library::matlab, "MATLAB", Role::framework},
    {Library::tensorflow, "TensorFlow", Role::framework},
    {Library::other, "other libraries"},
    {Library::tensorrt, "TensorRT", Role::nvidia, "delete each execution context, engine and runtime"},
    {Library::cutensor, "cuTENSOR", Role::nvidia,
     "call cutensorDestroyPlan on each plan, and cutensorDestroy on each handle"},
    {Library::npp, "NPP", Role::nvidia, "call nppiFree or nppsFree on each buffer"},
    {Library::nvjpeg, "nvJPEG", Role::nvidia,
     "call nvjpegJpegStateDestroy on each state, and nvjpegDestroy on each handle"},
    {Library::nvshmem, "NVSHMEM", Role::nvidia, "call nvshmem_free on each buffer, and then nvshmem_finalize"},
    {Library::cufile, "cuFile", Role::nvidia, "call cuFileBufDeregister on each buffer, and then cuFileDriverClose"},
    {Library::triton, "Triton"},
    {Library::cuda, "CUDA"},
    {Library::system, "system"},
    {Library::interpreter, "interpreter"},
    {Library::binding, "binding"},
};

// A newer cudawatch's journal may name an owner that this one lacks.
LibraryInfo library_info(Library library) {
  for (const LibraryInfo& info : libraries) {
    if (info.library == library) return info;
  }
  return {library, "unknown"};
}

struct Pattern {
  std::string_view part;
  Library library;
};

// Matched against the start of a module's file name, in order.
constexpr Pattern module_names[] = {
    {"libcublas", Library::cublas},
    {"libcufft", Library::cufft},
    {"libcudnn", Library::cudnn},
    {"libnccl", Library::nccl},
    {"libcusolver", Library::cusolver},
    {"libcusparse", Library::cusparse},
    {"libcurand", Library::curand},
    {"libcuda.", Library::cuda},
    {"libcudart", Library::cuda},
    {"libcupti", Library::cuda},
    {"libnvidia-", Library::cuda},
    {"libtorch", Library::pytorch},
    {"libc10", Library::pytorch},
    {"librmm", Library::rmm},
    {"libtensorflow", Library::tensorflow},
    {"xla_cuda_plugin", Library::jax},
    {"libmwgpu", Library::matlab},
    {"libmw", Library::interpreter},
    {"libJCu", Library::binding},
    {"libJNv", Library::binding},
    {"libffi", Library::binding},
    {"_ctypes", Library::binding},
    {"_cffi_backend", Library::binding},
    {"libpython", Library::interpreter},
    {"python3", Library::interpreter},
    {"libjvm.", Library::interpreter},
    {"libjli.", Library::interpreter},
    {"libjava.", Library::interpreter},
    {"liboctave", Library::interpreter},
    {"liboctinterp", Library::interpreter},
    {"octave-", Library::interpreter},
    {"libc.so", Library::system},
    {"libc-", Library::system},
    {"libpthread", Library::system},
    {"libdl.", Library::system},
    {"ld-", Library::system},
    {"libstdc++", Library::system},
    {"libc++", Library::system},
    {"libgcc_s", Library::system},
    {"libgomp", Library::system},
    {"linux-vdso", Library::system},
    {"libcutensor", Library::cutensor},
    {"libnvinfer", Library::tensorrt},
    {"libnpp", Library::npp},
    {"libnvjpeg", Library::nvjpeg},
    {"libnvshmem", Library::nvshmem},
    {"libcufile", Library::cufile},
    {"__triton_launcher", Library::triton},
    {"cuda_utils.", Library::triton},
    {"libucp.", Library::other},
    {"libuct", Library::other},
    {"libmpi.", Library::other},
};

// Matched against the path below a Python installation's packages folder.
constexpr Pattern packages[] = {
    {"torch", Library::pytorch}, {"triton/", Library::triton},  {"cupy", Library::cupy},
    {"jax", Library::jax},       {"rmm/", Library::rmm},        {"tensorflow", Library::tensorflow},
    {"cuda/", Library::binding}, {"pycuda/", Library::binding},
};

constexpr Pattern symbols[] = {
    {"cublas", Library::cublas},     {"cufft", Library::cufft},       {"cudnn", Library::cudnn},
    {"cusolver", Library::cusolver}, {"cusparse", Library::cusparse}, {"curand", Library::curand},
    {"nccl", Library::nccl},         {"cuda", Library::cuda},
};

constexpr Pattern symbol_prefixes[] = {
    {"libcudart_static_", Library::cuda},
    {"__cudart", Library::cuda},
    {"cudart::", Library::cuda},
    {"__cuda", Library::cuda},
    {"__device_stub_", Library::cuda},
    {"__wrapper__device_stub", Library::cuda},
    {"nvtxMem", Library::cuda},
    {"thrust::", Library::cuda},
    {"cub::", Library::cuda},
    {"std::", Library::system},
    {"__gnu_cxx::", Library::system},
    {"rmm::", Library::rmm},
};

Library match_start(std::string_view value, std::span<const Pattern> patterns) {
  for (const Pattern& pattern : patterns) {
    if (value.starts_with(pattern.part)) return pattern.library;
  }
  return Library::program;
}

// Inductor's cache may be anywhere, but a file in it is "c" and a digest, in a folder named by the digest's start.
bool is_compiled_by_torch(std::string_view path) {
  constexpr size_t name_length = 52;
  const std::string_view name = base_name(path);
  return path.starts_with("<eval_with_key>") || (name.starts_with('c') && name.find('.') == name_length &&
                                                 path.ends_with(text("/{}/{}", name.substr(1, 2), name)));
}

Library library_of_python_path(std::string_view path) {
  if (is_compiled_by_torch(path)) return Library::pytorch;
  for (const std::string_view folder : {"/site-packages/", "/dist-packages/"}) {
    const size_t at = path.rfind(folder);
    if (at == std::string_view::npos) continue;
    const Library known = match_start(path.substr(at + folder.size()), packages);
    return known == Library::program ? Library::other : known;
  }
  return contains(path, "/lib/python3") || contains(path, "/lib64/python3") ? Library::interpreter : Library::program;
}

constexpr bool has_owner_slot(Library library) { return static_cast<size_t>(library) < owner_slots; }

}  // namespace

std::string_view name_of(Library library) { return library_info(library).name; }
bool is_framework(Library library) { return library_info(library).role == Role::framework; }
bool is_nvidia_library(Library library) { return library_info(library).role == Role::nvidia; }

std::string_view item_of(Library pool) {
  if (pool == Library::pytorch || pool == Library::tensorflow) return "tensor";
  return is_framework(pool) ? "array" : "suballocation";
}

FrameRole role_of(const HostFrame& frame) {
  if (is_compiled_by_torch(frame.file)) return FrameRole::compiled;
  const bool builds_layer = (frame.function.ends_with("__init__") || frame.function.ends_with("_apply")) &&
                            contains(frame.file, "/torch/nn/modules/");
  return builds_layer ? FrameRole::layer_constructor : FrameRole::host;
}

std::string_view release_advice(Library library) { return library_info(library).release; }

Library library_of_module(std::string_view path) {
  const Library named = match_start(base_name(path), module_names);
  if (named != Library::program) return named;
  if (base_name(path) == "java" || base_name(path) == "python" || base_name(path) == "MATLAB") {
    return Library::interpreter;
  }
  return library_of_python_path(path);
}

Library library_of_host_frame(const HostFrame& frame) {
  if (frame.language == Language::python) {
    // Libraries make functions from strings. The top level of one is the user's, as with `python -c`.
    const bool is_generated = frame.file == "<string>" && frame.function != "<module>";
    return is_generated || frame.file.starts_with("<frozen ") ? Library::interpreter
                                                              : library_of_python_path(frame.file);
  }
  if (frame.language == Language::octave) {
    const bool is_octaves_own = contains(frame.file, "/share/octave/") && !contains(frame.file, "/packages/");
    return is_octaves_own ? Library::interpreter : Library::program;
  }
  constexpr Pattern java_packages[] = {{"jcuda.driver.", Library::binding}, {"jcuda.runtime.", Library::binding},
                                       {"jcuda.jcu", Library::binding},     {"java.", Library::interpreter},
                                       {"jdk.", Library::interpreter},      {"sun.", Library::interpreter}};
  return match_start(frame.function, java_packages);
}

Library library_of_symbol(std::string_view function, std::string_view file) {
  if (contains(file, "/include/c++/")) return Library::system;
  if (contains(file, "/include/rmm/")) return Library::rmm;
  if (contains(file, ".cudafe1.") || contains(file, "/include/crt/") || contains(file, "/include/cccl/") ||
      base_name(file) == "cuda_runtime.h") {
    return Library::cuda;
  }
  if (function == "_start") return Library::system;
  if (function.starts_with("void ")) function.remove_prefix(5);
  if (const Library known = match_start(function, symbol_prefixes); known != Library::program) return known;
  // NVIDIA's archives carry no line tables, and their functions are C: a user's cudaCheck() or cuda_step() is neither.
  if (!file.empty() || contains(function, "(")) return Library::program;
  for (const Pattern& pattern : symbols) {
    const size_t next = pattern.part.size();
    if (function.starts_with(pattern.part) && function.size() > next && function[next] >= 'A' &&
        function[next] <= 'Z') {
      return pattern.library;
    }
  }
  return Library::program;
}

Origin origin_of(std::span<const OwnedFrame> frames) {
  Origin origin;
  bool reached_user = false, reached_host = false;
  uint64_t whole = 0;
  for (const OwnedFrame& frame : frames) {
    whole = mix(whole, frame.identity);
    if (frame.library != Library::system)
      origin.is_callback = frame.library == Library::cuda && &frame != frames.data();
    if (!reached_user && frame.library != Library::program && frame.role != FrameRole::native) {
      ++origin.host_frames;
      origin.is_compiled = origin.is_compiled || frame.role == FrameRole::compiled;
      origin.builds_layer = origin.builds_layer || frame.role == FrameRole::layer_constructor;
    }
    reached_host = reached_host || frame.role != FrameRole::native;
    if (frame.library == Library::program) {
      if (reached_host && frame.role == FrameRole::native) origin.has_native_user_beyond_host = true;
      if (!reached_user) origin.call_site = frame.identity;
      origin.call_path = mix(origin.call_path, frame.identity);
      reached_user = true;
    } else if (!reached_user && has_owner_slot(frame.library) && origin.framework == Library::program) {
      if (is_framework(frame.library)) origin.framework = frame.library;
      // cuSOLVER owns what it has cuBLAS allocate, but a framework or another package does not.
      const bool wraps_only = is_framework(frame.library) || frame.library == Library::other;
      if (!wraps_only || origin.owner == Library::program) origin.owner = frame.library;
    }
  }
  origin.has_users_code = reached_user;
  if (!reached_user) origin.call_site = origin.call_path = whole;
  return origin;
}

}  // namespace cudawatch
