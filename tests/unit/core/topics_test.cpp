// Fingerprints hash topics, so a reworded one makes a finding new to every baseline. Add to these lists; change none.
#include <filesystem>

#include "core/file.h"
#include "core/rules/api_error.h"
#include "tests/unit/core/watched.h"

namespace cudawatch::test {
namespace {

TEST(FrozenTopics, ThoseMadeFromWording) {
  Watched model;
  uint64_t line = 0;
  for (const char* framework : {"libtorch.so", "/site-packages/cupy/a.so", "xla_cuda_plugin.so", "librmm.so",
                                "libmwgpu.so", "libtensorflow.so"}) {
    model.allocate(MiB, model.at(++line, framework));
  }
  model.allocate(MiB, model.at(++line));
  model.allocate(MiB, model.at(++line), Kind::pinned);
  for (int i = 0; i < 1000; ++i) {
    for (const Kind kind : {Kind::stream, Kind::event, Kind::graph, Kind::module, Kind::context}) {
      model.create(kind, model.at(100 + static_cast<uint64_t>(kind)));
    }
    model.run_kernels(1);
  }
  model.findings.note_cap_reached("call stacks", 1);
  model.findings.report(rules::api_error({"cudaMemcpy", 1}, {}));

  std::vector<std::string> topics;
  for (const Finding& finding : model.judge_at_exit()) {
    if (finding.rule != Rule::fragmentation) topics.push_back(finding.topic);
  }
  EXPECT_THAT(topics, testing::UnorderedElementsAre("kept by PyTorch", "kept by CuPy", "kept by JAX", "kept by RMM",
                                                    "kept by MATLAB", "kept by TensorFlow", "device memory",
                                                    "pinned host memory", "streams", "events", "graphs", "modules",
                                                    "contexts", "cap on call stacks", "cudaMemcpy 1"));
}

std::string product_code() {
  std::string code;
  for (const char* folder : {"core", "shim", "reports"}) {
    for (const auto& file : std::filesystem::recursive_directory_iterator(text(FIXTURES_DIR "/../../{}", folder))) {
      if (file.path().extension() == ".cpp" || file.path().extension() == ".h")
        code += read_file(file.path(), MiB).value_or("");
    }
  }
  return code;
}

// Many arise only when the driver or the host misbehaves, so they are looked for in the code.
TEST(FrozenTopics, ThoseWrittenInTheCode) {
  const std::string frozen = read_file(FIXTURES_DIR "/topics.txt", MiB).value_or("(no list)");
  const std::string code = product_code();
  for (const std::string_view part : split(trim(frozen), '\n')) {
    EXPECT_NE(code.find(text("\"{}\"", part)), std::string::npos) << part << " is gone, and baselines hold that topic";
  }
}

}  // namespace
}  // namespace cudawatch::test
