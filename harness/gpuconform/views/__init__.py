"""What people and CI systems read: each document's content, its formats, and publishing."""
