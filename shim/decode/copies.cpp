#include "shim/decode/decoders.h"

namespace cudawatch::decode {
namespace {

// a * b + c, or the largest number if that overflows.
uint64_t scaled(uint64_t a, uint64_t b, uint64_t c) {
  uint64_t result = 0;
  return __builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result) ? UINT64_MAX : result;
}

struct Box {
  uint64_t width, height, depth;
};

struct Side {
  CUmemorytype type;
  const void* host;
  CUdeviceptr device;
  uint64_t x, y, pitch;
  uint64_t z = 0, rows_in_slice = 0;
};

Space said_by(CUmemorytype type) {
  return type == CU_MEMORYTYPE_HOST ? Space::host : type == CU_MEMORYTYPE_DEVICE ? Space::device : Space::any;
}

event::Range range_of(const Side& side, const Box& box) {
  if (side.type == CU_MEMORYTYPE_ARRAY || box.width == 0 || box.height == 0 || box.depth == 0) return {};
  const uint64_t last_row = scaled(side.z + box.depth - 1, side.rows_in_slice, side.y + box.height - 1);
  return {side.type == CU_MEMORYTYPE_HOST ? number_of(side.host) : side.device,
          scaled(last_row, side.pitch, scaled(1, side.x, box.width)),
          1,
          said_by(side.type),
          side.pitch,
          box.height > 1 || box.depth > 1 ? box.width : 0,
          scaled(scaled(side.z, side.rows_in_slice, side.y), side.pitch, side.x),
          box.height,
          box.depth,
          scaled(side.rows_in_slice, side.pitch, 0)};
}

template <class Described>
std::optional<event::Copy> copy_3d(const Described* p, CUstream stream, Blocks blocks) {
  if (p == nullptr) return std::nullopt;
  const Box box{p->WidthInBytes, p->Height, p->Depth};
  const Side to{p->dstMemoryType, p->dstHost,  p->dstDevice, p->dstXInBytes,
                p->dstY,          p->dstPitch, p->dstZ,      p->dstHeight};
  const Side from{p->srcMemoryType, p->srcHost,  p->srcDevice, p->srcXInBytes,
                  p->srcY,          p->srcPitch, p->srcZ,      p->srcHeight};
  return event::Copy{{}, range_of(to, box), range_of(from, box), stream, blocks};
}

}  // namespace

std::optional<event::Copy> copy(const CUDA_MEMCPY2D* p, CUstream stream, Blocks blocks) {
  if (p == nullptr) return std::nullopt;
  const Box box{p->WidthInBytes, p->Height, 1};
  const Side to{p->dstMemoryType, p->dstHost, p->dstDevice, p->dstXInBytes, p->dstY, p->dstPitch};
  const Side from{p->srcMemoryType, p->srcHost, p->srcDevice, p->srcXInBytes, p->srcY, p->srcPitch};
  return event::Copy{{}, range_of(to, box), range_of(from, box), stream, blocks};
}

std::optional<event::Copy> copy(const CUDA_MEMCPY3D* p, CUstream stream, Blocks blocks) {
  return copy_3d(p, stream, blocks);
}

std::optional<event::Copy> copy(const CUDA_MEMCPY3D_PEER* p, CUstream stream) { return copy_3d(p, stream, Blocks::no); }

event::CopyBatch copies(const CUdeviceptr* to, const CUdeviceptr* from, const size_t* bytes, size_t count,
                        CUstream stream) {
  event::CopyBatch batch;
  if (to == nullptr || from == nullptr || bytes == nullptr) return batch;
  for (size_t i = 0; i < count; ++i) batch.copies.push_back(copy(to[i], from[i], bytes[i], stream));
  return batch;
}

// Extents are in elements. Beside an array those may be larger than a byte, so there a range is the least it can be.
event::CopyBatch copies(const CUDA_MEMCPY3D_BATCH_OP* list, size_t count, CUstream stream) {
  event::CopyBatch batch;
  for (const CUDA_MEMCPY3D_BATCH_OP& each : std::span(list, list != nullptr ? count : 0)) {
    const Box box{each.extent.width, each.extent.height, each.extent.depth};
    const auto range = [&](const CUmemcpy3DOperand& operand) {
      if (operand.type != CU_MEMCPY_OPERAND_TYPE_POINTER) return event::Range();
      const auto& at = operand.op.ptr;
      return range_of({CU_MEMORYTYPE_UNIFIED, nullptr, at.ptr, 0, 0, at.rowLength != 0 ? at.rowLength : box.width, 0,
                       at.layerHeight != 0 ? at.layerHeight : box.height},
                      box);
    };
    batch.copies.push_back({{}, range(each.dst), range(each.src), stream, Blocks::no});
  }
  return batch;
}

event::Copy fill(CUstream stream, uint64_t destination, uint32_t element_bytes, uint64_t width, uint64_t height,
                 uint64_t pitch) {
  const uint64_t bytes = width == 0 || height == 0 ? 0 : scaled(height - 1, pitch, scaled(width, element_bytes, 0));
  const uint64_t row_bytes = height > 1 ? scaled(width, element_bytes, 0) : 0;
  return {{}, {destination, bytes, element_bytes, Space::any, pitch, row_bytes, 0, height}, {}, stream, Blocks::no};
}

}  // namespace cudawatch::decode
