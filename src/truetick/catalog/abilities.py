"""What only some operating systems can do. Each system in `worker/system/` names those that it lacks."""

#: In the words of `truetick doctor`.
ABILITIES = {
    "cpu-time": "CPU time",
    "core-waits": "waits for a core",
    "shared-core": "both sides on one core",
    "python-samples": "profiles of Python functions",
    "native-samples": "profiles of native functions",
    "pinning": "--cpus",
    "temperature": "temperature",
    "emulator": "--on qemu:",
    "llama": "GGUF models",
}
