#pragma once
// Every type of record in a journal. The model counts in them directly, so the file is current whenever the program
// dies.
//
// A record type is a struct with a `type` number that is never reused, and a load() that checks one record and puts it
// in a Snapshot (`auto`, since a Snapshot is made of these structs). List it in AllRecords.
//
// The format can grow without a new version. Add fields only at the end of a struct, with a default that suits older
// journals. An array is named `slots` and comes last; its items, their number and the fields before it may all grow.
#include <algorithm>
#include <tuple>

#include "core/journal/record_body.h"
#include "core/journal/values.h"
#include "core/libraries.h"
#include "core/rule.h"

namespace cudawatch {

struct Snapshot;

// Tail: JSON.
struct ProcessRecord {
  static constexpr RecordType type{1};

  void load(Snapshot& snapshot, const RecordBody& body) const;
};

// Tail: build id, path.
struct ModuleRecord {
  static constexpr RecordType type{2};

  void load(auto& snapshot, const RecordBody& body) const {
    snapshot.modules.push_back({.path = body.field(1), .build_id = body.field(0)});
  }
};

// Tail: function, file.
struct HostFrameRecord {
  static constexpr RecordType type{3};

  Language language = Language::python;
  uint32_t line = 0;

  void load(auto& snapshot, const RecordBody& body) const {
    snapshot.host_frames.push_back({language, body.field(0), body.field(1), line});
  }
};

// Tail: packed frames.
struct StackRecord {
  static constexpr RecordType type{4};

  void load(auto& snapshot, const RecordBody& body) const {
    require(body.tail.size() % sizeof(uint64_t) == 0, "a stack has the wrong size");
    Stack& stack = snapshot.stacks.emplace_back();
    for (const uint64_t word : read_array<uint64_t>(body.tail, sizeof(uint64_t))) {
      const Frame frame = stack.emplace_back(unpack(word));
      require(is_none_or_in(frame.module, snapshot.modules) && is_none_or_in(frame.host, snapshot.host_frames),
              "a stack names an unknown frame");
    }
  }
};

struct ContextRecord {
  static constexpr RecordType type{5};

  std::array<char, 64> device_name{};  // ends in a zero
  int32_t device = 0;
  ContextState state = ContextState::live;
  uint32_t primary = 0;
  uint32_t merged = 0;  // past the cap on contexts, how many later ones of this device count here too
  DeviceLimits limits;
  uint64_t capacity_bytes = 0;  // the device's, or --memory-limit
  uint64_t created_ns = 0;
  uint64_t allocations = 0;  // of every kind of memory, pinned included
  uint64_t frees = 0;
  uint64_t failed_allocations = 0;
  uint64_t launches = 0;  // kernels that were accepted, those in replayed graphs included
  uint64_t refused_launches = 0;
  uint64_t graph_launches = 0;
  Usage now;
  Usage at_peak;  // when live bytes were highest
  Usage at_failure;
  uint64_t peak_ns = 0;
  uint64_t failure_ns = 0;  // of the first failed allocation
  uint64_t peak_number = 0;
  uint64_t peak_backing_bytes = 0;
  uint64_t pinned_bytes = 0;
  uint64_t peak_pinned_bytes = 0;
  uint64_t closed_ns = 0;  // when it was destroyed or reset
  // Inside pools. These bytes are part of the live ones above.
  uint64_t followed_pools = 0;  // a bit for each Library whose tensors are all seen
  uint64_t tensors = 0;
  uint64_t tensor_bytes = 0;
  uint64_t peak_tensor_bytes = 0;
  uint64_t tensor_peak_number = 0;

  bool follows(Library pool) const {
    return static_cast<size_t>(pool) < owner_slots && (followed_pools >> static_cast<size_t>(pool) & 1) != 0;
  }

  void load(auto& snapshot, const RecordBody&) const {
    require(device_name.back() == 0, "a context is malformed");
    snapshot.contexts.push_back({.record = *this});
  }
};

// One stack that hands out one kind of thing in one context. Those of tensors are numbered apart from the rest.
struct SiteRecord {
  static constexpr RecordType type{6};

  ContextId context = ContextId::none;
  StackId stack = StackId::none;
  Kind kind = Kind::plain;
  Library owner = Library::program;
  uint64_t total_count = 0;
  uint64_t total_bytes = 0;
  uint64_t live_count = 0;
  uint64_t live_bytes = 0;
  uint64_t reclaimed_count = 0;  // never freed, and taken back when the context was destroyed or reset
  uint64_t reclaimed_bytes = 0;
  // Saved at the first change after each new peak of the context, so that a peak costs nothing to record.
  uint64_t saved_peak_number = 0;
  uint64_t saved_peak_bytes = 0;
  // The growth trend. A tick is a launch or an allocation in the context.
  uint64_t high_mark = 0;
  uint64_t rises = 0;
  uint64_t first_rise_tick = 0;
  uint64_t last_rise_tick = 0;
  uint64_t longest_gap_ticks = 0;
  uint64_t second_gap_ticks = 0;
  uint64_t first_rise_launches = 0;
  uint64_t last_rise_launches = 0;
  uint64_t first_rise_ns = 0;
  uint64_t last_rise_ns = 0;
  Library framework = Library::program;  // as in Origin; with `owner`, all that is known of a site without a stack
  uint32_t is_in_layer = 0;              // of a PyTorch model
  // The trend of tensors is taken once a step; see model/steps.h.
  uint64_t steps = 0;
  uint64_t first_rise_step = 0;
  uint64_t last_rise_step = 0;
  uint64_t first_rise_bytes = 0;
  uint64_t last_rise_bytes = 0;
  // Saved at the first change after each launch, since a program drops all its tensors as it ends.
  uint64_t saved_launches = 0;
  uint64_t saved_count = 0;
  uint64_t saved_bytes = 0;
  ScopeId last_rise_scope = ScopeId::none;  // of tensors
  uint32_t reserved = 0;

  uint64_t count_at_last_launch(uint64_t launches) const {
    return saved_launches == launches ? saved_count : live_count;
  }
  uint64_t bytes_at_last_launch(uint64_t launches) const {
    return saved_launches == launches ? saved_bytes : live_bytes;
  }

  uint64_t unfreed_count() const { return live_count + reclaimed_count; }
  uint64_t unfreed_bytes() const { return live_bytes + reclaimed_bytes; }

  uint64_t peak_number(const ContextRecord& of) const {
    return kind == Kind::tensor ? of.tensor_peak_number : of.peak_number;
  }
  uint64_t bytes_at_peak(const ContextRecord& of) const {
    return saved_peak_number == peak_number(of) ? saved_peak_bytes : live_bytes;
  }

  void load(auto& snapshot, const RecordBody&) const {
    require(is_in(context, snapshot.contexts) && is_none_or_in(stack, snapshot.stacks) &&
                static_cast<size_t>(owner) < owner_slots,
            "a call site is malformed");
    (kind == Kind::tensor ? snapshot.tensor_sites : snapshot.sites).push_back(*this);
  }
};

struct AllocationRecord {
  SiteId site = SiteId::none;   // none marks a free slot
  uint32_t context_serial = 0;  // tells apart contexts that share a record
  uint64_t address = 0;         // the handle, for arrays and virtual memory
  uint64_t bytes = 0;
  uint64_t time_ns = 0;
  uint64_t block = 0;        // the driver's block, or the pool; 0 if there is neither
  uint64_t block_bytes = 0;  // the size of the driver's block
  ScopeId scope = ScopeId::none;
  uint32_t reserved = 0;
};

struct AllocationSlab {
  static constexpr RecordType type{7};

  std::array<AllocationRecord, 256> slots;

  void load(auto& snapshot, const RecordBody& body) const {
    for (const AllocationRecord& slot : body.slots<AllocationRecord>()) {
      if (slot.site != SiteId::none) snapshot.allocations.push_back(slot);
    }
  }
};

// Tail: symbol.
struct KernelRecord {
  static constexpr RecordType type{8};

  ContextId context = ContextId::none;
  uint32_t reserved = 0;
  KernelLimits limits;
  uint64_t launches = 0;
  uint64_t refused = 0;

  void load(auto& snapshot, const RecordBody& body) const {
    require(is_in(context, snapshot.contexts), "a kernel has no context");
    snapshot.kernels.push_back({*this, body.field(0)});
  }
};

struct ConfigurationRecord {
  static constexpr RecordType type{9};

  KernelId kernel = KernelId::none;
  StackId first_stack = StackId::none;
  LaunchShape shape;
  uint32_t reserved = 0;
  uint64_t launches = 0;
  uint64_t refused = 0;

  void load(auto& snapshot, const RecordBody&) const {
    require(is_in(kernel, snapshot.kernels) && is_none_or_in(first_stack, snapshot.stacks),
            "a launch configuration is malformed");
    snapshot.configurations.push_back(*this);
  }
};

// The highest usage in one interval.
struct Sample {
  uint64_t time_ns = 0;
  uint64_t backing_bytes = 0;
  std::array<uint64_t, owner_slots> live_by_owner{};  // indexed by Library
};

struct TimelineRecord {
  static constexpr RecordType type{10};

  ContextId context = ContextId::none;
  uint32_t count = 0;
  uint64_t of_tensors = 0;  // then a sample's owners are pools, and it has no backing bytes
  std::array<Sample, 256> slots;

  void load(auto& snapshot, const RecordBody& body) const {
    std::vector<Sample> samples = body.slots<Sample>();
    require(is_in(context, snapshot.contexts) && count <= samples.size(), "a timeline is malformed");
    samples.resize(count);
    // A kill can land while the samples are being merged.
    std::stable_sort(samples.begin(), samples.end(), [](auto& a, auto& b) { return a.time_ns < b.time_ns; });
    auto& owner = snapshot.contexts[index_of(context)];
    (of_tensors != 0 ? owner.tensor_timeline : owner.timeline) = std::move(samples);
  }
};

// Neighbouring blocks of the driver's, in address order; one block to a cell while they fit.
struct BlockCell {
  uint64_t bytes = 0;
  uint64_t live_bytes = 0;
  uint32_t blocks = 0;
  SiteId site = SiteId::none;  // of the largest allocation in it
};

struct BlockMapRecord {
  static constexpr RecordType type{11};

  ContextId context = ContextId::none;
  Moment moment = Moment::peak;
  uint64_t time_ns = 0;
  uint64_t count = 0;
  std::array<BlockCell, 1024> slots;

  void load(auto& snapshot, const RecordBody& body) const {
    if (moment > Moment::failure) return;
    std::vector<BlockCell> cells = body.slots<BlockCell>();
    require(is_in(context, snapshot.contexts) && count <= cells.size(), "a block map is malformed");
    cells.resize(count);
    snapshot.contexts[index_of(context)].block_maps.push_back({moment, time_ns, std::move(cells)});
  }
};

// Tail: JSON.
struct FindingRecord {
  static constexpr RecordType type{12};

  uint64_t count = 1;  // 0 once withdrawn
  uint64_t later_errors = 0;
  Severity severity = Severity::note;
  uint32_t reserved = 0;
  uint64_t received = 0;
  // The process numbers its findings, repeats included, so that a test can ask for those since it began.
  uint64_t first_number = 0;
  uint64_t last_number = 0;

  void load(Snapshot& snapshot, const RecordBody& body) const;
};

// Tail: JSON that replaces a finding's.
struct RevisionRecord {
  static constexpr RecordType type{13};

  uint64_t finding = 0;  // its position among the findings

  void load(Snapshot& snapshot, const RecordBody& body) const;
};

// One of a finding's retries.
struct RetryRecord {
  static constexpr RecordType type{14};

  uint64_t finding = 0;
  uint64_t count = 0;
  StackId stack = StackId::none;
  uint32_t reserved = 0;

  void load(auto& snapshot, const RecordBody&) const {
    require(finding < snapshot.findings.size() && is_none_or_in(stack, snapshot.stacks), "a retry is malformed");
    snapshot.findings[finding].retries.push_back({stack, count});
  }
};

// What still held a stack's tensors as Python exited. Tail: a phrase such as "the list `losses`, a global of train.py".
struct KeeperRecord {
  static constexpr RecordType type{15};

  StackId stack = StackId::none;
  uint32_t through_graph = 0;  // it holds an autograd graph, which presumably holds them

  void load(auto& snapshot, const RecordBody& body) const {
    snapshot.keepers[stack] = {body.field(0), through_graph != 0};
  }
};

// The next four are rewritten as the program runs, so their ids may be those of later records. The reader checks them
// last.

// What a stream was doing a moment ago.
struct StreamRecord {
  static constexpr RecordType type{16};

  ContextId context = ContextId::none;
  uint32_t number = 0;  // in its context
  StreamState state = StreamState::idle;
  uint32_t is_default = 0;
  // Of its oldest unfinished work, which is a graph if it is neither a kernel nor an obstacle.
  KernelId kernel = KernelId::none;
  Obstacle obstacle = Obstacle::none;
  StackId stack = StackId::none;
  uint32_t is_collective = 0;
  uint64_t running_ns = 0;
  uint64_t unfinished = 0;

  void load(auto& snapshot, const RecordBody&) const { snapshot.streams.push_back(*this); }
};

// A thread's latest call that can wait for the device, or crash on what it was given.
struct ThreadRecord {
  static constexpr RecordType type{17};

  uint64_t crossings = 0;  // into such a call and out of it
  StackId stack = StackId::none;
  uint32_t polls = 0;       // that call only asks whether work has finished
  uint32_t only_waits = 0;  // that call is a synchronisation
  // Set before the kernel's arguments are read, which may be the process's last act.
  KernelId kernel = KernelId::none;
  uint32_t unreadable_argument = 0;  // from 1; 0 if none is known to be
  uint32_t parameters = 0;           // how many the kernel has
  ShortText api{};
  // The rest seldom changes, and so keeps two threads' records out of one cache line.
  ShortText name{};
  int64_t id = 0;  // 0 once the thread has ended
  // The watchdog tells the time, so that calls need not.
  uint64_t timed_crossings = 0;
  uint64_t crossed_ns = 0;
  ScopeId scope = ScopeId::none;  // of the latest call
  uint32_t reserved = 0;

  bool is_inside() const { return crossings % 2 != 0; }

  void load(auto& snapshot, const RecordBody&) const { snapshot.threads.push_back(*this); }
};

// A time in which the process began and ended no such call, and the last one before it.
struct Pause {
  uint64_t from_ns = 0;
  uint64_t to_ns = 0;
  StackId stack = StackId::none;
  uint32_t is_inside = 0;
  ShortText api{};
};

struct LongestPauses {
  static constexpr RecordType type{18};

  std::array<Pause, 32> slots;

  void load(auto& snapshot, const RecordBody& body) const {
    for (const Pause& pause : body.slots<Pause>()) {
      if (pause.to_ns > pause.from_ns) snapshot.pauses.push_back(pause);
    }
  }
};

// A finding that holds only if the process ends now. It has two copies, so that a kill never leaves half of one.
struct DraftRecord {
  static constexpr RecordType type{19};

  struct Copy {
    uint32_t bytes = 0;
    uint32_t checksum = 0;
    std::array<char, 16384> json{};
  };

  uint64_t current = 0;  // from 1; 0 while there is no finding
  std::array<Copy, 2> copies;

  // False if it is too large.
  bool store(std::string_view json);
  void load(Snapshot& snapshot, const RecordBody& body) const;
};

struct ScopeRecord {
  using Words = std::array<uint64_t, 63>;
  static constexpr size_t most_bytes = sizeof(Words) - 1;

  uint64_t state = 0;  // its id, and above that how many allocations hold it
  Words words{};       // its text, which ends in a zero

  ScopeId id() const { return static_cast<ScopeId>(state); }
  std::string text() const {
    const std::string_view bytes(reinterpret_cast<const char*>(words.data()), most_bytes);
    return std::string(bytes.substr(0, bytes.find('\0')));
  }
};

struct ScopeSlab {
  static constexpr RecordType type{20};
  static constexpr size_t size = 32;

  std::array<ScopeRecord, size> slots;

  void load(auto& snapshot, const RecordBody& body) const {
    for (const ScopeRecord& slot : body.slots<ScopeRecord>()) {
      if (slot.id() != ScopeId::none) snapshot.scopes[slot.id()] = slot.text();
    }
  }
};

using AllRecords =
    std::tuple<ProcessRecord, ModuleRecord, HostFrameRecord, StackRecord, ContextRecord, SiteRecord, AllocationSlab,
               KernelRecord, ConfigurationRecord, TimelineRecord, BlockMapRecord, FindingRecord, RevisionRecord,
               RetryRecord, KeeperRecord, StreamRecord, ThreadRecord, LongestPauses, DraftRecord, ScopeSlab>;

}  // namespace cudawatch
