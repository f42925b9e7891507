#pragma once
#include "shim/checks/guard/canaries.h"
#include "shim/checks/guard/framework_caches.h"
#include "shim/checks/guard/ipc.h"
#include "shim/checks/guard/ipc_users.h"

namespace cudawatch {

// --guard: allocates and frees in the driver's place, so that each buffer lies against an unmapped page.
class Guards {
 public:
  explicit Guards(Probing& probing);

  // Gives the reason if it leaves the allocation to the driver and the user should know.
  const SkipReason* before(Call& call, event::Allocate& allocate);
  void after(Call& call, const event::Allocate& allocate, const SkipReason* skip);
  void before(Call& call, const event::Free& free);

  void before(Call& call, const event::Submit& submit);
  void after(Call& call, const event::Submit& submit);
  void after(Call& call, const event::Synchronize& wait);
  void on(const event::Exiting& exiting) { inspect_all(exiting.context); }
  void on(const event::ContextClosing& closing);

  // The driver has run out of memory. True if some of ours was given back, so that the call is worth another try.
  bool make_room(const LiveContext* current);

  // What guarding takes of a device, beyond the program's live buffers.
  uint64_t own_bytes(CUdevice device) const;

  GuardedRef live_at(CUdeviceptr pointer) const;

  // True also once the buffer has been freed, for as long as its addresses are kept from reuse.
  bool owns(CUdeviceptr pointer) const;

  void grant_access(CUdevice owner, CUdevice peer);
  CUresult share(Guarded& guarded, CUipcMemHandle& handle);

 private:
  struct Device {
    explicit Device(CUdevice number) : pages(number) {}

    Pages pages;
    std::atomic<uint64_t> padding_bytes = 0;
    std::atomic<bool> has_peers = false;
  };

  // A freed buffer that the device may still be using. Without an event, it waits for the next synchronous free.
  struct PendingFree {
    GuardedRef guarded;
    CUevent unused = nullptr;
  };

  // A context's share.
  struct OfContext {
    OfContext(LiveContext& context, Probing& probing, CircuitBreaker& canary_breaker)
        : handle(context.handle), canaries(context, probing, canary_breaker), wait(context) {}

    // A pool would use freed memory again at once, so the program must not run far ahead of the device.
    bool holds_too_much();

    const CUcontext handle;
    Canaries canaries;
    BoundedWait wait;
    Locked<std::vector<PendingFree>> pending_frees;
  };

  enum class Idle { unknown, yes };

  Device& device_of(CUdevice number);
  GuardedRef mapped_at(CUdeviceptr pointer) const;
  std::vector<GuardedRef> all_of(const LiveContext& context) const;

  const SkipReason* obstacle(const Device& device);
  const SkipReason* map(OfContext& state, Device& device, Guarded& guarded);
  uint64_t alignment_for(Origin origin) const;

  CUresult free_now(OfContext& state, const GuardedRef& guarded);
  CUresult free_later(OfContext& state, const GuardedRef& guarded, std::optional<CUstream> stream);
  bool reclaim(OfContext& state, Idle idle = Idle::unknown);
  bool catch_up(OfContext& state);
  void await_pending_frees(OfContext& state);
  Pages::Keep what_to_keep(const Guarded& guarded);
  void give_back(Guarded& guarded);
  void inspect_all(LiveContext& context);
  void pass_to_primary(const LiveContext& green);

  Probing& probing_;
  CircuitBreaker breaker_, canary_breaker_;
  FrameworkCaches caches_;
  IpcUsers ipc_users_;
  Exports exports_;
  PerContext<OfContext> contexts_;
  Locked<std::unordered_map<StackId, uint64_t>> frees_by_stack_;
  mutable Locked<std::map<CUdevice, Device>> devices_;
  mutable Locked<std::map<CUdeviceptr, GuardedRef>> mapped_;  // by the mapping's address
};

}  // namespace cudawatch
