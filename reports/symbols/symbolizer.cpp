#include "reports/symbols/symbolizer.h"

#include "core/hash.h"
#include "core/text.h"

namespace cudawatch {

Symbolizer::Stacks::Stacks(Symbolizer& symbolizer, const Snapshot& snapshot)
    : shared_(symbolizer),
      snapshot_(snapshot),
      modules_(snapshot.modules.size()),
      host_places_(snapshot.host_frames.size()),
      stacks_(snapshot.stacks.size()),
      is_of_suballocation_(snapshot.stacks.size()) {
  for (const SiteRecord& site : snapshot.tensor_sites) {
    if (site.owner == Library::program && site.stack != StackId::none)
      is_of_suballocation_[index_of(site.stack)] = true;
  }
}

ModuleSymbols& Symbolizer::Stacks::module(ModuleId id) {
  ModuleSymbols*& known = modules_[index_of(id)];
  if (known == nullptr) {
    const Module& module = snapshot_.modules[index_of(id)];
    std::unique_ptr<ModuleSymbols>& symbols = shared_.modules_[{module.path, module.build_id}];
    const uint64_t ended = snapshot_.process.started_unix_ns + snapshot_.duration_ns;
    if (!symbols) symbols = std::make_unique<ModuleSymbols>(module, shared_.folders_, ended);
    known = symbols.get();
  }
  return *known;
}

const PlaceRef& Symbolizer::Stacks::host_place(HostFrameId id) {
  PlaceRef& known = host_places_[index_of(id)];
  if (known) return known;
  const HostFrame& frame = snapshot_.host_frames[index_of(id)];
  PlaceRef& place = shared_.host_places_[hash_bytes(frame.function, hash_bytes(frame.file, frame.line))];
  if (!place) {
    place = std::make_shared<const Place>(Place{.function = printable(frame.function),
                                                .file = printable(frame.file),
                                                .line = frame.line,
                                                .language = frame.language,
                                                .library = library_of_host_frame(frame)});
  }
  return known = place;
}

const StackRef& Symbolizer::Stacks::operator[](StackId id) {
  if (id == StackId::none) return empty_stack();
  StackRef& known = stacks_[index_of(id)];
  if (known) return known;

  std::vector<PlaceRef> places;
  for (const Frame& frame : snapshot_.stacks[index_of(id)]) {
    if (frame.host != HostFrameId::none) {
      places.push_back(host_place(frame.host));
    } else if (frame.module != ModuleId::none) {
      const std::vector<PlaceRef>& found = module(frame.module).places_at(frame.address);
      places.insert(places.end(), found.begin(), found.end());
    } else {
      // Code outside every module was generated at run time.
      static const PlaceRef generated = std::make_shared<const Place>(Place{.library = Library::interpreter});
      places.push_back(generated);
    }
  }
  const bool is_of_suballocation = is_of_suballocation_[index_of(id)];
  uint64_t key = is_of_suballocation ? 1 : 0;
  for (const PlaceRef& place : places) key = mix(key, reinterpret_cast<uintptr_t>(place.get()));
  StackRef& stack = shared_.stacks_[key];
  if (!stack) stack = std::make_shared<const CallStack>(places, is_of_suballocation);
  return known = stack;
}

std::vector<std::string> Symbolizer::problems() const {
  std::vector<std::string> sentences;
  // The user's own modules come first, since a report may show only a few.
  for (bool users : {true, false}) {
    for (const auto& [key, symbols] : modules_) {
      // The driver's and the system's frames are folded, so their names are not missed.
      if (symbols->library() >= Library::cuda) continue;
      if (symbols->problem().empty() || (symbols->library() == Library::program) != users) continue;
      sentences.push_back(text("{} {}", symbols->path(), symbols->problem()));
    }
  }
  return sentences;
}

}  // namespace cudawatch
