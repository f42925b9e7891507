#include "shim/stacks/octave_runtime.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <memory>

#include "core/text.h"
#include "shim/platform/module_symbols.h"
#include "shim/platform/modules.h"

namespace cudawatch::hosts {
namespace {

// Octave 7 to 10. A function's name does not give what it returns, so another version must be checked by hand against
// Octave::Frame. The cxx11 in the name of backtrace_info does show that its strings and lists are laid out as ours.
constexpr std::array<std::string_view, 4> known_octaves{"liboctinterp.so.10", "liboctinterp.so.11",
                                                        "liboctinterp.so.12", "liboctinterp.so.13"};

// Each version has some of these: they call a MEX file's function, or an .oct file's.
constexpr std::array foreign_callers{
    "_Z8call_mexR19octave_mex_functionRK17octave_value_listi",
    "_ZN6octave8call_mexER19octave_mex_functionRK17octave_value_listi",
    "_ZN14octave_builtin7executeERN6octave14tree_evaluatorEiRK17octave_value_list",
    "_ZN6octave14tree_evaluator24execute_builtin_functionER14octave_builtiniRK17octave_value_list",
};

bool is_known_octave(std::string_view path) {
  const std::string name = text("{}.", base_name(path));
  return std::ranges::any_of(known_octaves,
                             [&](std::string_view known) { return name.starts_with(text("{}.", known)); });
}

size_t size_of_function(void* function) {
  Dl_info info{};
  void* symbol = nullptr;
  const bool found = dladdr1(function, &info, &symbol, RTLD_DL_SYMENT) != 0 && symbol != nullptr;
  return found ? static_cast<const ElfW(Sym)*>(symbol)->st_size : 0;
}

}  // namespace

bool Octave::bind(const std::string& path) {
  const ModuleSymbols own(path), global("");
  const bool has_all =
      (own.find(evaluator_, "_ZN6octave17__get_evaluator__Ev") ||
       own.find(evaluator_of_7_,
                "_ZN6octave17__get_evaluator__ERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE")) &&
      own.find(backtrace_, "_ZNK6octave14tree_evaluator14backtrace_infoB5cxx11Ev") &&
      (global.find(new_, "_Znwm") || own.find(new_, "_Znwm")) &&
      (global.find(delete_, "_ZdlPv") || own.find(delete_, "_ZdlPv"));
  const std::optional<LoadedModule> module = module_at(reinterpret_cast<uintptr_t>(backtrace_));
  if (!has_all || !module) return false;
  code_ = {module->begin, module->end};
  for (const char* name : foreign_callers) {
    if (void* function = nullptr; own.find(function, name)) {
      const auto start = reinterpret_cast<uintptr_t>(function);
      callers_.emplace_back(start, start + size_of_function(function));
    }
  }
  return !callers_.empty();
}

bool Octave::discover() {
  if (loaded() != nullptr) return true;
  const std::vector<std::string> paths = modules_named("liboctinterp");
  if (paths.empty()) return true;
  if (!is_known_octave(paths.front())) return false;
  auto found = std::make_unique<Octave>();
  if (!found->bind(paths.front())) return false;
  // Never freed: CUDA is called until the end.
  if (Octave* none = nullptr; loaded_.compare_exchange_strong(none, found.get())) std::ignore = found.release();
  return true;
}

bool Octave::calls_foreign_code_at(uintptr_t return_address) const {
  return std::ranges::any_of(
      callers_, [&](const Range& caller) { return caller.first < return_address && return_address <= caller.second; });
}

Octave::Frames Octave::backtrace() const {
  return backtrace_(evaluator_ != nullptr ? evaluator_() : evaluator_of_7_("cudawatch"));
}

}  // namespace cudawatch::hosts
