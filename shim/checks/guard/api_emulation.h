#pragma once
#include "shim/checks/guard/guards.h"

namespace cudawatch {

// Makes a guarded buffer pass for a plain one, in the calls that would treat it as the virtual memory that it is.
class ApiEmulation {
 public:
  ApiEmulation(Guards& guards, Memory& memory) : guards_(guards), imports_(memory) {}

  void after(Call& call, const event::GetPointerAttributes& get);
  void before(Call& call, const event::SetPointerAttribute& set);
  void after(Call& call, const event::GetAddressRange& get);
  void after(Call& call, const event::EnablePeerAccess& enable);
  void after(Call& call, const event::SetPoolAccess& set);
  void before(Call& call, const event::GetIpcHandle& get);
  void before(Call& call, const event::OpenIpcHandle& open);
  void before(Call& call, const event::CloseIpcHandle& close);
  void after(Call& call, const event::CreateTexture& create);

 private:
  Guards& guards_;
  Imports imports_;
};

}  // namespace cudawatch
