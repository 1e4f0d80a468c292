"""scripts/check-exporters. Only check.py works without PyTorch."""
