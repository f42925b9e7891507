#include "core/roll_call.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <climits>
#include <cstring>
#include <random>
#include <system_error>

#include "core/options.h"
#include "core/text.h"

namespace cudawatch {
namespace {

// Anyone can list the sockets' names, so only half of a key goes into the name. The rest is a password.
constexpr size_t key_size = 32;

// A datagram is this, and then the journal's path or the reason that there is none.
struct Greeting {
  std::array<char, key_size> key{};
  int32_t pid = 0;
  int32_t has_journal = 0;
};

struct alignas(cmsghdr) DescriptorSlot {
  std::array<char, CMSG_SPACE(sizeof(int))> bytes{};
};

sockaddr_un address_of(std::string_view key) {
  constexpr std::string_view stem = "cudawatch-run-";
  sockaddr_un address{.sun_family = AF_UNIX};
  char* name = address.sun_path + 1;  // the leading zero makes it abstract
  key.copy(name + stem.copy(name, stem.size()), key_size / 2);
  return address;
}

std::string_view inherited_keys() {
  const char* keys = secure_getenv(run_keys_variable);
  return keys != nullptr ? keys : "";
}

void greet_each_run(bool has_journal, std::string_view words, const Descriptor& handle) {
  if (inherited_keys().empty()) return;
  const Descriptor sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  // A run that has been stopped must not hold the program up for long.
  const timeval patience{.tv_sec = 10};
  setsockopt(sender.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);

  Greeting greeting{.pid = getpid(), .has_journal = has_journal};
  std::array parts{iovec{&greeting, sizeof greeting}, iovec{const_cast<char*>(words.data()), words.size()}};
  sockaddr_un address{};
  msghdr message{
      .msg_name = &address, .msg_namelen = sizeof address, .msg_iov = parts.data(), .msg_iovlen = parts.size()};
  DescriptorSlot slot;
  if (const int descriptor = handle.get(); handle) {
    message.msg_control = &slot;
    message.msg_controllen = sizeof slot;
    cmsghdr* control = CMSG_FIRSTHDR(&message);
    *control = {.cmsg_len = CMSG_LEN(sizeof descriptor), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(control), &descriptor, sizeof descriptor);
  }
  for (std::string_view keys = inherited_keys(); keys.size() >= key_size; keys.remove_prefix(key_size)) {
    keys.copy(greeting.key.data(), key_size);
    address = address_of(keys);
    TEMP_FAILURE_RETRY(sendmsg(sender.get(), &message, MSG_NOSIGNAL));
  }
}

Descriptor descriptor_in(msghdr& message) {
  int descriptor = -1;
  const cmsghdr* control = CMSG_FIRSTHDR(&message);
  if (control != nullptr && control->cmsg_type == SCM_RIGHTS && control->cmsg_len >= CMSG_LEN(sizeof descriptor)) {
    std::memcpy(&descriptor, CMSG_DATA(control), sizeof descriptor);
  }
  return Descriptor(descriptor);
}

}  // namespace

void sign_in(const std::string& journal) noexcept {
  greet_each_run(true, journal, Descriptor(open(journal.c_str(), O_PATH | O_CLOEXEC)));
}

void sign_in_without_journal(std::string_view why) noexcept { greet_each_run(false, why, Descriptor()); }

RollCall::RollCall() {
  for (std::random_device random; key_.size() < key_size;) key_ += text("{:08x}", random());
  const sockaddr_un address = address_of(key_);
  socket_ = Descriptor(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket_ || bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot open a Unix socket");
  }
}

std::string RollCall::keys() const { return text("{}{}", key_, inherited_keys()); }

std::optional<SignIn> RollCall::next() {
  while (true) {
    Greeting greeting;
    std::string words(PATH_MAX, '\0');
    std::array parts{iovec{&greeting, sizeof greeting}, iovec{words.data(), words.size()}};
    DescriptorSlot slot;
    // With no room for a second descriptor, the kernel closes any others.
    msghdr message{.msg_iov = parts.data(),
                   .msg_iovlen = parts.size(),
                   .msg_control = &slot,
                   .msg_controllen = CMSG_LEN(sizeof(int))};
    const ssize_t size = recvmsg(socket_.get(), &message, MSG_CMSG_CLOEXEC);
    if (size < 0) return std::nullopt;
    SignIn entry{.pid = greeting.pid, .handle = descriptor_in(message)};
    if (size < ssize_t{sizeof greeting} || std::string_view(greeting.key.data(), key_size) != key_) continue;
    (greeting.has_journal != 0 ? entry.journal : entry.why_none) = words.substr(0, size - sizeof greeting);
    return entry;
  }
}

}  // namespace cudawatch
