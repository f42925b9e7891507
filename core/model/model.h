#pragma once
#include "core/model/finding_log.h"
#include "core/model/kernel_table.h"
#include "core/model/memory.h"

namespace cudawatch {

// All that is known about one process. Each part is thread-safe.
struct Model {
  Model(const std::string& folder, const ProcessInfo& process, FindingLog::Announce announce = {},
        Journal::OnWriteError on_write_error = {})
      : journal(folder, process, std::move(on_write_error)),
        stacks(journal, note_cap_reached()),
        scopes(journal),
        findings(journal, stacks, scopes, std::move(announce)),
        contexts(journal, note_cap_reached()),
        kernels(journal, note_cap_reached()),
        memory(journal, stacks, scopes, note_cap_reached()) {}

  Journal journal;
  StackTable stacks;
  ScopeTable scopes;
  FindingLog findings;
  ContextTable contexts;
  KernelTable kernels;
  Memory memory;

 private:
  caps::OnDrop note_cap_reached() {
    return [this](std::string_view what, size_t cap) { findings.note_cap_reached(what, cap); };
  }
};

}  // namespace cudawatch
