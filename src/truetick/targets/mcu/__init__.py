"""`serial:` and `qemu:`: a microcontroller that runs the C agent."""
