"""scripts/gpu-check: packs a kit, and runs it on a machine with a GPU."""
