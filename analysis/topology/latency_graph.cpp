#include "latency_graph.hpp"

#include <bit>
#include <utility>

#include "disjoint_sets.hpp"
#include "fabscope/core/random.hpp"
#include "robust.hpp"

namespace fabscope::topology {
namespace {

// Beyond these a number is no latency, and its square would leave a float's range.
constexpr float shortest_latency_us = 1e-9F;
constexpr float longest_latency_us = 1e12F;

// Leaves one sample for each pair. `scratch` is lent, since fresh memory costs as much as the work.
void merge_repeats(std::size_t endpoints, std::vector<LatencySample>& samples, std::vector<Edge>& scratch) {
  const auto usable = [&](const LatencySample& sample) {
    return sample.a != sample.b && std::max(sample.a, sample.b) < endpoints &&
           sample.latency_us > shortest_latency_us && sample.latency_us < longest_latency_us;
  };
  std::vector<std::size_t> begin(endpoints + 1);
  for (const LatencySample& sample : samples) {
    if (usable(sample)) ++begin[std::min(sample.a, sample.b) + 1];
  }
  std::partial_sum(begin.begin(), begin.end(), begin.begin());
  scratch.resize(samples.size());
  std::vector<std::size_t> fill = begin;
  for (const LatencySample& sample : samples) {
    if (!usable(sample)) continue;
    scratch[fill[std::min(sample.a, sample.b)]++] = {std::max(sample.a, sample.b), sample.latency_us};
  }

  std::size_t pairs = 0;
  // Most pairs have one or two readings, whose median needs no list.
  struct Readings {
    std::uint32_t count = 0;
    float first_us = 0;
    float second_us = 0;
  };
  std::vector<Readings> readings(endpoints);
  std::vector<std::vector<float>> further_us(endpoints);
  for (std::uint32_t lower = 0; lower < endpoints; ++lower) {
    const std::span<const Edge> row(scratch.data() + begin[lower], begin[lower + 1] - begin[lower]);
    for (const Edge& edge : row) {
      Readings& pair = readings[edge.to];
      if (++pair.count == 1) pair.first_us = edge.us;
      if (pair.count <= 2) {
        pair.second_us = edge.us;
      } else {
        further_us[edge.to].push_back(edge.us);
      }
    }
    for (const Edge& edge : row) {
      Readings& pair = readings[edge.to];
      if (pair.count == 0) continue;
      float us = std::midpoint(pair.first_us, pair.second_us);
      if (std::exchange(pair.count, 0) > 2) {
        std::vector<float>& all = further_us[edge.to];
        all.insert(all.end(), {pair.first_us, pair.second_us});
        // The lower median: a pair that is measured again was suspect, and a stall only ever adds.
        us = quantile_of(all, 0.5 - 0.25 / static_cast<double>(all.size()));
        all.clear();
      }
      samples[pairs++] = {lower, edge.to, us};
    }
  }
  samples.resize(pairs);
}

// Orders each row by its other ends, in time linear in the edges: a bit for each node marks who is there.
void sort_rows(LatencyGraph& graph) {
  constexpr Node word_bits = 64;
  std::vector<std::uint64_t> present(graph.size() / word_bits + 1);
  std::vector<float> us(graph.size());
  for (Node node = 0; node < graph.size(); ++node) {
    for (const Edge& edge : graph.row(node)) {
      present[edge.to / word_bits] |= std::uint64_t{1} << edge.to % word_bits;
      us[edge.to] = edge.us;
    }
    std::size_t at = graph.row_begin[node];
    for (Node word = 0; word < present.size(); ++word) {
      for (std::uint64_t bits = std::exchange(present[word], 0); bits != 0; bits &= bits - 1) {
        const Node to = word * word_bits + std::countr_zero(bits);
        graph.edges[at++] = {to, us[to]};
      }
    }
  }
}

}  // namespace

std::vector<LatencyGraph> connected_graphs(std::size_t endpoint_count, std::vector<LatencySample> samples) {
  std::vector<Edge> scratch;
  merge_repeats(endpoint_count, samples, scratch);

  struct Member {
    std::uint64_t hash = 0;
    std::size_t partners = 0;
    float lowest_us = HUGE_VALF;
    Node node = 0;
    Edge* fill = nullptr;
  };
  std::vector<Member> members(endpoint_count);
  DisjointSets connected(endpoint_count);
  for (const LatencySample& pair : samples) {
    const std::uint64_t hash = mix_bits(std::bit_cast<std::uint32_t>(pair.latency_us));
    for (Member* member : {&members[pair.a], &members[pair.b]}) {
      member->hash += hash;
      ++member->partners;
      member->lowest_us = std::min(member->lowest_us, pair.latency_us);
    }
    connected.join(pair.b, pair.a);
  }
  std::vector<std::uint32_t> order(endpoint_count);
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](std::uint32_t endpoint) { return members[endpoint].partners == 0; });
  std::ranges::sort(order, {}, [&](std::uint32_t at) { return std::pair(members[at].hash, at); });

  std::vector<LatencyGraph> graphs;
  std::vector<std::uint32_t> graph_of_leader(endpoint_count, no_group);
  for (const std::uint32_t endpoint : order) {
    Member& member = members[endpoint];
    std::uint32_t& index = graph_of_leader[connected.find(endpoint)];
    if (index == no_group) {
      index = graphs.size();
      graphs.push_back({.lowest_us = member.lowest_us});
    }
    LatencyGraph& graph = graphs[index];
    member.node = graph.size();
    graph.endpoint_of.push_back(endpoint);
    graph.row_begin.push_back(graph.row_begin.back() + member.partners);
    graph.lowest_us = std::min(graph.lowest_us, member.lowest_us);
  }
  for (LatencyGraph& graph : graphs) {
    graph.edges = std::exchange(scratch, {});
    graph.edges.resize(graph.row_begin.back());
    for (Node node = 0; node < graph.size(); ++node) {
      members[graph.endpoint_of[node]].fill = &graph.edges[graph.row_begin[node]];
    }
  }
  for (const LatencySample& pair : samples) {
    *members[pair.a].fill++ = {members[pair.b].node, pair.latency_us};
    *members[pair.b].fill++ = {members[pair.a].node, pair.latency_us};
  }
  for (LatencyGraph& graph : graphs) sort_rows(graph);
  return graphs;
}

}  // namespace fabscope::topology
