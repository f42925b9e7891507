#pragma once
#include <gmock/gmock.h>

#include "shim/checks/guard/guards.h"
#include "shim/checks/retries.h"
#include "shim/track/dispatch.h"

namespace cudawatch::test {

using testing::ElementsAre;
using testing::IsEmpty;

// What cupti::is_active() tells the parts.
inline bool has_cupti = false;

// A tracker over the simulated driver. Each test gets the driver's own functions back, so it may replace any.
class Tracked : public testing::Test {
 protected:
  explicit Tracked(Contexts::Listeners listeners);
  ~Tracked() override;

  template <class Function>
  static void replace(DriverFunction<Function>& function, std::type_identity_t<Function>* fake) {
    function.address = reinterpret_cast<void*>(fake);
  }

  // Makes the device say that so much of its 100 GiB is free.
  static void leave_free(uint64_t bytes);

  // With handled failures lowered to notes.
  std::vector<Finding> findings() const;

  // "error invalid-free" for each, with " x2" if it was repeated and " +1" for a later error folded into it.
  std::vector<std::string> labels() const;

  void load_kernel();
  void turn_on_guards();

  Options options = default_options();
  Model model{"", {.command = {"./app"}}};
  Tracker tracker;
  Retries retries{model, tracker.allocations.last_failure};
  std::optional<Probing> probing;
  std::unique_ptr<Guards> guards;
  Thread main_thread, other_thread;
  CUcontext context = nullptr;
  CUfunction kernel = nullptr;  // scale(float*)

  // These describe the calls that follow.
  Thread* thread = &main_thread;
  std::string_view symbol = "cuExample";
  bool is_wrapped = true;
};

// Where a part stands among the tracker's; see Watch::with_parts.
enum class Place { judge, beside_launches, beside_driver };

struct NoPart {};

// Sends events through the tracker's parts and one other.
template <class Part, Place place>
class PartTest : public Tracked {
 protected:
  struct Outcome {
    CUresult result = CUDA_SUCCESS;
    bool is_explained = false;
    bool reached_driver = false;
  };

  PartTest()
      : Tracked({[this](const auto& opened) { this->tell(opened); },
                 [this](const auto& closing) { this->tell(closing); },
                 [this](const auto& closed) { this->tell(closed); }}) {}

  // Makes the part, and then a context.
  template <class... Arguments>
  void start(Arguments&&... arguments) {
    part = std::make_unique<Part>(std::forward<Arguments>(arguments)...);
    send(event::CreateContext{&context, 0}, [&] { return cuCtxCreate_v2(&context, 0, 0); });
    load_kernel();
  }

  // `forward` stands for the driver.
  template <class Event>
  Outcome send(Event event, const std::function<CUresult()>& forward) {
    Call call(tracker, *thread, symbol, is_wrapped ? std::nullopt : std::optional(forward()));
    bool reached_driver = false;
    const auto innermost = [&] {
      reached_driver = !call.has_result();
      if (reached_driver) call.answer(forward());
    };
    with_parts([&](auto&... parts) { dispatch(call, event, innermost, parts...); });
    return {call.result(), call.is_explained(), reached_driver};
  }

  template <class Event>
  Outcome send(Event event, CUresult result = CUDA_SUCCESS) {
    return send(std::move(event), [=] { return result; });
  }

  template <class Event>
  void tell(const Event& event) {
    with_parts([&](auto&... parts) { publish(event, parts...); });
  }

  // Offers a call's failure, as is done once the call has its result.
  template <class Event = event::Failure>
  Outcome conclude(std::string_view api, CUresult result, Event event = {true}) {
    Call call(tracker, *thread, api, std::nullopt);
    call.answer(result);
    const auto innermost = [] {};
    with_parts([&](auto&... parts) { dispatch(call, event, innermost, parts...); });
    return {call.result(), call.is_explained()};
  }

  // 0 if it was refused.
  CUdeviceptr allocate(uint64_t bytes) {
    CUdeviceptr pointer = 0;
    send(event::Allocate{Kind::plain, &pointer, bytes}, [&] { return cuMemAlloc_v2(&pointer, bytes); });
    return pointer;
  }

  Outcome free(CUdeviceptr pointer) {
    return send(event::Free{pointer}, [&] { return cuMemFree_v2(pointer); });
  }

  CUstream create_stream() {
    CUstream stream = nullptr;
    send(event::CreateStream{{Kind::stream, static_cast<void*>(&stream)}, false},
         [&] { return cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING); });
    return stream;
  }

  void begin_capture(CUstream stream) {
    send(event::BeginCapture{stream, false},
         [&] { return cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED); });
  }

  event::Launch launch_in(CUstream stream, CUdeviceptr data = 0, Dim3 grid = {1, 1, 1}) {
    data_ = data;
    return {{{stream}}, {kernel, {grid, {32, 1, 1}}, &argument_}};
  }

  // Has the simulator launch it too.
  Outcome run_on(CUdeviceptr data, Dim3 grid = {1, 1, 1}) {
    return send(launch_in(CU_STREAM_LEGACY, data, grid), [&] {
      return cuLaunchKernel(kernel, grid.x, grid.y, grid.z, 32, 1, 1, 0, CU_STREAM_LEGACY, &argument_, nullptr);
    });
  }

  void synchronize() { send(event::SynchronizeContext{}, cuCtxSynchronize); }

  std::unique_ptr<Part> part;

 private:
  template <Place here>
  auto& at() {
    if constexpr (here == place) {
      return *part;
    } else {
      return none_;
    }
  }

  template <class Use>
  void with_parts(Use use) {
    use(at<Place::judge>(), retries, tracker.launches, tracker.graphs, tracker.kernels, at<Place::beside_launches>(),
        tracker.pools, tracker.allocations, guards, at<Place::beside_driver>(), tracker.streams, tracker.captures,
        tracker.contexts);
  }

  NoPart none_;
  CUdeviceptr data_ = 0;
  void* argument_ = &data_;
};

}  // namespace cudawatch::test
