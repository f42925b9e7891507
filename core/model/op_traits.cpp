#include "core/model/op_traits.h"

#include <algorithm>
#include <initializer_list>

#include "core/text.h"

namespace cudawatch {

OpTraits::OpTraits(std::string_view name) {
  name.remove_prefix(name.rfind(':') + 1);
  using Names = std::initializer_list<std::string_view>;
  const auto is_one_of = [&](Names names) { return std::ranges::count(names, name) > 0; };
  const auto holds_one_of = [&](Names parts) {
    return std::ranges::any_of(parts, [&](std::string_view part) { return contains(name, part); });
  };
  writes_first = name.ends_with("__") ? name.starts_with("__i") : name.ends_with('_');
  overwrites_first = is_one_of({"copy_", "fill_", "zero_", "_foreach_copy_", "_foreach_zero_", "normal_", "uniform_",
                                "random_", "bernoulli_", "exponential_", "cauchy_", "geometric_", "log_normal_"});
  writes_lists = writes_first && name.starts_with("_fused_");
  reads_only_shapes = name.ends_with("_like") || name.starts_with("new_");
  leaves_unset = holds_one_of({"empty", "resize"});
  takes_indices = holds_one_of({"index", "scatter", "gather", "embedding", "take", "put_", "masked_"});
  may_ignore_first = is_one_of({"addmm", "addmv", "addbmm", "baddbmm", "addmm_", "addmv_", "addbmm_", "baddbmm_"});
  pads_later_results = contains(name, "attention") && !contains(name, "backward");
  returns_number = is_one_of({"item", "_local_scalar_dense"});
  checks_gradients = name == "_amp_foreach_non_finite_check_and_unscale_";
}

}  // namespace cudawatch
