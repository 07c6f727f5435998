"""What runs on a remote machine, apart from the workers."""
