#include "shim/checks/fragmentation.h"
#include "core/rules/fragmentation.h"

namespace cudawatch {

void Fragmentation::after(Call&, const event::Allocate& allocate) {
  const Usage& usage = allocate.growth.usage;
  if (!allocate.growth.backing_peaked || !rules::is_wasteful(usage)) return;
  bool has_doubled = false;
  {
    const auto devices = devices_.lock();
    Device& device = (*devices)[allocate.counted_in->record->device];
    if (device.has_failed_a_request || usage.waste_bytes() <= device.reported_waste) return;
    device.peak_stack = allocate.made.stack;
    device.peak_usage = usage;
    has_doubled = usage.waste_bytes() / 2 >= device.reported_waste;
  }
  at_unsettled_peak_ = allocate.counted_in;
  if (has_doubled) settle_peak();
}

void Fragmentation::settle_peak() {
  if (at_unsettled_peak_.load(std::memory_order_relaxed) == nullptr) return;
  Context* context = at_unsettled_peak_.exchange(nullptr);
  if (context == nullptr) return;
  const Device device = (*devices_.lock())[context->record->device];
  // Smaller steps are not worth a survey, or one of the finding's few revisions.
  if (device.peak_usage.waste_bytes() < device.reported_waste + device.reported_waste / 100) return;
  report(*context, rules::When::peak, device.peak_usage, device.peak_stack);
}

void Fragmentation::report(Context& context, rules::When when, const Usage& usage, StackId stack) {
  const auto devices = devices_.lock();
  Device& device = (*devices)[context.record->device];
  if (device.has_failed_a_request) return;
  Finding finding = rules::fragmentation(when, usage, model_.memory.block_layout(context), stack,
                                         [&](StackId id) { return model_.stacks.origin(id); });
  finding.context = context.id;
  device.reported_waste = usage.waste_bytes();
  device.has_failed_a_request = when == rules::When::failure;
  if (device.finding != nullptr) return model_.findings.revise(device.finding, std::move(finding));
  device.finding = model_.findings.report(std::move(finding));
}

}  // namespace cudawatch
