#pragma once
#include "shim/checks/races/race_state.h"

namespace cudawatch {

// --check-races: what each call uses, and what it orders.
class RaceCheck {
 public:
  using Begun = RaceState::Begun;
  using Reach = std::vector<OrderedPoint>;

  explicit RaceCheck(Probing& probing) : probing_(probing), reader_(probing.model), state_(probing) {}

  // ---- Uses ----

  Begun before(Call& call, const event::Launch& launch);
  Begun before(Call& call, const event::LaunchGraph& launch);
  void after(Call& call, const event::Submit&, Begun begun) { state_.end(call, std::move(begun)); }
  void after(Call& call, const event::EndOp& end);

  Begun before(Call& call, const event::Copy& copy);
  void after(Call& call, const event::Copy& copy, Begun begun);
  Begun before(Call& call, const event::CopyBatch& batch);
  void after(Call& call, const event::CopyBatch&, Begun begun) { state_.end(call, std::move(begun)); }

  struct Freeing {
    Begun begun;
    Reach reach;
  };
  Freeing before(Call& call, const event::Free& free);
  void after(Call& call, const event::Free& free, Freeing freeing);
  void after(Call& call, const event::Allocate& allocate);
  void after(Call& call, const event::Map& map);

  // ---- Order ----

  void before(Call& call, const event::Record& record);
  void before(Call& call, const event::RecordContext&) { state_.excuse_all(call); }
  void before(Call& call, const event::Wait& wait);
  void before(Call& call, const event::Hold& hold);
  void before(Call& call, const event::BeginCapture& begin);

  Reach before(Call& call, const event::SynchronizeStream& wait);
  Reach before(Call& call, const event::SynchronizeContext& wait);
  Reach before(Call& call, const event::SynchronizeEvent& wait);
  void after(Call& call, const event::Synchronize& wait, const Reach& reach);

  void on(const event::Exiting& exiting) { state_.drain(exiting.context); }
  void on(const event::ContextClosing& closing) { state_.close(closing.context, closing.already_gone); }

 private:
  Begun begin_copy(Call& call, const event::Copy& copy);

  Probing& probing_;
  UseReader reader_;
  RaceState state_;
};

}  // namespace cudawatch
