#pragma once
// How an event reaches the parts that want it. A part takes one by having a public function for its type, or for a base
// of it; of several, the most derived is called. All of this is resolved when compiling.
//
//   before(Call&, Event&)         may answer in the driver's place
//   after(Call&, Event&)          the call has its result; a third parameter gets whatever before() returned
//   on(const Event&)              for what is no call, such as a context's end
//
// A part that is held by a unique_ptr is an option that acts on the GPU. It gets only calls that came through a
// wrapper.
#include <memory>
#include <optional>

#include "shim/track/call.h"

namespace cudawatch {

template <class Part>
Part* if_on(Part& part, bool) {
  return &part;
}

template <class Part>
Part* if_on(std::unique_ptr<Part>& part, bool is_wrapped) {
  return is_wrapped ? part.get() : nullptr;
}

// Calls each part's before(), then `innermost`, and then each after() in reverse, so that each part encloses the next.
// It is inlined because the driver's depth defeats the processor's return prediction: each frame of ours above it
// costs.
template <class Event, class Innermost>
[[gnu::always_inline]] inline void dispatch(Call&, Event&, Innermost& innermost) {
  innermost();
}

template <class Event, class Innermost, class Held, class... Inner>
[[gnu::always_inline]] inline void dispatch(Call& call, Event& event, Innermost& innermost, Held& held,
                                            Inner&... inner) {
  [[maybe_unused]] auto* part = if_on(held, call.is_wrapped());
  if constexpr (requires { part->after(call, event, part->before(call, event)); }) {
    std::optional<decltype(part->before(call, event))> kept;
    if (part != nullptr) kept.emplace(part->before(call, event));
    dispatch(call, event, innermost, inner...);
    if (kept) part->after(call, event, *std::move(kept));
  } else {
    if constexpr (requires { part->before(call, event); }) {
      if (part != nullptr) part->before(call, event);
    }
    dispatch(call, event, innermost, inner...);
    if constexpr (requires { part->after(call, event); }) {
      if (part != nullptr) part->after(call, event);
    }
  }
}

// Calls each part's on(), in order.
template <class Event, class... Held>
void publish(const Event& event, Held&... held) {
  const auto tell = [&](auto* part) {
    if constexpr (requires { part->on(event); }) {
      if (part != nullptr) part->on(event);
    }
  };
  (tell(if_on(held, true)), ...);
}

}  // namespace cudawatch
