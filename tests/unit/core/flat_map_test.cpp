#include "core/model/flat_map.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace cudawatch {
namespace {

// Few keys keep the table small, so that runs of entries wrap round its end.
TEST(FlatMap, AgreesWithAMapThroughAddsAndErases) {
  for (const uint64_t keys : {20, 2000}) {
    std::mt19937_64 random(keys);
    FlatMap<int> flat;
    std::map<uint64_t, int> expected;
    for (int step = 0; step < 20000; ++step) {
      const uint64_t key = random() % keys * 512;
      const int* found = flat.find(key);
      ASSERT_EQ(found != nullptr, expected.contains(key));
      if (found == nullptr) {
        flat.add(key, expected[key] = step);
      } else {
        ASSERT_EQ(*found, expected.extract(key).mapped());
        flat.erase(key);
      }
    }
    EXPECT_EQ(flat.size(), expected.size());
    EXPECT_EQ(flat.values_where([](int) { return true; }).size(), expected.size());
  }
}

}  // namespace
}  // namespace cudawatch
