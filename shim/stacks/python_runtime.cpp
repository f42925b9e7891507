#include "shim/stacks/python_runtime.h"

#include <atomic>
#include <memory>
#include <string_view>

#include "core/unicode.h"
#include "shim/platform/module_symbols.h"
#include "shim/platform/modules.h"

namespace cudawatch::hosts {
namespace {

struct Discovery {
  PythonRuntime runtime{};
  std::string problem;
};

constinit std::atomic<const Discovery*> discovery{nullptr};
constinit std::atomic<bool> global_scope_searched{false};

// A version number does not tell a free-threaded or a reference-tracing build; the code type's own fields do.
const PythonLayout* layout_for(std::string_view version, Object code_type, Object type_type) {
  for (const PythonLayout& layout : python_layouts) {
    if (version.starts_with(layout.version) && field<Object>(code_type, layout.type()) == type_type &&
        field<intptr_t>(code_type, layout.type_basic_size()) == layout.code.size) {
      return &layout;
    }
  }
  return nullptr;
}

bool find_symbols(PythonRuntime& runtime, const ModuleSymbols& symbols, std::string_view version) {
  Object type_type = nullptr;
  const bool complete = symbols.find(runtime.this_thread, "PyGILState_GetThisThreadState") &&
                        (symbols.find(runtime.is_finalizing, "Py_IsFinalizing") ||
                         symbols.find(runtime.is_finalizing, "_Py_IsFinalizing")) &&
                        symbols.find(runtime.hash, "PyObject_Hash") && symbols.find(runtime.code_type, "PyCode_Type") &&
                        symbols.find(runtime.string_type, "PyUnicode_Type") &&
                        symbols.find(runtime.bytes_type, "PyBytes_Type") && symbols.find(type_type, "PyType_Type") &&
                        runtime.api.find_in(symbols);
  const PythonLayout* layout = complete ? layout_for(version, runtime.code_type, type_type) : nullptr;
  if (!layout) return false;
  runtime.layout = *layout;
  runtime.layout_index = layout - python_layouts.data();
  return true;
}

void search_for_python(const ModuleSymbols& symbols) {
  const char* (*get_version)() = nullptr;
  if (!symbols.find(get_version, "Py_GetVersion")) return;
  std::string version = get_version();
  version = version.substr(0, version.find(' '));

  auto found = std::make_unique<Discovery>();
  if (!find_symbols(found->runtime, symbols, version)) {
    found->problem = "the frames of this build of Python " + version +
                     " cannot be read, so stacks show native frames only; CPython 3.10 to 3.14 is supported";
  }
  const Discovery* none = nullptr;
  const Discovery* kept = found.release();  // never freed: CUDA is called until the process ends
  if (!discovery.compare_exchange_strong(none, kept)) delete kept;
}

}  // namespace

std::string PythonRuntime::text_of(Object string) const {
  constexpr uint32_t kind_bits = 7, compact_bit = 8, ascii_bit = 16;
  const uint32_t state =
      is_a(string, string_type) ? field<uint32_t>(string, layout.string_state()) >> layout.string.kind_shift : 0;
  if (!(state & compact_bit)) return "<unknown>";

  const Object data = string + (state & ascii_bit ? layout.string.ascii_data : layout.string.compact_data);
  const size_t width = state & kind_bits;
  const auto length = field<size_t>(string, layout.length());
  std::string text;
  for (size_t i = 0; i < length; ++i) {
    const char32_t character = width == 1   ? field<uint8_t>(data, i)
                               : width == 2 ? field<uint16_t>(data, 2 * i)
                                            : field<uint32_t>(data, 4 * i);
    // Python stands these surrogates in for the bytes of a file name that is not UTF-8.
    if (character >= 0xdc80 && character <= 0xdcff) {
      text += static_cast<char>(character & 0xff);
    } else {
      append_utf8(text, character);
    }
  }
  return text;
}

std::span<const uint8_t> PythonRuntime::bytes_of(Object bytes) const {
  if (!is_a(bytes, bytes_type)) return {};
  return {reinterpret_cast<const uint8_t*>(bytes + layout.bytes_data()), field<size_t>(bytes, layout.length())};
}

const PythonRuntime* python_runtime() {
  const Discovery* found = discovery.load(std::memory_order_acquire);
  return found && found->problem.empty() ? &found->runtime : nullptr;
}

std::string discover_python() {
  // An interpreter linked into the program is there from the start; any other is a libpython.
  if (!global_scope_searched) {
    search_for_python(ModuleSymbols(""));
    global_scope_searched = true;
  }
  if (!discovery) {
    for (const std::string& path : modules_named("libpython")) search_for_python(ModuleSymbols(path));
  }
  const Discovery* found = discovery;
  return found ? found->problem : "";
}

}  // namespace cudawatch::hosts
