"""What a device is put through: one package per area."""
