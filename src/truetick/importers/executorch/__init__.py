"""ExecuTorch's ETDump and ETRecord."""
