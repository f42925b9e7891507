#pragma once
#include "core/model/launch.h"
#include "core/model/model.h"

namespace cudawatch {

// Gives each node the tensors that it uses and the graph does not own, and has their frees noted.
void watch_tensors(Graph& graph, Model& model);

}  // namespace cudawatch
