"""scripts/check-exporters. Only export.py and run.py need PyTorch."""
