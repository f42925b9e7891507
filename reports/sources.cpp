#include "reports/sources.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "core/text.h"
#include "reports/files.h"

namespace cudawatch {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t max_source_bytes = 8 * MiB;
constexpr uint32_t lines_around = 3;
constexpr size_t max_line_bytes = 200;

// A journal can name any file, and a page gets shared, so only source code is quoted.
bool is_source(const fs::path& file) {
  constexpr std::array extensions{".c",    ".cc",  ".cpp",   ".cxx", ".cu",  ".cuh", ".h",   ".hh",
                                  ".hpp",  ".hxx", ".inl",   ".py",  ".pyx", ".f",   ".f90", ".rs",
                                  ".java", ".kt",  ".scala", ".go",  ".jl",  ".cuf"};
  return std::find(extensions.begin(), extensions.end(), lowercase(file.extension().native())) != extensions.end();
}

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool leads_out(const fs::path& relative) { return relative.empty() || *relative.begin() == ".."; }

std::string shown_line(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  std::string spaced;
  for (char c : line.substr(0, 2 * max_line_bytes)) spaced += c == '\t' ? std::string(4, ' ') : std::string(1, c);
  return clipped(printable(spaced), max_line_bytes);
}

}  // namespace

std::string default_source_root() {
  for (const char* variable : {"GITHUB_WORKSPACE", "CI_PROJECT_DIR"}) {
    if (const char* folder = std::getenv(variable); folder != nullptr && *folder != '\0') return folder;
  }
  std::error_code error;
  const fs::path here = fs::current_path(error);
  for (fs::path folder = here; folder.has_relative_path(); folder = folder.parent_path()) {
    if (fs::exists(folder / ".git", error)) return folder;
  }
  return here;
}

Sources::Sources(const std::string& root) {
  std::error_code ignored;
  root_ = fs::weakly_canonical(fs::absolute(root.empty() ? "." : root, ignored), ignored);
}

std::string Sources::search(const std::string& file) const {
  const fs::path path = fs::path(file).lexically_normal();
  if (path.is_absolute() && is_file(path)) {
    std::error_code ignored;
    const fs::path relative = fs::canonical(path, ignored).lexically_relative(root_);
    if (!leads_out(relative)) return relative;
  }
  // The longest ending of the path that the repository has. Java gives only the package's part of a path.
  for (auto part = path.begin(); part != path.end(); ++part) {
    fs::path ending;
    for (auto rest = part; rest != path.end(); ++rest) ending /= *rest;
    if (ending.is_absolute() || leads_out(ending)) continue;
    for (const char* folder : {"", "src", "src/main/java", "src/test/java"}) {
      if (*folder != '\0' && path.extension() != ".java") break;
      const fs::path candidate = fs::path(root_) / folder / ending;
      std::error_code ignored;
      // A file that is here, outside the repository, may only share its name with the one inside.
      const bool differs =
          path.is_absolute() && is_file(path) && fs::file_size(path, ignored) != fs::file_size(candidate, ignored);
      if (is_file(candidate) && !differs) return folder / ending;
    }
  }
  return {};
}

const std::string& Sources::relative_path(const std::string& file) {
  const auto [entry, added] = found_.try_emplace(file);
  if (added && !file.empty()) entry->second = printable(search(file));
  return entry->second;
}

const Place* Sources::place_in_repository(const CallStack& stack) {
  for (const StackFrame& frame : stack.from_site()) {
    if (frame.is_users() && frame.place->line != 0 && !relative_path(frame.place->file).empty())
      return frame.place.get();
  }
  return nullptr;
}

std::optional<Excerpt> Sources::excerpt(const Place& place) {
  if (place.line == 0 || !is_source(place.file)) return std::nullopt;
  const std::string& relative = relative_path(place.file);
  const Descriptor file = open_regular_file(relative.empty() ? place.file : text("{}/{}", root_, relative));
  if (!file) return std::nullopt;
  std::string content;
  try {
    content = read_all(file.get(), place.file, max_source_bytes);
  } catch (const FileError&) {
    return std::nullopt;
  }

  Excerpt excerpt{.first_line = std::max(place.line, lines_around + 1) - lines_around};
  std::string_view rest = content;
  for (uint64_t number = 1; !rest.empty() && number <= uint64_t{place.line} + lines_around; ++number) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    if (number >= excerpt.first_line) excerpt.lines.push_back(shown_line(line));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
  if (excerpt.first_line + excerpt.lines.size() <= place.line) return std::nullopt;
  return excerpt;
}

}  // namespace cudawatch
