#pragma once
// The JVM in this process, reached without an agent flag.
#include <string>

#include "shim/stacks/java_abi.h"

namespace cudawatch::hosts {

// Lends the calling thread JVMTI, if it may use it: it is a Java thread in native code, and the JVM is alive. The
// JVM does not finish dying while one exists.
class JavaAccess {
 public:
  JavaAccess() noexcept;
  ~JavaAccess();
  JavaAccess(const JavaAccess&) = delete;
  JavaAccess& operator=(const JavaAccess&) = delete;

  // Null if the thread may not.
  java::Interface* tool() const { return tool_; }

 private:
  java::Interface* tool_ = nullptr;
  bool counted_ = false;
};

// Cheaper than a JavaAccess, for the launches of every other program.
bool has_jvm();

// Returns a sentence if a JVM is there whose frames cannot be read.
std::string discover_java();

}  // namespace cudawatch::hosts
