#include "shim/platform/driver_log.h"

#include <gtest/gtest.h>

namespace cudawatch::test {
namespace {

TEST(DriverSentence, IsTheLastOneBeforeTheFailure) {
  DriverSentence sentence;
  sentence.hear("CUDA Stream does not belong to the expected context");
  sentence.hear("[22:21:32.099][25642][CUDA][E] buffer cannot be NULL\n");
  sentence.hear("Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuLogsDumpToMemory");
  EXPECT_EQ(sentence.words(), "buffer cannot be NULL");
}

TEST(DriverSentence, IsNotLentToALaterFailure) {
  DriverSentence sentence;
  sentence.hear("no context");
  sentence.hear("Returning 201 (CUDA_ERROR_INVALID_CONTEXT) from cuMemAlloc");
  sentence.hear("Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuMemAlloc");
  EXPECT_EQ(sentence.words(), "");
}

TEST(DriverSentence, IsCutToItsRoom) {
  DriverSentence sentence;
  sentence.hear(std::string(5000, 'x'));
  EXPECT_EQ(sentence.words(), std::string(400, 'x'));
}

}  // namespace
}  // namespace cudawatch::test
