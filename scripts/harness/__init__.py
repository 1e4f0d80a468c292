"""What scripts/gpu-check and scripts/bench share: cases, data, peers and reports."""
