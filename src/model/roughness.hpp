#pragma once

#include <cstdint>

#include "fabscope/model/model.hpp"
#include "noise.hpp"

namespace fabscope::model {

// What a sound fabric does beyond noise. None of it is a fault.
class Roughness {
 public:
  Roughness(const ModelSettings& settings, const PlanSettings& plan);

  // A flow's claim on a crowded link; 1 is the usual.
  double weight(EndpointId src);
  // How far a victim of back pressure falls towards the rate of the flow that blocks it, from 0 to 1.
  double blocking();
  // 1, or how many times worse a pair's readings are: a little by drift, and much while a host stalls.
  [[nodiscard]] double slowdown(std::uint32_t src_host, std::uint32_t dst_host, std::uint32_t round,
                                double seconds) const;
  // The share of a long flow's packets that go astray.
  [[nodiscard]] double stray_loss(EndpointId src, EndpointId dst, bool crowded) const;

 private:
  [[nodiscard]] double stall(std::uint32_t host, std::uint32_t round) const;
  [[nodiscard]] double drift(std::uint64_t part, double seconds) const;

  std::uint64_t fabric_seed_;
  std::uint64_t run_seed_;  // the stages of an acceptance stall at different moments
  bool lossy_;
  Noise noise_;
};

}  // namespace fabscope::model
