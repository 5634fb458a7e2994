"""Writers for the terminal, HTML, Markdown, JUnit and CSV. Each escapes text in its own way."""
