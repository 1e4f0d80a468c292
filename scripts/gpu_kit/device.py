"""Asks the CUDA driver which GPU this is."""

import ctypes

CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76
# By compute capability. The runtime has the last word: it refuses a bundle of another profile.
PROFILES = {(8, 0): "sm80", (8, 9): "sm80", (9, 0): "sm90", (10, 0): "sm90"}


def device_profile() -> str | None:
    """The profile whose tensor cores the first GPU has, if there is such a GPU."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    failed = (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDeviceGetAttribute(ctypes.byref(major), CAPABILITY_MAJOR, device)
        or driver.cuDeviceGetAttribute(ctypes.byref(minor), CAPABILITY_MINOR, device)
    )
    return None if failed else PROFILES.get((major.value, minor.value))
