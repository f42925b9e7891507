#pragma once
// Phrases that several rules share.
#include <string>

#include "core/finding.h"
#include "core/model/arguments.h"
#include "core/rules/failed_call.h"

namespace cudawatch::rules {

// A finding about a launch, with its kernel, stack and configuration filled in, and no message yet.
Finding about_launch(Rule rule, std::string_view symbol, const LaunchShape& shape, StackId stack);
Finding about_launch(Rule rule, const Launch& launch);

// The same, unless the work has a name of its own, as an op or a copy has. Which kernel an op picks depends on sizes
// and versions, so it is no part of the finding's identity.
Finding about_work(Rule rule, std::string_view name, const Launch& launch);

// A finding about a failed call, with its stack and the call's name and error filled in.
Finding about_call(Rule rule, const FailedCall& call, std::string message, std::string hint = {});

// "a managed buffer of 4 KiB".
std::string buffer_text(const Buffer& buffer);

// "a buffer of 4 KiB that was already freed", or "that cudaDeviceReset had freed".
std::string freed_buffer_text(const Buffer& buffer);
std::string_view after_free_hint(const Buffer& buffer);

// What to do about memory that keeps growing.
std::string growth_hint(Library owner, Kind kind);

// How to give back memory that is no framework's.
std::string_view release_hint(Library owner, Kind kind);

// "argument 1 was allocated", unless the buffer is only a block of a pool.
RelatedStack allocation_of(const Buffer& buffer, std::string_view subject);

// Adds where the buffer was freed, if it was, and allocated.
void add_history(Finding& finding, const Buffer& buffer, std::string_view subject = "the buffer");

}  // namespace cudawatch::rules
