#pragma once
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/finding.h"
#include "core/journal/records.h"
#include "core/stack.h"

namespace cudawatch {

struct ProcessInfo {
  std::string run_id;  // shared by the processes of one `cudawatch run`, or of one preloaded process tree
  int64_t pid = 0;
  int64_t parent_pid = 0;
  std::string host;
  std::optional<int64_t> rank;   // from MPI's, Slurm's or torchrun's variables
  std::optional<int64_t> ranks;  // how many the job has
  std::vector<std::string> command;
  std::string directory;
  uint64_t started_unix_ns = 0;  // when it first used CUDA; every other time counts from here
  std::string identity;          // process_identity(pid) while it lives
  std::string dump_file;         // with --blame dump: where a GPU core dump would be, beside the journal
};

struct BlockMap {
  Moment moment = Moment::peak;
  uint64_t time_ns = 0;
  std::vector<BlockCell> cells;
};

struct ContextSnapshot {
  ContextRecord record;
  std::vector<Sample> timeline;  // in time order; each holds until the next
  std::vector<Sample> tensor_timeline;
  std::vector<BlockMap> block_maps;
};

struct KernelSnapshot {
  KernelRecord record;
  std::string symbol;  // as the driver names it; see kernel_name.h
};

struct Keeper {
  std::string phrase;
  bool through_graph = false;
};

enum class Ending {
  running,
  exited,  // exit handlers ran, so what is live has leaked
  killed,  // by a signal, abort, _exit or exec
};

// Everything in one journal. Every id in it is `none` where that is allowed, or valid: index with index_of().
struct Snapshot {
  ProcessInfo process;
  Ending ending = Ending::killed;
  int exit_status = 0;
  int signal = 0;  // that killed it, if that is known
  uint64_t duration_ns = 0;
  bool saw_wrappers = false;
  bool saw_cupti = false;
  bool follows_pools = false;
  // The file was cut short, or the disk filled. The findings say so, and a gate must not pass it.
  bool incomplete = false;

  std::vector<Module> modules;
  std::vector<HostFrame> host_frames;
  std::vector<Stack> stacks;
  std::vector<ContextSnapshot> contexts;
  std::vector<SiteRecord> sites;
  std::vector<SiteRecord> tensor_sites;
  std::map<StackId, Keeper> keepers;
  std::vector<AllocationRecord> allocations;  // live ones
  std::vector<KernelSnapshot> kernels;
  std::vector<ConfigurationRecord> configurations;
  std::vector<Finding> findings;  // those made in the program; rules/state_rules.h adds the rest
  std::vector<Finding> drafts;    // the reader moves those that hold to `findings`
  std::vector<StreamRecord> streams;
  std::vector<ThreadRecord> threads;
  std::vector<Pause> pauses;
  std::map<ScopeId, std::string> scopes;

  // Empty if it has been overwritten.
  std::string scope(ScopeId id) const { return scopes.contains(id) ? scopes.at(id) : std::string(); }
};

}  // namespace cudawatch
