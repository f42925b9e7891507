#pragma once
#include "core/model/model.h"
#include "shim/checks/device_gauge.h"

namespace cudawatch {

// Warns, once for each device, when an allocation leaves it nearly full.
class Capacity {
 public:
  Capacity(Model& model, const DeviceGauge& gauge, double percent) : model_(model), gauge_(gauge), percent_(percent) {}

  void after(Call& call, const event::Allocate& allocate);

 private:
  struct Device {
    uint64_t last_query_ns = 0;
    bool has_warned = false;
  };

  bool is_time_to_ask(CUdevice device, bool urgent);

  Model& model_;
  const DeviceGauge& gauge_;
  const double percent_;
  Locked<std::map<CUdevice, Device>> devices_;
};

}  // namespace cudawatch
