#pragma once
#include "core/model/model.h"
#include "shim/track/captures.h"

namespace cudawatch {

// Logs what is put in each stream, and what is known to have finished. That narrows the suspects where there are no
// marks. A wait's position is taken before the call, since other threads may add work meanwhile.
class Streams {
 public:
  Streams(Model& model, Registry& registry);

  void after(Call& call, const event::CreateStream& create);
  void before(Call&, const event::DestroyStream& destroy) { registry_.remove(destroy.stream); }
  void before(Call&, const event::DestroyEvent& destroy) { registry_.remove(destroy.event); }

  void before(Call& call, event::Enqueue& submit);
  void after(Call& call, event::Enqueue& submit);

  struct Position {
    const StreamRef* place = nullptr;
    uint64_t sequence = 0;
  };
  Position before(Call& call, const event::SynchronizeStream& wait) { return position_of(call, wait.stream); }
  Position before(Call& call, const event::Copy& copy);
  void after(Call& call, event::Synchronize& wait, Position position);

  using Recorded = std::optional<Registry::Recorded>;
  Recorded before(Call& call, const event::Record& record);
  void after(Call& call, const event::Record& record, Recorded recorded);
  void before(Call&, const event::RecordContext& record) { registry_.remove(record.event); }
  Recorded before(Call& call, event::Wait& wait);
  void after(Call& call, event::Wait& wait, Recorded recorded);
  Recorded before(Call&, const event::SynchronizeEvent& wait) { return registry_.find(wait.event); }
  void after(Call& call, event::SynchronizeEvent& wait, Recorded recorded);

  struct Everything {
    ContextRef context;
    LiveContext::Positions positions;
  };
  Everything before(Call& call, const event::SynchronizeContext& wait);
  void after(Call& call, event::SynchronizeContext& wait, const Everything& everything);

  bool launches_block() const { return launches_block_; }

 private:
  static Position position_of(Call& call, CUstream stream);

  Model& model_;
  Registry& registry_;
  const bool launches_block_;  // CUDA_LAUNCH_BLOCKING
};

}  // namespace cudawatch
