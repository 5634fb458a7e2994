"""What each view says, apart from the format in which it is written."""
