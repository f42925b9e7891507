#include "shim/checks/guard/framework_caches.h"

#include "core/framework_caches.h"
#include "core/topics.h"

namespace cudawatch {
namespace {

struct CacheNote {
  Library framework;
  SkipReason note;
};

constexpr CacheNote cache_note(Library framework, std::string_view topic, std::string_view hint) {
  return {
      framework,
      {topic, "guarded buffer", "guarded buffers",
       "may have held many arrays from a framework's cache, where --guard sees no overrun from one to the next", hint}};
}

constexpr CacheNote cache_notes[] = {
    cache_note(Library::pytorch, topics::guard_cache_pytorch, "for PyTorch, set PYTORCH_NO_CUDA_MEMORY_CACHING=1"),
    cache_note(Library::jax, topics::guard_cache_jax, "for JAX, set XLA_PYTHON_CLIENT_ALLOCATOR=platform"),
    cache_note(Library::tensorflow, topics::guard_cache_tensorflow, "for TensorFlow, set TF_GPU_ALLOCATOR=cuda_malloc"),
    cache_note(Library::cupy, topics::guard_cache_cupy,
               "for CuPy, call cupy.cuda.set_allocator(None), if the program does not"),
    cache_note(Library::rmm, topics::guard_cache_rmm,
               "for RMM, use a cuda_memory_resource with no pool, if the program does not"),
    cache_note(Library::matlab, topics::guard_cache_matlab,
               "for MATLAB, set gpuDevice's CachePolicy to \"minimum\", if it is not"),
};

const SkipReason* cache_note_of(Library owner) {
  if (is_cache_off(owner)) return nullptr;
  for (const CacheNote& each : cache_notes) {
    if (each.framework == owner) return &each.note;
  }
  return nullptr;
}

}  // namespace

const SkipReason* FrameworkCaches::note_for(Library owner) {
  if (!is_framework(owner)) return nullptr;
  const auto notes = notes_.lock();
  const auto [known, is_new] = notes->try_emplace(owner);
  if (is_new) known->second = cache_note_of(owner);
  return known->second;
}

}  // namespace cudawatch
