// Every threshold of the verdict: THRESHOLD(name, value, unit, reason). The table in docs/faults.md is made
// from this list, and a test holds the two together.

THRESHOLD(fraction_of_link, 0.9, "of the payload rate that link, MTU and PCIe allow",
          "Headers are already taken off; a lost lane costs 25% or more. The spec may set it")
THRESHOLD(fraction_of_peers, 0.9, "of the best like pairs",
          "Sound ports differ by a few percent. The spec may set it")
THRESHOLD(both_ways_share, 0.9, "of `fraction_of_link`, with `-b`",
          "Acknowledgements and PCIe read requests take their share")
THRESHOLD(far_class_share, 0.75, "of the best pairs",
          "Where rates are unknown, longer paths may be this slow by nature")
THRESHOLD(filling_message_bytes, 32768, "bytes", "Smaller messages need not fill a link")
THRESHOLD(filling_send_depth, 16, "messages", "Nor need a shorter send queue")
THRESHOLD(small_message_bytes, 1024, "bytes", "The spec's latency limits are for messages up to this size")
THRESHOLD(latency_excess, 0.15, "of the usual latency", "Less is lost in a job's own jitter. The spec may set it")
THRESHOLD(port_latency_us, 0.2, "us", "30 m of fibre on a port costs 0.15 us")
THRESHOLD(path_latency_us, 0.45, "us", "Uplinks differ more in length, and one more hop costs about 0.3 us")
THRESHOLD(rail_bandwidth_share, 0.88, "of the best like rail", "Rails may hang off different sockets")
THRESHOLD(rail_latency_excess, 0.25, "of the best like rail's latency", "The same")
THRESHOLD(noise_deviations, 4, "standard deviations", "One reading counts only beyond the run's own scatter")
THRESHOLD(noisy_spread, 0.12, "standard deviation", "Beyond this, readings are judged as on software devices")
THRESHOLD(noisy_bandwidth_share, 0.67, "of the best like pairs", "Software devices follow the CPUs' load")
THRESHOLD(noisy_latency_ratio, 3, "times the best like pairs", "The same")
THRESHOLD(noisy_rail_ratio, 2.5, "times the best like rail, beyond that for latency",
          "On software devices a whole rail has no control beside it")
THRESHOLD(witnesses, 3, "rounds", "A host that stalls spoils one round, and two such can meet by chance")
THRESHOLD(noisy_witnesses, 5, "rounds", "Software stalls more often")
THRESHOLD(pair_witnesses, 5, "rounds", "The retest goes on so long with single pairs, of which there are many")
THRESHOLD(imported_witnesses, 2, "readings", "An import cannot be retested")
THRESHOLD(disturbed_share, 0.01, "of the readings", "Passing disturbances spoil no more than this")
THRESHOLD(contended_share, 0.1, "of a hop class's readings",
          "With more poor readings between sound parts, flows collide, and a loaded reading proves no fault")
THRESHOLD(background_share, 0.2, "of a hop class's pairs",
          "So many must avoid every doubted part, to show that the class does not collide")
THRESHOLD(dense_share, 0.5, "of a port's possible partners", "A port that met so many has met its own leaf")
THRESHOLD(leaf_mates_met, 4, "ports of its leaf, on average", "Where ports met fewer, a leaf inferred from a sample may be split")
THRESHOLD(sampled_partners, 12, "random partners", "With fewer, and leaves unknown, a port's latency is a fault only at twice the usual")
THRESHOLD(contention_sample, 8, "pairs", "So many must be sound alone before a class's other losses are contention")
THRESHOLD(surprise_nats, 7, "nats", "Chance must be below 1 in 1,000 for the whole rail")
THRESHOLD(naming_nats, 3, "nats", "What naming a part must gain over listing its bad pairs")
THRESHOLD(concentration, 1.8, "times the share elsewhere", "Bad pairs must gather on a part this much to name it")
THRESHOLD(most_lone_pairs, 12, "pairs of a rail", "More have one cause, which the data does not name")
THRESHOLD(coincidences, 0.1, "pairs expected by chance",
          "In an import, a pair's two directions confirm each other only below this")
THRESHOLD(like_size, 0.85, "of a leaf's ports", "A smaller leaf is less crowded, and no standard for it")
THRESHOLD(uplink_peer_share, 0.87, "of like leaves' uplinks", "One uplink of six is 17%")
THRESHOLD(uplink_promise_share, 0.75, "of what the topology or the spec promises",
          "Static routes and back pressure leave some of the uplinks' capacity unused")
THRESHOLD(hashed_peer_share, 0.8, "of like leaves' uplinks, on Ethernet", "Flows hash to uplinks at random")
THRESHOLD(hashed_promise_share, 0.62, "of what is promised, on Ethernet", "The same; half of the spines give 0.5")
THRESHOLD(uplink_rounds, 6, "rounds", "A leaf's uplinks are short only if the best of so many is")
THRESHOLD(uplink_count_share, 0.97, "of the spec's ratio, in counted uplinks", "Ratios are written rounded")
THRESHOLD(uplink_flows, 8, "flows from each port", "So many reach every uplink under any routing")
THRESHOLD(loaded_mean_doubt, 0.85, "of like leaves' mean under load",
          "Where uplinks were not measured, less is unproven: patterns load like leaves a little differently")
THRESHOLD(loaded_mean_fault, 0.75, "of like leaves' mean under load", "And less than this is a finding")
THRESHOLD(adaptive_share, 0.9, "of an even share of the uplinks",
          "Adaptive routing reaches this; static routes collide and do not")
THRESHOLD(incast_fairness, 0.5, "Jain's index", "As if half of the senders got nothing")
THRESHOLD(incast_starved_share, 0.2, "of what like senders get", "Arbitration is never this uneven")
THRESHOLD(damaged_packets, 10, "`symbol_error`, `port_rcv_errors` or CRC errors",
          "The permitted bit error rate gives a few. Other link errors may not rise at all")
THRESHOLD(lost_packets, 10, "packets or messages", "Fewer give no rate")
THRESHOLD(loss_share, 1e-5, "of a port's packets", "Go-back-N retransmission begins to cost throughput")
THRESHOLD(noisy_loss_share, 2e-3, "of a port's packets", "Software drops some whenever a CPU is late")
THRESHOLD(loss_contrast, 1.7, "times the least lossy port", "A lossy port has all of its loss, and each partner a share")
THRESHOLD(loss_margin, 4, "times a partner's or a path's share", "Less is that partner's or that path's loss")
THRESHOLD(episode_seconds, 0.25, "s", "A busy host can stall for less")
THRESHOLD(stall_seconds, 1, "s", "One test that stood still for so long met an outage")
THRESHOLD(stalled_share, 0.33, "of the pair's best rate", "Unless it kept this rate, and was merely long")
THRESHOLD(collapse_share, 0.1, "of a port's usual rate", "Collisions do not keep doing this to one port")
THRESHOLD(recurring_share, 0.03, "of a soak's rounds", "Brief collapses add up to a fault from here on")
THRESHOLD(soak_sag, 0.1, "of a rail's median", "A soak that drifts so far gets a note")
THRESHOLD(alike_figures, 0.85, "of one another", "Faults whose figures agree so well can have one cause")
THRESHOLD(covered_share, 0.9, "of a vague finding's pairs", "A finding that explains so many replaces it")
THRESHOLD(spared_hosts, 3, "hosts", "So many with the same subnet set-up must work, or it explains the dead ports")
THRESHOLD(spared_hosts_amid_failures, 16, "hosts", "The same, where pairs also fail at random")
THRESHOLD(struck_host_share, 0.1, "of the hosts with that set-up", "And no more than this may have a dead port")
