"""What the commands in Python share: flags, exits and reports."""
