#pragma once
#include "core/model/model.h"
#include "core/options.h"
#include "shim/track/call.h"

namespace cudawatch {

// Follows the lives of contexts. A destroyed one is closed before the driver acts where that can be foreseen, since its
// handle and addresses are then up for reuse.
class Contexts {
 public:
  struct Listeners {
    std::function<void(const event::ContextOpened&)> opened;
    std::function<void(const event::ContextClosing&)> closing;
    std::function<void(const event::ContextClosed&)> closed;
  };

  // What a call that changes a context holds until its result is known.
  struct Change {
    std::unique_lock<std::mutex> lock;
    ContextRef closed;
  };

  Contexts(Model& model, const Options& options, Registry& registry, Listeners listeners)
      : model_(model), options_(options), registry_(registry), listeners_(std::move(listeners)) {}

  void after(Call& call, const event::CreateContext& create);
  void after(Call& call, const event::AttachContext& attach);
  void before(Call& call, const event::DestroyGreenContext& destroy);

  Change before(Call& call, const event::RetainPrimaryContext& retain) { return {lock_primary(call, retain.device)}; }
  void after(Call& call, const event::RetainPrimaryContext& retain, Change change);
  Change before(Call& call, const event::ReleasePrimaryContext& release) {
    return {lock_primary(call, release.device)};
  }
  void after(Call& call, const event::ReleasePrimaryContext& release, Change change);

  Change before(Call& call, const event::DestroyContext& destroy);
  Change before(Call& call, const event::DetachContext& detach);
  Change before(Call& call, const event::ResetPrimaryContext& reset);
  template <class Ending>
  void after(Call& call, const Ending&, Change change) {
    if (change.closed && call.succeeded()) change.closed->destroyed = true;
  }

  // Takes on the current context, which was created unseen. Null if it is not alive.
  ContextRef adopt(CUcontext current, bool is_wrapped);

  // Where to count what belongs to a device, on which the program may have no context.
  Context& record_for(CUdevice device);

 private:
  ContextRecord describe(CUdevice device) const;
  ContextRef open(CUcontext handle, CUdevice device, bool is_wrapped, StackId stack);
  ContextRef close(Call& call, CUcontext handle, bool owns_memory = true);
  std::unique_lock<std::mutex> lock_primary(Call& call, CUdevice device);

  Model& model_;
  const Options& options_;
  Registry& registry_;
  const Listeners listeners_;
  std::array<std::mutex, 16> primary_changes_;  // by device
};

}  // namespace cudawatch
