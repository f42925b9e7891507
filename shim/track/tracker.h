#pragma once
#include "shim/stacks/stacks.h"
#include "shim/track/allocations.h"
#include "shim/track/contexts.h"
#include "shim/track/graphs.h"
#include "shim/track/launches.h"
#include "shim/track/own_pools.h"
#include "shim/track/pool_contents.h"
#include "shim/track/streams.h"

namespace cudawatch {

// The parts that follow what the program does, and keep the model in step with it. They judge nothing.
struct Tracker {
  Tracker(Model& into, const Options& options, Contexts::Listeners listeners)
      : model(into),
        contexts(into, options, registry, std::move(listeners)),
        pool_contents(into, options.pools, stacks, captures, contexts),
        own_pools(into.memory, options.pools, pool_contents) {}

  Model& model;
  Registry registry;
  Captures captures;
  Stacks stacks{model};
  Scopes scopes{model.scopes};
  Contexts contexts;
  Streams streams{model, registry};
  Kernels kernels{model};
  Launches launches{model, captures, kernels};
  Graphs graphs{model, registry, captures, contexts, kernels};
  Pools pools{model.memory};
  Allocations allocations{model, captures, contexts, pools};
  PoolContents pool_contents;
  OwnPools own_pools;
};

}  // namespace cudawatch
