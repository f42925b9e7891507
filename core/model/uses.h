#pragma once
// What --check-races remembers: each use of memory that the host has not yet waited for.
#include <map>
#include <memory>

#include "core/model/footprint.h"
#include "core/model/launch.h"
#include "core/model/vector_clock.h"

namespace cudawatch {

// What comparing a buffer before and after a launch showed.
struct Change {
  enum class State { awaited, known, unknown } state = State::awaited;
  uint64_t begin = 0, end = 0;  // from the first byte that differs to the last
  uint64_t bytes = 0;
  uint64_t words = 0;  // of four bytes

  bool is_write() const { return state == State::known && bytes > 0; }
};

// Where a buffer has been written since it was allocated.
struct WriteHistory {
  void add(uint64_t from, uint64_t to, uint64_t start_of_buffer);

  uint64_t begin = UINT64_MAX, end = 0;
  bool has_slices = false;  // a write has begun inside it
};

// A launch, a framework's op, a copy or a free.
struct Work {
  std::string_view name;  // of the op or the call; empty for a bare kernel
  Launch launch;          // without its arguments, and without a kernel if there is none
  OrderedPoint at;
  uint32_t stream_number = 0;
  bool is_in_default_stream = false;
  bool uses_driver_api = false;
  bool is_refused = false;
};

struct Use {
  // A kernel is only `given` a pointer. It may touch anything from there to the buffer's end.
  enum class Access { reads, writes, frees, given };

  bool may_write() const { return access == Access::given ? !is_const : access != Access::reads; }
  bool is_seen_to_write() const { return change && change->is_write(); }
  bool is_awaited() const { return change && change->state == Change::State::awaited; }

  std::shared_ptr<const Work> work;
  Access access = Access::reads;
  Footprint bytes;
  Buffer buffer;              // empty if it is in no allocation that was seen
  uint64_t tensor_birth = 0;  // tells apart the tensors that a pool has put at one address
  bool is_doubtful = false;   // an op that takes indices, or a word in a large struct
  // For one that is given.
  bool is_const = false;
  bool may_be_end = false;         // of the range that another argument begins
  bool has_wide_elements = false;  // of four bytes or more
  std::shared_ptr<Change> change;  // null if it is not compared
  std::shared_ptr<WriteHistory> history;
};

// What is known of two uses that nothing orders.
enum class Conflict { none, untold, presumed, certain };

// Neither may be awaited.
Conflict conflict_of(const Use& a, const Use& b);

// One stream's uses, by address.
class Uses {
 public:
  // A use replaces the earlier ones that it makes redundant. False if others had to be dropped.
  bool add(const Use& use);

  template <class Visit>
  void for_each_near(uint64_t begin, uint64_t end, Visit visit) const {
    for (const auto& [longest, uses] : by_length_) {
      for (auto each = uses.lower_bound(begin - std::min(begin, longest)); each != uses.end() && each->first < end;
           ++each) {
        if (each->second.work->at.point.step > retired_ && each->second.bytes.end() > begin) visit(each->second);
      }
    }
  }

  // The host knows that the stream has got so far.
  void retire(uint64_t step);
  uint64_t retired() const { return retired_; }
  uint64_t last_step() const { return last_step_; }
  bool is_empty() const { return last_step_ <= retired_; }

  // For addresses that the driver has given out again.
  void forget(uint64_t begin, uint64_t end);

 private:
  void sweep();

  // Searching those of similar length together bounds how far before a range one may begin.
  std::map<uint64_t, std::multimap<uint64_t, Use>> by_length_;
  size_t added_ = 0;  // since the last sweep
  uint64_t retired_ = 0;
  uint64_t last_step_ = 0;
};

}  // namespace cudawatch
