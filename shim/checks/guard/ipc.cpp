#include "shim/checks/guard/ipc.h"

#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/file.h"
#include "shim/platform/background_thread.h"

namespace cudawatch {
namespace {

constexpr std::array<char, 16> magic{"cudawatch ipc 1"};

struct Ticket {
  std::array<char, 16> start = magic;
  uint64_t socket_name = 0;
  uint64_t number = 0;
  uint64_t pid = 0;
  uint64_t mapped_bytes = 0;
  uint64_t offset = 0;
  uint64_t unused = 0;
};

// In the abstract namespace, so that nothing is left behind.
sockaddr_un address_of(uint64_t socket_name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  text("cudawatch-{:016x}", socket_name).copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return address;
}

bool is_same_user(int connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

void limit_waiting(int connection, time_t seconds) {
  const timeval limit{.tv_sec = seconds};
  setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
}

// One byte, and room for one descriptor beside it.
struct Envelope {
  char byte = 0;
  iovec body{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = &body, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

void send_descriptor(int connection, int descriptor) {
  Envelope envelope;
  cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
  header->cmsg_len = CMSG_LEN(sizeof descriptor);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
  sendmsg(connection, &envelope.message, MSG_NOSIGNAL);
}

Descriptor fetch(const Ticket& ticket) {
  const Descriptor connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_un address = address_of(ticket.socket_name);
  limit_waiting(connection.get(), 30);
  Envelope envelope;
  int descriptor = -1;
  if (TEMP_FAILURE_RETRY(connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address)) == 0 &&
      is_same_user(connection.get()) &&
      send(connection.get(), &ticket.number, sizeof ticket.number, MSG_NOSIGNAL) > 0 &&
      TEMP_FAILURE_RETRY(recvmsg(connection.get(), &envelope.message, MSG_CMSG_CLOEXEC)) > 0) {
    const cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
    if (header != nullptr) std::memcpy(&descriptor, CMSG_DATA(header), sizeof descriptor);
  }
  return Descriptor(descriptor);
}

}  // namespace

bool is_guarded_handle(const CUipcMemHandle& handle) { return std::bit_cast<Ticket>(handle).start == magic; }

bool Exports::listen(Offers& offers) {
  uint64_t name = 0;
  if (getrandom(&name, sizeof name, 0) != sizeof name) return false;
  const sockaddr_un address = address_of(name);
  const auto listener = std::make_shared<Descriptor>(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (bind(listener->get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(listener->get(), SOMAXCONN) != 0 ||
      !start_background_thread([this, listener] { serve(listener->get()); })) {
    return false;
  }
  offers.socket_name = name;
  return true;
}

void Exports::serve(int listener) {
  for (;;) {
    const Descriptor connection(TEMP_FAILURE_RETRY(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC)));
    if (!connection) return;
    limit_waiting(connection.get(), 5);
    uint64_t number = 0;
    if (!is_same_user(connection.get()) || recv(connection.get(), &number, sizeof number, MSG_WAITALL) != sizeof number)
      continue;
    const auto offers = offers_.lock();
    const auto offer = offers->memory.find(number);
    if (offer == offers->memory.end()) continue;
    int exported = -1;
    driver.cuMemExportToShareableHandle(&exported, offer->second, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
    if (const Descriptor memory(exported); memory) send_descriptor(connection.get(), memory.get());
  }
}

CUresult Exports::offer(const Guarded& guarded, CUipcMemHandle& handle) {
  const auto offers = offers_.lock();
  if (offers->socket_name == 0 && !listen(*offers)) return CUDA_ERROR_OPERATING_SYSTEM;
  const Mapping& mapping = guarded.mapping;
  auto offer = std::ranges::find_if(offers->memory, [&](const auto& each) { return each.second == mapping.memory; });
  if (offer == offers->memory.end()) offer = offers->memory.emplace(++offers->last_number, mapping.memory).first;
  handle = std::bit_cast<CUipcMemHandle>(Ticket{.socket_name = offers->socket_name,
                                                .number = offer->first,
                                                .pid = static_cast<uint64_t>(getpid()),
                                                .mapped_bytes = mapping.bytes,
                                                .offset = guarded.buffer.address - mapping.address});
  return CUDA_SUCCESS;
}

void Exports::withdraw(const Mapping& mapping) {
  std::erase_if(offers_.lock()->memory, [&](const auto& each) { return each.second == mapping.memory; });
}

CUresult Imports::open(const CUipcMemHandle& handle, CUdevice device, CUdeviceptr& pointer) {
  const auto ticket = std::bit_cast<Ticket>(handle);
  // As the driver answers the process that made the handle.
  if (ticket.pid == static_cast<uint64_t>(getpid())) return CUDA_ERROR_INVALID_CONTEXT;
  const auto state = state_.lock();
  for (auto& [address, import] : state->by_pointer) {
    if (import.device != device || std::memcmp(&import.handle, &handle, sizeof handle) != 0) continue;
    ++import.references;
    pointer = address;
    return CUDA_SUCCESS;
  }
  const Descriptor descriptor = fetch(ticket);
  if (!descriptor) return CUDA_ERROR_INVALID_HANDLE;
  Mapping mapping{.bytes = ticket.mapped_bytes};
  CUresult result = driver.cuMemImportFromShareableHandle(
      &mapping.memory, reinterpret_cast<void*>(intptr_t{descriptor.get()}), CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
  if (result == CUDA_SUCCESS) result = state->pages.try_emplace(device, device).first->second.map(mapping);
  if (result != CUDA_SUCCESS) return result;
  memory_.forget_freed(mapping.address, mapping.bytes);
  pointer = mapping.address + ticket.offset;
  state->by_pointer.emplace(pointer, Import{handle, device, mapping});
  return CUDA_SUCCESS;
}

std::optional<CUresult> Imports::close(CUdeviceptr pointer) {
  const auto state = state_.lock();
  const auto found = state->by_pointer.find(pointer);
  if (found == state->by_pointer.end()) return std::nullopt;
  Import& import = found->second;
  if (--import.references > 0) return CUDA_SUCCESS;
  // Unmapping does not wait for the kernels that use the memory.
  const CUresult result = driver.cuCtxSynchronize();
  state->pages.at(import.device).give_back(import.mapping, Pages::Keep::nothing);
  state->by_pointer.erase(found);
  return result;
}

}  // namespace cudawatch
