// Options, and the text helpers that they and the findings share.
#include "core/options.h"

#include <gmock/gmock.h>

#include "core/file.h"
#include "core/kernel_name.h"
#include "core/option_values.h"
#include "core/text.h"

namespace cudawatch::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct Parsed : Options {
  explicit Parsed(std::vector<const char*> environment) {
    environment.push_back(nullptr);
    static_cast<Options&>(*this) = options_from(environment.data(), problems);
  }
  std::vector<std::string> problems;
};

TEST(Sizes, AreReadAsPeopleTypeThem) {
  const std::pair<const char*, uint64_t> sizes[] = {
      {"11 GB", 11 * GiB},        {"11g", 11 * GiB}, {"1.5GiB", 1536 * MiB},
      {" 900MiB\r\n", 900 * MiB}, {"4096", 4096},    {"512 bytes", 512},
      {"2Ti", 2048 * GiB},        {".5k", 512},      {"0", 0},
      {"1.0001 KB", 1024},
  };
  for (const auto& [typed, bytes] : sizes) EXPECT_EQ(parse_size(typed), bytes) << typed;
}

TEST(Sizes, MalformedOnesNameTheAcceptedForms) {
  for (const char* typed : {"", "GB", "-1g", "1,5GB", "1.2.3m", "1e9", "0x10", "11 gigs", "1.5", "1 g b", "inf", ".",
                            "8388608T", "99999999999999999999999"}) {
    EXPECT_THAT([&] { parse_size(typed); }, testing::ThrowsMessage<OptionError>(HasSubstr("11g, 11 GB, 1.5GiB")))
        << typed;
  }
}

TEST(Sizes, ArePrintedInBinaryUnits) {
  const std::pair<uint64_t, const char*> sizes[] = {
      {0, "0 B"},         {1023, "1023 B"},         {100 * KiB, "100 KiB"},   {MiB - 1, "1 MiB"},
      {4 * GiB, "4 GiB"}, {262668288, "250.5 MiB"}, {1280 * MiB, "1.25 GiB"}, {UINT64_MAX, "16 EiB"},
  };
  for (const auto& [bytes, printed] : sizes) EXPECT_EQ(size_text(bytes), printed);
}

TEST(Options, DefaultsWatchWithoutChangingTheRun) {
  const Parsed options({"PATH=/bin", "CUDAWATCH_RUN_ID=a", "CUDAWATCH_MAX_PEAK=", "CUDAWATCHER=1"});
  EXPECT_THAT(options.problems, IsEmpty());
  EXPECT_EQ(options.output, "cudawatch-report");
  EXPECT_EQ(options.capacity_warn, 90);
  EXPECT_EQ(options.blame, Blame::marks);
  EXPECT_EQ(options.guard, Guard::off);
  EXPECT_EQ(options.guard_align, 16);
  EXPECT_EQ(options.fail_on.least, Severity::error);
  EXPECT_TRUE(options.cupti);
  EXPECT_FALSE(options.poison || options.check_nan || options.allow_no_cuda);
  EXPECT_FALSE(options.memory_limit || options.max_grid || options.max_peak || options.error_exitcode);
}

TEST(Options, EachKindOfValueIsRead) {
  const Parsed options({"CUDAWATCH_OUTPUT=a b=c", "CUDAWATCH_CAPACITY_WARN=92.5 %", "CUDAWATCH_MAX_GRID=65535, 2,3",
                        "CUDAWATCH_MEMORY_LIMIT=11g", "CUDAWATCH_BLAME= Sync", "CUDAWATCH_CUPTI=NO",
                        "CUDAWATCH_GUARD=before", "CUDAWATCH_GUARD_ALIGN=256", "CUDAWATCH_POISON=1",
                        "CUDAWATCH_LOG_LEVEL=off", "CUDAWATCH_ERROR_EXITCODE=0", "CUDAWATCH_NAN_KERNELS=a*, !b",
                        "CUDAWATCH_NAN_TYPES=k=f32,-,Double; j=bf16", "CUDAWATCH_FAIL_ON=Error, warning,coverage"});
  EXPECT_THAT(options.problems, IsEmpty());
  EXPECT_EQ(options.output, "a b=c");
  EXPECT_EQ(options.capacity_warn, 92.5);
  EXPECT_EQ(options.max_grid, (Dim3{65535, 2, 3}));
  EXPECT_EQ(options.memory_limit, 11 * GiB);
  EXPECT_EQ(options.blame, Blame::sync);
  EXPECT_EQ(options.guard, Guard::before);
  EXPECT_EQ(options.guard_align, 256);
  EXPECT_EQ(options.log_level, LogLevel::off);
  EXPECT_EQ(options.error_exitcode, 0);
  EXPECT_TRUE(options.poison && !options.cupti);
  EXPECT_THAT(options.nan_kernels, ElementsAre("a*", "!b"));
  EXPECT_THAT(options.nan_types.at("k"), ElementsAre(Element::f32, Element::other, Element::f64));
  EXPECT_THAT(options.nan_types.at("j"), ElementsAre(Element::bf16));
  EXPECT_EQ(options.fail_on.least, Severity::warning);
  EXPECT_EQ(options.fail_on.rules.to_ullong(), 1ULL << static_cast<size_t>(Rule::coverage));
}

TEST(Options, FailOnReplacesItsDefault) {
  EXPECT_FALSE(Parsed({"CUDAWATCH_FAIL_ON=leak"}).fail_on.least);
  EXPECT_FALSE(Parsed({"CUDAWATCH_FAIL_ON=none"}).fail_on.least);
}

TEST(Options, AMalformedOneNamesItselfAndTheValidForms) {
  const std::pair<std::string, const char*> cases[] = {
      {"CAPACITY_WARN=101", "0 to 100"},     {"MAX_GRID=65535", "X,Y,Z"},
      {"MAX_GRID=1,0,1", "X,Y,Z"},           {"MAX_GRID=1,1,4294967296", "X,Y,Z"},
      {"MEMORY_LIMIT=11", "at least 2 MiB"}, {"BLAME=mark", "marks, sync, dump, off"},
      {"GUARD_ALIGN=24", "16, 32"},          {"POISON=maybe", "on, off"},
      {"ERROR_EXITCODE=256", "0 to 255"},    {"FAIL_ON=leaks", "launch-grid"},
      {"NAN_KERNELS=a,,b", "commas"},        {"NAN_TYPES=k=f31", "bf16"},
  };
  for (const auto& [setting, forms] : cases) {
    const std::string variable = "CUDAWATCH_" + setting;
    const std::vector<std::string_view> sides = split(variable, '=');
    EXPECT_THAT(Parsed({variable.c_str()}).problems, ElementsAre(AllOf(HasSubstr(sides[0]), HasSubstr(forms))));
  }
}

TEST(Options, ABadVariableChangesNothingElse) {
  const Parsed options({"CUDAWATCH_CAPACITY_WARN=\x1b[2J", "CUDAWATCH_MEMORY_LIMT=1g", "CUDAWATCH_POISON=on"});
  EXPECT_THAT(options.problems,
              ElementsAre(HasSubstr("'\\x1b[2J' is not valid"),
                          AllOf(HasSubstr("MEMORY_LIMT is not an option"), HasSubstr("CUDAWATCH_MEMORY_LIMIT"))));
  EXPECT_EQ(options.capacity_warn, 90);
  EXPECT_TRUE(options.poison);
}

TEST(Options, VariablesThatInstallStepsSetAreNotMistakes) {
  EXPECT_THAT(Parsed({"CUDAWATCH_ROOT=/opt", "CUDAWATCH_DIR=/opt", "CUDAWATCH_HOME=/opt", "CUDAWATCH_VERSION=1",
                      "CUDAWATCH_INSTALL_DIR=/opt"})
                  .problems,
              IsEmpty());
  EXPECT_THAT(Parsed({"CUDAWATCH_OUTPUT_DIR=out"}).problems, ElementsAre(HasSubstr("is not an option")));
}

std::string page(const std::string& name) { return read_file(FIXTURES_DIR "/../../docs/" + name, MiB).value_or(""); }

TEST(Docs, ListEveryOptionWithItsVariableAndDefault) {
  const std::string options = page("options.md");
  for (const OptionSpec& spec : option_specs()) {
    const std::string default_cell = spec.default_value.empty() ? "" : text(" `{}`", spec.default_value);
    const size_t at = options.find(text("` | `{}` |{} |", variable_of(spec), default_cell));
    ASSERT_NE(at, std::string::npos) << "docs/options.md has no row with the right default for " << spec.name;
    const size_t row = options.rfind('\n', at) + 1;
    EXPECT_THAT(options.substr(row, at - row), testing::MatchesRegex(text("\\| `--{}( .*)?", spec.name)));
  }
}

TEST(Docs, ListEveryRuleWithItsSeverity) {
  const std::string rules = page("rules.md");
  for (const RuleInfo& rule : all_rules) {
    EXPECT_NE(rules.find(text("| `{}` | {} |", rule.name, name_of(rule.severity))), std::string::npos)
        << "docs/rules.md has no row for " << rule.name;
  }
}

TEST(Text, PrintableKeepsUtf8AndEscapesTheRest) {
  EXPECT_EQ(printable("größe 日本 \xf0\x9f\x99\x82"), "größe 日本 \xf0\x9f\x99\x82");
  EXPECT_EQ(printable("a\n\x7f\xc2\x9b"), "a\\x0a\\x7f\\xc2\\x9b");
  EXPECT_EQ(printable("\xc0\xaf\xed\xa0\x80\xe6\x97"), "\\xc0\\xaf\\xed\\xa0\\x80\\xe6\\x97");
}

TEST(KernelNames, AreDemangledIntoANameAndParameters) {
  const Signature add = signature_of("_Z10vector_addIfEvPKT_S2_PS0_m");
  EXPECT_EQ(add.name, "vector_add<float>");
  EXPECT_THAT(add.parameters, ElementsAre("float const*", "float const*", "float*", "unsigned long"));
  EXPECT_THAT(signature_of("_Z1k4PairIifEPFviiE").parameters, ElementsAre("Pair<int, float>", "void (*)(int, int)"));
  EXPECT_EQ(signature_of("_ZN12_GLOBAL__N_11kEv").name, "(anonymous namespace)::k");
  EXPECT_EQ(signature_of("__nv_static_27__8d2f_4_a_cu_b1__Z5scalePfi").name, "scale");
  for (const char* as_it_is : {"", "invert", "_Z", "_Z999x", "__nv_static_"}) {
    EXPECT_EQ(signature_of(as_it_is).name, as_it_is);
  }
  EXPECT_EQ(short_name("at::fill<Op<" + std::string(80, 'x') + ">, 4>"), "at::fill<...>");
  EXPECT_EQ(short_name(std::string(156, 'x') + "日本語"), std::string(156, 'x') + "...");
}

TEST(KernelNames, ParametersGiveTheElementType) {
  EXPECT_EQ(element_of_parameter("float4 const*"), Element::f32);
  EXPECT_EQ(element_of_parameter("c10::complex<double>*"), Element::f64);
  EXPECT_EQ(element_of_parameter("__nv_bfloat16 const volatile*"), Element::bf16);
  EXPECT_EQ(element_of_parameter("unsigned char*"), Element::other);
  for (const char* silent : {"void*", "Particle*", "float**", "float"}) EXPECT_FALSE(element_of_parameter(silent));
}

TEST(Libraries, OnlyPythonsOwnPackageFoldersHoldOthersCode) {
  EXPECT_EQ(library_of_module("/env/site-packages/torch/_C.so"), Library::pytorch);
  EXPECT_EQ(library_of_module("/usr/lib/python3/dist-packages/yaml/_yaml.so"), Library::other);
  EXPECT_EQ(library_of_module("/home/me/ros-packages/lidar/node"), Library::program);
  EXPECT_EQ(library_of_module("/home/me/my-site-packages/torch/node"), Library::program);
}

TEST(Libraries, AllOfNvidiasOwnTheirBuffers) {
  for (const char* module : {"libcublas.so.13", "libcurand.so.10", "libnvinfer.so.10", "libcutensor.so.2",
                             "libnppig.so.13", "libnvjpeg.so.13", "libnvshmem_host.so.3", "libcufile.so.0"}) {
    const std::array frames{OwnedFrame{library_of_module(module)}, OwnedFrame{Library::program}};
    EXPECT_TRUE(is_nvidia_library(origin_of(frames).owner)) << module;
  }
  for (const char* module : {"app", "libtorch_cuda.so", "libmpi.so.40"}) {
    EXPECT_FALSE(is_nvidia_library(library_of_module(module))) << module;
  }
}

TEST(Libraries, OwnersKeepTheNumbersThatJournalsHold) {
  std::vector<std::string> names;
  for (uint32_t number = 0; number <= static_cast<uint32_t>(Library::cufile); ++number)
    names.emplace_back(name_of(Library{number}));
  EXPECT_EQ(join(names, " "),
            "the program cuBLAS cuFFT cuDNN NCCL cuSOLVER cuSPARSE cuRAND PyTorch CuPy JAX RMM MATLAB TensorFlow other "
            "libraries TensorRT cuTENSOR NPP nvJPEG NVSHMEM cuFile");
  EXPECT_EQ(name_of(Library{owner_slots - 1}), "unknown");
}

TEST(Libraries, TheOwnerIsWhatTheUserOrAFrameworkCalled) {
  const auto origin = [](std::initializer_list<const char*> modules) {
    std::vector<OwnedFrame> frames;
    for (const char* path : modules) frames.push_back({library_of_module(path), frames.size() + 1});
    return origin_of(frames);
  };
  EXPECT_EQ(origin({"libcudart.so.13", "app", "libc.so.6"}).owner, Library::program);
  EXPECT_EQ(origin({"libcublas.so.13", "libcusolver.so.12", "app"}).owner, Library::cusolver);
  EXPECT_EQ(origin({"app", "libtorch_cuda.so"}).framework, Library::program);
  const Origin handle = origin({"libcublas.so.13", "libtorch_cuda.so", "python3.12", "app"});
  EXPECT_EQ(handle.owner, Library::cublas);
  EXPECT_EQ(handle.framework, Library::pytorch);
  EXPECT_EQ(handle.call_site, 4);
  EXPECT_EQ(library_of_symbol("cufftPlan1d", ""), Library::cufft);
  EXPECT_EQ(library_of_symbol("cudaCheck(int)", ""), Library::program);
}

TEST(Libraries, NoticesNativeCodeOfTheUsersThatCallsAHost) {
  const OwnedFrame users{Library::program, 1}, torch{Library::pytorch, 2}, script{Library::program, 3, FrameRole::host};
  EXPECT_TRUE(origin_of(std::array{torch, script, users}).has_native_user_beyond_host);
  EXPECT_FALSE(origin_of(std::array{users, script, torch, script}).has_native_user_beyond_host);
  EXPECT_FALSE(origin_of(std::array{torch, users, users}).has_native_user_beyond_host);
}

}  // namespace
}  // namespace cudawatch::test
