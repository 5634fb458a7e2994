"""What several areas use. Areas import this, and never each other."""
