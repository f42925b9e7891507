#pragma once
#include <mutex>

namespace cudawatch {

// A value that can be reached only under its lock.
template <class Value>
class Locked {
 public:
  class Access {
   public:
    explicit Access(Locked& locked) : lock_(locked.mutex_), value_(locked.value_) {}
    Value* operator->() const { return &value_; }
    Value& operator*() const { return value_; }

   private:
    std::lock_guard<std::mutex> lock_;
    Value& value_;
  };

  Access lock() { return Access(*this); }

 private:
  std::mutex mutex_;
  Value value_{};
};

}  // namespace cudawatch
