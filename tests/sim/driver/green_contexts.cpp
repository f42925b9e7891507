// Green contexts, whose memory outlives them. Each has the whole device, so it needs no description.
#include "tests/sim/driver/state.h"

namespace sim {

void serve(const cuGreenCtxCreate_params& p) {
  const auto context = std::make_shared<Context>(
      Context{.device = &device_at(p.dev), .alive = true, .is_green = true, .id = ++driver().last_id});
  context->legacy_stream = make_stream(context, CU_STREAM_DEFAULT);
  out(p.phCtx) = reinterpret_cast<CUgreenCtx>(driver().contexts.add(context));
}

// It can be used with no context current.
void serve(const cuGreenCtxStreamCreate_params& p) {
  const Ref<Context>& primary = driver().contexts.at(reinterpret_cast<CUcontext>(p.greenCtx))->device->primary;
  require(p.flags == CU_STREAM_NON_BLOCKING);
  require_usable(*primary);
  const Ref<Stream> stream = make_stream(primary, p.flags);
  stream->green = p.greenCtx;
  out(p.phStream) = driver().streams.add(stream);
}

void serve(const cuStreamGetCtx_v2_params& p) {
  const Ref<Stream> stream = stream_at(p.hStream);
  const Ref<Context>& context = stream->context;
  out(p.pCtx) = driver().contexts.handle_of(context->is_green ? context->device->primary : context);
  if (p.pGreenCtx) *p.pGreenCtx = context->is_green ? reinterpret_cast<CUgreenCtx>(context.get()) : stream->green;
}

void serve(const cuDeviceGetDevResource_params& p) { out(p.resource) = {p.type}; }
void serve(const cuDevResourceGenerateDesc_params& p) { out(p.phDesc) = nullptr; }

void serve(const cuCtxFromGreenCtx_params& p) { out(p.pContext) = reinterpret_cast<CUcontext>(p.hCtx); }
void serve(const cuGreenCtxDestroy_params& p) { driver().contexts.remove(reinterpret_cast<CUcontext>(p.hCtx)); }

}  // namespace sim
