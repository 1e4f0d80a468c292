"""scripts/bench: times detc on the CPU beside its peers."""
