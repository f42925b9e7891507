#include "shim/decode/decoders.h"

namespace cudawatch::decode {

using event::KernelCall;

event::Launch launch(const cuLaunchKernel_params& p, StreamOf stream) {
  return {{{stream(p.hStream)}}, {p.f, KernelCall::shape_of(p, LaunchStyle::plain), p.kernelParams, p.extra}};
}

event::Launch launch(const cuLaunchCooperativeKernel_params& p, StreamOf stream) {
  return {{{stream(p.hStream)}}, {p.f, KernelCall::shape_of(p, LaunchStyle::cooperative), p.kernelParams}, true};
}

std::optional<event::Launch> launch(const cuLaunchKernelEx_params& p, StreamOf stream) {
  if (p.config == nullptr) return std::nullopt;
  event::Launch made{{{stream(p.config->hStream)}},
                     {p.f, KernelCall::shape_of(*p.config, LaunchStyle::extended), p.kernelParams, p.extra}};
  const size_t count = p.config->attrs != nullptr ? p.config->numAttrs : 0;
  for (const CUlaunchAttribute& attribute : std::span(p.config->attrs, count)) {
    const CUlaunchAttributeValue& value = attribute.value;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
      made.kernel.shape.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
    } else if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) {
      made.is_cooperative = value.cooperative != 0;
    } else if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
      made.overlaps = value.programmaticStreamSerializationAllowed != 0;
    }
  }
  return made;
}

event::Launch launch_with_presets(CUfunction function, int width, int height, CUstream stream) {
  return {{{stream}}, {function, {.grid = {uint32_t(width), uint32_t(height), 1}}}, false, true};
}

std::optional<event::Hold> first_wait(const CUstreamBatchMemOpParams* list, unsigned count, CUstream stream) {
  for (const CUstreamBatchMemOpParams& each : std::span(list, list != nullptr ? count : 0)) {
    const auto& wait = each.waitValue;
    if (each.operation == CU_STREAM_MEM_OP_WAIT_VALUE_32) return wait_for_value(stream, wait.address, wait.value);
    if (each.operation == CU_STREAM_MEM_OP_WAIT_VALUE_64) return wait_for_value(stream, wait.address, wait.value64);
  }
  return std::nullopt;
}

event::UpdateExecutable update_executable(const cuGraphExecUpdate_v2_params& p) {
  event::UpdateExecutable update{{}, p.hGraphExec, nullptr, p.hGraph};
  if (p.resultInfo != nullptr) update.blamed = {&p.resultInfo->errorNode, &p.resultInfo->errorFromNode};
  return update;
}

std::optional<event::UpdateExecutable> set_any_node(const cuGraphExecNodeSetParams_params& p) {
  const CUgraphNodeParams* node = p.nodeParams;
  if (node != nullptr && node->type == CU_GRAPH_NODE_TYPE_KERNEL) {
    return event::UpdateExecutable{{}, p.hGraphExec, p.hNode, nullptr, KernelCall::of_node(node->kernel)};
  }
  if (node == nullptr || node->type != CU_GRAPH_NODE_TYPE_GRAPH) return std::nullopt;
  return event::UpdateExecutable{{}, p.hGraphExec, p.hNode, node->graph.graph};
}

}  // namespace cudawatch::decode
