"""Child processes that may crash, hang or refuse to die, and the server that forks them."""
