#include "shim/stacks/python_stack.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <utility>

#include "core/hash.h"
#include "core/libraries.h"
#include "shim/stacks/python_lines.h"
#include "shim/stacks/python_runtime.h"

namespace cudawatch::hosts {
namespace {

constexpr int max_frames = 256;
constexpr uintptr_t tag_bits = 7;

// PyTorch calls each layer through this method, whose first local is the layer. Its identity is learned on sight.
constexpr std::string_view layer_method = "_wrapped_call_impl";
constinit std::atomic<uint64_t> layer_method_identity = 0;

struct Top {
  Object frame = nullptr;
  Object cframe = nullptr;
};

// Where a frame stands. There is no code if Python's own tracebacks would leave the frame out.
struct Position {
  Object code = nullptr;
  int64_t instruction = 0;
};

// Finalisation frees a daemon thread's state under it, though not its frames. So what is read from the state is used
// only if finalisation had still not begun afterwards.
[[gnu::always_inline]] inline Top top_of_stack(const PythonRuntime& python, const ThreadLayout& layout) {
  const Object thread = python.this_thread();
  if (!thread || python.is_finalizing()) return {};
  Top top;
  if (layout.frame != absent) top.frame = field<Object>(thread, layout.frame);
  if (layout.cframe != absent) top.cframe = field<Object>(thread, layout.cframe);
  if (python.is_finalizing()) return {};
  if (layout.frame != absent || !top.cframe) return top;

  top.frame = field<Object>(top.cframe, layout.cframe_frame);  // the outermost cframe is part of the state
  return python.is_finalizing() ? Top{} : top;
}

[[gnu::always_inline]] inline bool is_placeholder(const PythonLayout& layout, Object frame) {
  return layout.model == FrameModel::entry_frame &&
         field<uint8_t>(frame, layout.frame.owner) >= first_placeholder_owner;
}

[[gnu::always_inline]] inline Object bytecode_of(const PythonLayout& layout, Object frame, Object code) {
  const uint32_t copy = layout.frame.tlbc_index == absent ? 0 : field<uint32_t>(frame, layout.frame.tlbc_index);
  if (copy == 0) return code + layout.code.size;
  // Another thread replaces the table when it outgrows it.
  for (;;) {
    const auto table = field<Object>(code, layout.code.tlbc);
    const auto bytecode = field<Object>(table, tlbc_entries + copy * sizeof(Object));
    if (table == field<Object>(code, layout.code.tlbc)) return bytecode;
  }
}

[[gnu::always_inline]] inline Position position_of(const PythonRuntime& python, const PythonLayout& layout,
                                                   Object frame) {
  if (is_placeholder(layout, frame)) return {};
  const auto code = reinterpret_cast<Object>(field<uintptr_t>(frame, layout.frame.code) & ~tag_bits);
  if (!code || field<Object>(code, layout.type()) != python.code_type) return {};
  if (layout.model == FrameModel::one_per_call) return {code, field<int32_t>(frame, layout.frame.instruction)};

  const int64_t instruction = (field<Object>(frame, layout.frame.instruction) - bytecode_of(layout, frame, code)) / 2;
  const bool started = instruction >= field<int32_t>(code, layout.code.first_traceable) ||
                       field<uint8_t>(frame, layout.frame.owner) == owned_by_generator;
  return started ? Position{code, instruction} : Position{};
}

[[gnu::cold]] uint64_t first_hash(const PythonRuntime& python, Object object) {
  const bool is_exact = python.is_a(object, python.string_type) || python.is_a(object, python.bytes_type);
  return is_exact ? python.hash(object) : reinterpret_cast<uintptr_t>(object);  // a subclass's could run Python code
}

// Of the str or bytes object at `offset` in the code. The object caches its hash, and every thread would store the same
// word there, so asking for it races with nothing.
[[gnu::always_inline]] inline uint64_t content_hash(const PythonRuntime& python, const PythonLayout& layout,
                                                    Object code, size_t offset) {
  const auto object = field<Object>(code, offset);
  const auto cached = field<intptr_t>(object, layout.cached_hash());
  return cached != -1 ? cached : first_hash(python, object);
}

// Made of contents alone: a freed code object's address, and those of its strings, are soon given to others.
[[gnu::always_inline]] inline uint64_t identity_of(const PythonRuntime& python, const PythonLayout& layout,
                                                   Object code) {
  const uint64_t file = content_hash(python, layout, code, layout.code.file);
  const uint64_t name = content_hash(python, layout, code, layout.code.name);
  const uint64_t lines = content_hash(python, layout, code, layout.code.line_table);
  return file ^ std::rotl(name, 21) ^ std::rotl(lines, 42) ^
         (uint64_t{field<uint32_t>(code, layout.code.first_line)} << 32);
}

// The identities of libraries' code objects, which spare most frames three strings in cold caches. From 3.12 a code
// object's serial number tells it from others that had its address. The user's code is left out, since the numbers
// start again when a host restarts Python, perhaps to run another script.
class KnownCode {
 public:
  [[gnu::always_inline]] uint64_t identity(const PythonRuntime& python, const PythonLayout& layout, Object code) {
    if (const uint32_t serial = serial_of(layout, code)) {
      const Entry& entry = entries_[serial % entries_.size()];
      const uint64_t known = entry.identity.load(std::memory_order_relaxed);
      if ((entry.check.load(std::memory_order_relaxed) ^ known) == tag_of(code, serial)) [[likely]]
        return known;
    }
    return identity_of(python, layout, code);
  }

  void add(const PythonLayout& layout, Object code, uint64_t identity) {
    const uint32_t serial = serial_of(layout, code);
    Entry& entry = entries_[serial % entries_.size()];
    entry.identity.store(identity, std::memory_order_relaxed);
    entry.check.store(tag_of(code, serial) ^ identity, std::memory_order_relaxed);
  }

 private:
  // The check depends on the identity, so an entry that is half written matches nothing.
  struct Entry {
    std::atomic<uint64_t> check, identity;
  };

  // 0 if it has none.
  [[gnu::always_inline]] static uint32_t serial_of(const PythonLayout& layout, Object code) {
    return layout.code.serial != absent ? field<uint32_t>(code, layout.code.serial) : 0;
  }
  static uint64_t tag_of(Object code, uint32_t serial) {
    return reinterpret_cast<uintptr_t>(code) ^ (uint64_t{serial} << 32);
  }

  std::array<Entry, 2048> entries_;
};
constinit KnownCode known_code{};

// Compiled for each layout, whose offsets are then constants. That halves the work for a frame.
template <size_t index>
StackKey key_in_layout(const PythonRuntime& python) {
  constexpr const PythonLayout& layout = python_layouts[index];
  const uint64_t layer_code = layer_method_identity.load(std::memory_order_relaxed);
  auto [frame, cframe] = top_of_stack(python, layout.thread);
  uint64_t frames = 0, layer = 0;
  Object anchor = layout.model != FrameModel::entry_frame ? cframe : nullptr;
  for (int depth = 0; frame && depth < max_frames; ++depth) {
    if (const Position at = position_of(python, layout, frame); at.code) {
      const uint64_t code = known_code.identity(python, layout, at.code);
      frames = mix(frames, code ^ static_cast<uint32_t>(at.instruction));
      if (code == layer_code) layer = mix(layer, field<uintptr_t>(frame, layout.frame.locals) & ~tag_bits);
    } else if (!anchor && is_placeholder(layout, frame)) {
      anchor = frame;
    }
    frame = field<Object>(frame, layout.frame.previous);
  }
  return {frames, layer, frames != 0 ? reinterpret_cast<uintptr_t>(anchor) : 0};
}

template <size_t... index>
constexpr auto key_functions(std::index_sequence<index...>) {
  return std::array{&key_in_layout<index>...};
}

HostFrame describe(const PythonRuntime& python, const Position& at) {
  const CodeLayout& layout = python.layout.code;
  const auto decode = python.layout.model == FrameModel::one_per_call ? line_in_310_table : line_in_location_table;
  return {.language = Language::python,
          .function = python.text_of(field<Object>(at.code, layout.name)),
          .file = python.text_of(field<Object>(at.code, layout.file)),
          .line = decode(python.bytes_of(field<Object>(at.code, layout.line_table)),
                         field<int32_t>(at.code, layout.first_line), std::max<int64_t>(at.instruction, 0))};
}

bool ends_group(const PythonLayout& layout, Object frame) {
  if (layout.model == FrameModel::one_per_call) return true;
  if (layout.model == FrameModel::entry_flag) return field<uint8_t>(frame, layout.frame.is_entry) != 0;
  return is_placeholder(layout, frame);
}

}  // namespace

StackKey python_key() noexcept {
  static constexpr auto by_layout = key_functions(std::make_index_sequence<python_layouts.size()>());
  const PythonRuntime* python = python_runtime();
  return python ? by_layout[python->layout_index](*python) : StackKey();
}

const void* python_frame() noexcept {
  const PythonRuntime* python = python_runtime();
  return python ? top_of_stack(*python, python->layout.thread).frame : nullptr;
}

uint64_t innermost_layer() noexcept {
  const PythonRuntime* python = python_runtime();
  if (!python) return 0;
  Object frame = top_of_stack(*python, python->layout.thread).frame;
  for (int depth = 0; frame && depth < max_frames; ++depth) {
    const Position at = position_of(*python, python->layout, frame);
    if (at.code &&
        identity_of(*python, python->layout, at.code) == layer_method_identity.load(std::memory_order_relaxed))
      return field<uintptr_t>(frame, python->layout.frame.locals) & ~tag_bits;
    frame = field<Object>(frame, python->layout.frame.previous);
  }
  return 0;
}

std::vector<PythonGroup> python_groups() {
  const PythonRuntime* python = python_runtime();
  if (!python) return {};
  const PythonLayout& layout = python->layout;
  auto [frame, cframe] = top_of_stack(*python, layout.thread);

  std::vector<PythonGroup> groups;
  PythonGroup group;
  for (int depth = 0; frame && depth < max_frames; ++depth) {
    if (const Position at = position_of(*python, layout, frame); at.code) {
      const HostFrame& described = group.frames.emplace_back(describe(*python, at));
      const uint64_t identity = identity_of(*python, layout, at.code);
      if (described.function.ends_with(layer_method)) layer_method_identity = identity;
      if (library_of_host_frame(described) != Library::program) known_code.add(layout, at.code, identity);
    }
    const Object previous = field<Object>(frame, layout.frame.previous);
    if (ends_group(layout, frame)) {
      const bool by_cframe = layout.model != FrameModel::entry_frame;
      group.anchor = reinterpret_cast<uintptr_t>(by_cframe ? cframe : frame);
      if (by_cframe && cframe && previous) cframe = field<Object>(cframe, layout.thread.cframe_previous);
      groups.push_back(std::move(group));
      group = {};
    }
    frame = previous;
  }
  if (!group.frames.empty()) groups.push_back(std::move(group));
  return groups;
}

// It is the first local of the outermost frame.
Object python_thread_object() {
  const PythonRuntime* python = python_runtime();
  if (!python) return nullptr;
  const FrameLayout& layout = python->layout.frame;
  Object outermost = nullptr;
  for (Object frame = top_of_stack(*python, python->layout.thread).frame; frame;
       frame = field<Object>(frame, layout.previous)) {
    if (position_of(*python, python->layout, frame).code) outermost = frame;
  }
  if (!outermost) return nullptr;
  const HostFrame start = describe(*python, position_of(*python, python->layout, outermost));
  if (!start.function.ends_with("_bootstrap") || !start.file.ends_with("/threading.py")) return nullptr;
  return reinterpret_cast<Object>(field<uintptr_t>(outermost, layout.locals) & ~tag_bits);
}

}  // namespace cudawatch::hosts
