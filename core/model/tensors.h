#pragma once
#include <atomic>
#include <memory>
#include <optional>
#include <set>
#include <unordered_map>

#include "core/element.h"
#include "core/model/buffer.h"
#include "core/model/flat_map.h"
#include "core/model/memory_meter.h"
#include "core/model/scope_table.h"
#include "core/model/site_table.h"
#include "core/model/spin_lock.h"
#include "core/model/steps.h"

namespace cudawatch {

struct NewTensor {
  Library pool = Library::program;
  uint64_t address = 0;
  uint64_t bytes = 0;
  StackId stack = StackId::none;
  uint64_t layer = 0;       // see StepFinder
  bool in_capture = false;  // and so from a graph's own pool
  bool is_guessed = false;  // a block that may come to hold others, taken before the pool's hooks were in place
  ScopeId scope = ScopeId::none;
};

// A tensor that a graph was built with.
struct WatchedTensor {
  Buffer buffer;
  std::atomic<StackId> freed_at = StackId::none;
  std::atomic<bool> is_freed = false;
};

// Allocations inside allocations: all that pools hand out, whatever they call it. The journal has only their sites.
class Tensors {
 public:
  struct Tensor {
    uint64_t address = 0;
    uint64_t bytes = 0;
    uint64_t born = 0;  // by clock()
    uint64_t died = UINT64_MAX;
    SiteId site = SiteId::none;
    bool in_capture = false;
    // Only the deep checks learn these.
    std::optional<Element> element;
    bool is_unset = false;     // nothing has written it
    uint32_t spare_bytes = 0;  // that the pool added
  };
  struct Holder {
    SiteRecord site;
    bool is_piling_up = false;
  };

  Tensors(Journal& journal, const StackTable& stacks, ScopeTable& scopes, MemoryMeter& meter, caps::OnDrop on_drop)
      : journal_(journal),
        stacks_(stacks),
        scopes_(scopes),
        meter_(meter),
        sites_(journal, stacks, std::move(on_drop)) {}

  // It replaces one at the same address, whose free was not seen.
  void add(Context& context, const NewTensor& tensor);

  // These do nothing where there is no tensor. The stack is needed only if is_watched().
  void remove(uint64_t address, StackId stack = StackId::none);
  void resize(uint64_t address, uint64_t bytes);
  void remove_all_of(const Context& context);

  // Counts the changes, so that a launch can later be matched with the tensors that it had.
  uint64_t clock() const { return clock_.load(std::memory_order_relaxed); }

  // The tensor that held `pointer` then. Only the latest freed ones are remembered.
  std::optional<Buffer> at(uint64_t pointer, uint64_t clock) const;

  // The live one. It finds none unless keep_order() came before the first tensor.
  std::optional<Tensor> holding(uint64_t pointer) const;
  void keep_order() { is_ordered_ = true; }

  // These do nothing where there is none. The first must be given its start.
  void describe(uint64_t address, uint64_t bytes, Element element, bool is_unset);
  void note_write(uint64_t pointer);

  // By address.
  std::vector<Tensor> all_at(uint64_t clock) const;

  Buffer buffer_of(const Tensor& tensor) const;

  std::shared_ptr<const WatchedTensor> watch(const Tensor& tensor);
  bool is_watched(uint64_t address) const;
  uint64_t watched_frees() const { return watched_frees_.load(std::memory_order_acquire); }

  // The sites with live tensors in a pool that is followed; on one device, if that is given.
  std::vector<Holder> holders(std::optional<int> device) const;

 private:
  const Tensor* find_holding(uint64_t pointer) const;
  Site site_of(Context& context, const NewTensor& tensor);
  void change_total(const Site& site, uint64_t added, uint64_t removed);
  void remove_locked(Tensor freed, StackId stack);
  Buffer buffer_of_locked(const Tensor& tensor) const;

  Journal& journal_;
  const StackTable& stacks_;
  ScopeTable& scopes_;
  MemoryMeter& meter_;
  mutable SpinLock mutex_;
  std::atomic<uint64_t> clock_ = 0;
  SiteTable sites_;
  std::vector<Site> latest_sites_;  // by stack
  std::vector<StepFinder> steps_;   // by site
  uint64_t last_place_ = 0;
  Progress progress_;
  uint64_t sampled_at_ = 0;  // by clock()

  FlatMap<Tensor> live_;
  bool is_ordered_ = false;
  std::set<uint64_t> ordered_;
  std::vector<Tensor> freed_;  // a ring
  uint64_t frees_ = 0;

  std::unordered_map<uint64_t, std::shared_ptr<WatchedTensor>> watched_;
  std::atomic<bool> watches_any_ = false;
  std::atomic<uint64_t> watched_frees_ = 0;
};

}  // namespace cudawatch
