"""How much work a device can be given."""

from gpuconform.backends import Device


def affords_little(device: Device) -> bool:
    """An interpreter, or a graphics driver that emulates a GPU, takes minutes over real sizes."""
    return device.is_simulator or device.identity.name.startswith("llvmpipe")
