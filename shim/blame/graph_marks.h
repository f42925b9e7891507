#pragma once
#include "core/options.h"
#include "shim/platform/locked.h"
#include "shim/track/captures.h"
#include "shim/track/graph_nodes.h"

namespace cudawatch {

// Progress marks inside graphs. They are in the program's graph only while the driver makes or updates an executable
// from it, when no other thread may use it. So the program never sees them, and its nodes' handles work on the
// executable as they would unwatched.
class GraphMarks {
 public:
  // The nodes that were added, each with the program's node that it follows.
  using Added = std::vector<std::pair<CUgraphNode, CUgraphNode>>;

  struct Marked {
    std::shared_ptr<const GraphProgress> progress;
    CUcontext context = nullptr;
    CUdeviceptr counters = 0;
  };
  struct Attempt {
    Marked marked;
    Added added;
  };

  GraphMarks(Blame blame, const Captures& captures) : blame_(blame), captures_(captures) {}

  void on(const event::ContextOpened& opened);

  Attempt before(Call& call, const event::Instantiate& instantiate);
  void after(Call& call, const event::Instantiate& instantiate, const Attempt& attempt);

  // The driver takes an update only from a graph of the executable's shape, marks included.
  Added before(Call& call, const event::UpdateExecutable& update);
  static void after(Call& call, const event::UpdateExecutable& update, const Added& added);

  void before(Call&, const event::DestroyExecutable& destroy) { marked_.lock()->erase(destroy.executable); }

 private:
  struct Counters;
  struct OfContext;

  std::string_view obstacle_to(const event::Instantiate& instantiate, const LiveContext* context) const;
  static bool add(const Marked& marked, CUgraph graph, const SortedNodes& nodes, Added& added);
  static void remove(const Added& added);

  const Blame blame_;
  const Captures& captures_;
  Locked<std::unordered_map<CUgraphExec, Marked>> marked_;
};

}  // namespace cudawatch
