---
- topology: racks
  block:
    block_sizes: [2, 4]
    blocks:
      - {block: b1, nodes: "cn[0001-0002]"}
      - {block: b2, nodes: "cn[0003-0004]"}
- topology: fabric
  cluster_default: true
  tree:
    switches:
      - switch: spine
        children: leaf[1-2]
      - switch: leaf1  # the first rack
        nodes: cn[0001-0004]
      - switch: leaf2
        nodes: cn[0005-0008]
- topology: none
  flat: true
