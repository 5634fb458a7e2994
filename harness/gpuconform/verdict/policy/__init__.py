"""The user's policy, waivers and floors, and the shipped known issues."""
