#include "fabscope/core/wire.hpp"

#include <gtest/gtest.h>

#include "fabscope/core/run.hpp"

namespace fabscope {

TEST(Wire, ARunSurvivesTheTrip) {
  RunInfo run{.requested = {{"size", "64K"}}};
  run.endpoints.push_back({.host = "cn1", .device = "mlx5_0", .gids = {{.index = 3, .interface = "eth1"}}});
  const auto copy = wire::decode<RunInfo>(wire::encode(run));
  EXPECT_EQ(copy.requested, run.requested);
  EXPECT_EQ(copy.endpoints.at(0).name(), "cn1/mlx5_0:1");
  EXPECT_EQ(copy.endpoints.at(0).gids.at(0).interface, "eth1");
}

TEST(Wire, AShortMessageIsRefused) {
  wire::Bytes bytes = wire::encode(RunInfo{});
  bytes.pop_back();
  EXPECT_THROW(wire::decode<RunInfo>(bytes), std::runtime_error);
}

}  // namespace fabscope
